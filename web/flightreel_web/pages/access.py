"""People, keys and the audit log."""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from flightreel_collector.access import audit, keys, people
from flightreel_collector.api import CollectorDep, Cursor
from flightreel_collector.api.access import WITH_SIGN_IN, BaseUrl
from flightreel_collector.api.guard import Admin, Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Problem
from flightreel_collector.roles import Principal, Role
from flightreel_web.rendering import redirect, render

router = APIRouter()
Typed = Annotated[str, Form()]
Chosen = Annotated[Role, Form()]

ENTRIES_PER_PAGE = 50


@router.get("/people", dependencies=WITH_SIGN_IN)
def people_page(request: Request, collector: CollectorDep, who: Admin) -> Response:
    return _people(request, collector, who)


@router.post("/people", dependencies=WITH_SIGN_IN)
def invite(
    request: Request, collector: CollectorDep, who: Admin, base_url: BaseUrl, role: Chosen, email: Typed = ""
) -> Response:
    try:
        invitation = people.invite(collector, who, email, role, base_url)
    except Problem as problem:
        return _people(request, collector, who, problem, typed={"email": email, "role": role})
    return _people(request, collector, who, invitation=invitation)


@router.post("/people/role", dependencies=WITH_SIGN_IN)
def change_role(request: Request, collector: CollectorDep, who: Admin, email: str, role: Chosen) -> Response:
    try:
        person = people.change_role(collector, who, email, role)
    except Problem as problem:
        return _people(request, collector, who, problem)
    if person.email == who.owner and role != Role.ADMIN:
        return redirect(request, "/runs")
    return _people(request, collector, who, changed=person)


@router.get("/people/confirm", dependencies=WITH_SIGN_IN)
def confirm(request: Request, who: Admin, action: Literal["reset", "remove"], email: str) -> Response:
    return render(request, who, "access/confirm_person.html", action=action, email=email)


@router.post("/people/reset", dependencies=WITH_SIGN_IN)
def reset(request: Request, collector: CollectorDep, who: Admin, base_url: BaseUrl, email: str) -> Response:
    return render(request, who, "access/reset.html", invitation=people.reset(collector, who, email, base_url))


@router.post("/people/remove", dependencies=WITH_SIGN_IN)
def remove(request: Request, collector: CollectorDep, who: Admin, email: str) -> Response:
    people.remove(collector, who, email)
    return redirect(request, "/people")


@router.get("/keys", dependencies=WITH_SIGN_IN)
def keys_page(request: Request, collector: CollectorDep, who: Viewer) -> Response:
    return _keys(request, collector, who)


@router.post("/keys", dependencies=WITH_SIGN_IN)
def create_key(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    base_url: BaseUrl,
    role: Chosen,
    name: Typed = "",
    owner: Typed = "",
    days: Annotated[int, Form(ge=0, le=keys.MAX_DAYS)] = 0,
) -> Response:
    try:
        made = keys.create_key(
            collector, who, keys.KeyRequest(role=role, name=name, owner=owner, days=days or None)
        )
    except Problem as problem:
        typed = {"name": name, "role": role, "owner": owner, "days": days}
        return _keys(request, collector, who, problem, typed=typed)
    return _keys(request, collector, who, made=made, base_url=base_url)


@router.get("/keys/{key_id}/revoke", dependencies=WITH_SIGN_IN)
def confirm_revocation(request: Request, collector: CollectorDep, who: Viewer, key_id: str) -> Response:
    return render(request, who, "access/confirm_key.html", key=keys.get_key(collector, who, key_id))


@router.post("/keys/{key_id}/revoke", dependencies=WITH_SIGN_IN)
def revoke_key(request: Request, collector: CollectorDep, who: Viewer, key_id: str) -> Response:
    keys.revoke_key(collector, who, key_id)
    return redirect(request, "/keys")


@router.get("/audit")
def audit_page(
    request: Request,
    collector: CollectorDep,
    who: Admin,
    q: Annotated[str, Query(max_length=300)] = "",
    action: audit.Action | Literal[""] = "",
    cursor: Cursor = None,
) -> Response:
    page = audit.list_entries(collector, q, action or None, ENTRIES_PER_PAGE, cursor)
    actions = {"": "Any action"} | {each: each for each in audit.Action}
    return render(
        request, who, "access/audit.html", page=page, q=q, action=action, actions=actions, cursor=cursor
    )


def _people(
    request: Request, collector: Collector, who: Principal, error: Problem | None = None, **more: Any
) -> Response:
    listed = {"people": people.list_people(collector), "settings": collector.settings}
    return _render(request, who, "access/people.html", error, listed | more)


def _keys(
    request: Request, collector: Collector, who: Principal, error: Problem | None = None, **more: Any
) -> Response:
    listed = {"keys": keys.list_keys(collector, who), "roles": keys.roles_within(who.role or Role.ADMIN)}
    return _render(request, who, "access/keys.html", error, listed | {"now": datetime.now(UTC)} | more)


def _render(
    request: Request, who: Principal, template: str, error: Problem | None, context: dict[str, Any]
) -> Response:
    return render(
        request, who, template, status=error.status if error else 200, error=error, **{"typed": {}} | context
    )
