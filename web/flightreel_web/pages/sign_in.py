"""The ways in: a password, a one-time link, or the identity provider."""

import re
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlsplit

from fastapi import APIRouter, Form, Request, Response
from starlette.concurrency import run_in_threadpool

from flightreel_collector.access import logins, people
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.access import WITH_SIGN_IN, BaseUrl
from flightreel_collector.api.gate import LOGIN_COOKIE
from flightreel_collector.api.guard import Anyone, Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.errors import (
    Conflict,
    Forbidden,
    Invalid,
    NotFound,
    Problem,
    Throttled,
    Unauthenticated,
)
from flightreel_collector.storage.rows import id_of
from flightreel_web.links import url_for
from flightreel_web.rendering import redirect, render

router = APIRouter(dependencies=WITH_SIGN_IN)
Typed = Annotated[str, Form()]

_ATTEMPT_COOKIE = "flightreel_attempt"
_ATTEMPT_SECONDS = 600
_MOST_ATTEMPTS = 5
_REFUSALS = (Conflict, Forbidden, Invalid, NotFound, Throttled, Unauthenticated)
"""What anyone may read. An outage goes to the error page, which keeps its cause from strangers."""
_CALLBACK = "/sign-in/callback"
# A path of this site. Browsers read `//host` and `/\host` as another.
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]{0,1500}")


@router.get("/sign-in")
def sign_in_page(request: Request, collector: CollectorDep, who: Anyone, next: str = "") -> Response:
    with collector.db.read() as connection:
        return _form(request, collector, next, no_admin=not people.has_admin(connection))


@router.post("/sign-in")
def sign_in(
    request: Request,
    collector: CollectorDep,
    who: Anyone,
    email: Typed = "",
    password: Typed = "",
    next: Typed = "",
) -> Response:
    try:
        login = logins.with_password(collector, email, password, _address(request))
    except _REFUSALS as problem:
        return _form(request, collector, next, problem, email)
    return _signed_in(request, login, next)


@router.get("/join")
def join_page(request: Request, collector: CollectorDep, who: Anyone, token: str = "") -> Response:
    return _join_form(request, collector, token)


@router.post("/join")
def join(
    request: Request,
    collector: CollectorDep,
    who: Anyone,
    token: Typed = "",
    email: Typed = "",
    password: Typed = "",
) -> Response:
    try:
        login = logins.with_link(collector, token, email, password, _address(request))
    except _REFUSALS as problem:
        return _join_form(request, collector, token, problem, email)
    return _signed_in(request, login)


@router.get("/sign-in/provider")
async def go_to_provider(
    request: Request, collector: CollectorDep, who: Anyone, base_url: BaseUrl, next: str = ""
) -> Response:
    from flightreel_collector.access import oidc  # Authlib takes long to import.

    try:
        location, attempt = await oidc.begin(collector.settings, base_url + _CALLBACK)
    except Problem as problem:
        return _form(request, collector, next, problem)
    response = Response(status_code=303, headers={"Location": location})
    kept = ":".join((*attempt, quote(_destination(next), safe="")))
    _set_cookie(request, response, _attempt_cookie(attempt.state), kept, _ATTEMPT_SECONDS)
    open_attempts = [name for name in request.cookies if re.fullmatch(rf"{_ATTEMPT_COOKIE}_\w+", name)]
    for oldest in open_attempts[: 1 - _MOST_ATTEMPTS]:
        _set_cookie(request, response, oldest, "", 0)
    return response


@router.get(_CALLBACK)
async def return_from_provider(
    request: Request, collector: CollectorDep, who: Anyone, base_url: BaseUrl
) -> Response:
    from flightreel_collector.access import oidc

    cookie = _attempt_cookie(request.query_params.get("state", ""))
    *kept, destination = request.cookies.get(cookie, "").split(":")
    attempt = oidc.Attempt(*kept) if len(kept) == len(oidc.Attempt._fields) and all(kept) else None
    try:
        vouched = await oidc.finish(collector.settings, base_url + _CALLBACK, attempt, request.query_params)
    except Problem as problem:
        response = _form(request, collector, unquote(destination), problem)
    else:
        try:
            login = await run_in_threadpool(logins.with_provider, collector, vouched, _address(request))
            response = _signed_in(request, login, unquote(destination))
        except _REFUSALS as problem:
            response = _form(request, collector, unquote(destination), problem)
    _set_cookie(request, response, cookie, "", 0)
    return response


@router.post("/sign-out")
def sign_out(request: Request, collector: CollectorDep, who: Anyone) -> Response:
    if login := request.cookies.get(LOGIN_COOKIE):
        logins.sign_out(collector, login)
    response = redirect(request, "/sign-in")
    _set_cookie(request, response, LOGIN_COOKIE, "", 0)
    return response


@router.get("/password")
def password_dialog(request: Request, collector: CollectorDep, who: Viewer) -> Response:
    has_password = who.in_person and people.get_person(collector, who.name).has_password
    return render(request, who, "access/password.html", has_password=has_password, error=None)


@router.post("/password")
def change_password(
    request: Request, collector: CollectorDep, who: Viewer, current: Typed = "", password: Typed = ""
) -> Response:
    try:
        login = logins.change_password(collector, who, current, password, _address(request))
    except Problem as problem:
        return render(
            request, who, "access/password.html", status=problem.status, has_password=True, error=problem
        )
    response = render(request, who, "access/password_changed.html")
    _keep_login(request, response, login)
    return response


def _form(
    request: Request,
    collector: Collector,
    destination: str,
    error: Problem | None = None,
    email: str = "",
    no_admin: bool = False,
) -> Response:
    context = {"next": _destination(destination), "email": email, "no_admin": no_admin}
    return _render(request, collector, "access/sign_in.html", error, context)


def _join_form(
    request: Request, collector: Collector, token: str, error: Problem | None = None, email: str = ""
) -> Response:
    try:
        invited = logins.invited_by(collector, token)
    except NotFound as dead:
        return _form(request, collector, "", dead)
    context = {"token": token, "invited": invited, "email": invited or email}
    return _render(request, collector, "access/join.html", error, context)


def _render(
    request: Request, collector: Collector, template: str, error: Problem | None, context: dict[str, Any]
) -> Response:
    provider = urlsplit(collector.settings.oidc_issuer or "").hostname
    status = error.status if error else 200
    return render(request, None, template, status=status, error=error, provider=provider, **context)


def _attempt_cookie(state: str) -> str:
    """One for each sign-in, since several tabs may each have begun one."""
    return f"{_ATTEMPT_COOKIE}_{id_of(state)}"


def _destination(wanted: str) -> str:
    return wanted if _LOCAL_PATH.fullmatch(wanted) else "/runs"


def _address(request: Request) -> str:
    return request.client.host if request.client else ""


def _signed_in(request: Request, login: str, destination: str = "") -> Response:
    response = redirect(request, _destination(destination))
    _keep_login(request, response, login)
    return response


def _keep_login(request: Request, response: Response, login: str) -> None:
    _set_cookie(request, response, LOGIN_COOKIE, login, int(logins.LIFETIME.total_seconds()))


def _set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    address = request.app.state.collector.settings.public_url or str(request.base_url)
    response.set_cookie(
        name,
        value,
        max_age=seconds,
        path=url_for(request, "") or "/",
        secure=urlsplit(address).scheme == "https",
        httponly=True,
        samesite="lax",
    )
    response.headers["Cache-Control"] = "no-store"
