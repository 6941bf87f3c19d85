"""People, keys and the audit log."""

from typing import Annotated

from fastapi import APIRouter, Body, Depends, Query, Request
from pydantic import BaseModel, ConfigDict, Field

from flightreel.core import versions
from flightreel.schema.runs import Page
from flightreel_collector.access import audit, keys, people
from flightreel_collector.api import PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Admin, Known, Viewer
from flightreel_collector.errors import Conflict
from flightreel_collector.roles import Permission, Role
from flightreel_collector.storage.rows import page_of

router = APIRouter(prefix=PREFIX, tags=["access"])


async def _require_sign_in(collector: CollectorDep) -> None:
    # Otherwise anyone on the machine could leave themselves a key for the day that it is turned on.
    if not collector.settings.sign_in:
        raise Conflict(
            "Sign-in is off, so there are no people or keys to manage here. "
            "Start the server with --auth, or use `flightreel people` and `flightreel keys`."
        )


async def _base_url(collector: CollectorDep, request: Request) -> str:
    return collector.settings.public_url or str(request.base_url).rstrip("/")


WITH_SIGN_IN = [Depends(_require_sign_in)]
BaseUrl = Annotated[str, Depends(_base_url)]


class Me(BaseModel):
    name: str
    role: Role | None = Field(description="Null where there is no sign-in.")
    permissions: list[Permission]
    version: str = Field(default_factory=versions.own, description="The collector's release of flightreel.")


class NewPerson(BaseModel):
    model_config = ConfigDict(extra="forbid")

    email: str
    role: Role


@router.get("/me")
async def describe_caller(who: Known) -> Me:
    permissions = who.permissions - {Permission.PUBLIC, Permission.IDENTIFY}
    return Me(name=who.name, role=who.role, permissions=sorted(permissions))


@router.get("/keys", dependencies=WITH_SIGN_IN)
def list_keys(
    collector: CollectorDep, who: Viewer, limit: Limit = 100, cursor: Cursor = None
) -> Page[keys.Key]:
    """All keys for an admin, and for anyone else their own."""
    return page_of(keys.list_keys(collector, who), limit, cursor)


@router.post("/keys", status_code=201, dependencies=WITH_SIGN_IN)
def create_key(collector: CollectorDep, who: Viewer, request: keys.KeyRequest) -> keys.NewKey:
    """An admin makes any key. Others make only their own, and only while signed in."""
    return keys.create_key(collector, who, request)


@router.delete("/keys/{key_id}", status_code=204, dependencies=WITH_SIGN_IN)
def revoke_key(collector: CollectorDep, who: Viewer, key_id: str) -> None:
    """Once this has answered, no collector accepts the key."""
    keys.revoke_key(collector, who, key_id)


@router.get("/people", dependencies=WITH_SIGN_IN)
def list_people(
    collector: CollectorDep, who: Admin, limit: Limit = 100, cursor: Cursor = None
) -> Page[people.Person]:
    return page_of(people.list_people(collector), limit, cursor)


@router.post("/people", status_code=201, dependencies=WITH_SIGN_IN)
def invite(collector: CollectorDep, who: Admin, base_url: BaseUrl, new: NewPerson) -> people.Invitation:
    return people.invite(collector, who, new.email, new.role, base_url)


@router.patch("/people/{email:path}", dependencies=WITH_SIGN_IN)
def change_role(
    collector: CollectorDep, who: Admin, email: str, role: Annotated[Role, Body(embed=True)]
) -> people.RoleChange:
    return people.change_role(collector, who, email, role)


@router.post("/people/{email:path}/reset", dependencies=WITH_SIGN_IN)
def reset_person(collector: CollectorDep, who: Admin, base_url: BaseUrl, email: str) -> people.Invitation:
    """Ends their password, logins and personal keys, and gives a new link."""
    return people.reset(collector, who, email, base_url)


@router.delete("/people/{email:path}", status_code=204, dependencies=WITH_SIGN_IN)
def remove_person(collector: CollectorDep, who: Admin, email: str) -> None:
    people.remove(collector, who, email)


@router.get("/audit")
def list_audit_entries(
    collector: CollectorDep,
    who: Admin,
    q: Annotated[str, Query(max_length=300, description="A part of the actor, target or detail.")] = "",
    action: audit.Action | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[audit.AuditEntry]:
    return audit.list_entries(collector, q, action, limit, cursor)
