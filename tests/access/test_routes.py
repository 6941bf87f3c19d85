"""Walks the route table. A new route fails here until it has a rule that fits what it does."""

import base64
import re

import grpc
import pytest
from fastapi.routing import iter_route_contexts

from flightreel_collector.api.guard import rule_of
from flightreel_web.app import create_app
from tests.access.team import bearer, new_login
from tests.storage.spans import Trace, request_of

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
WHO_MAY = {
    "identify": {"ingest", "runner", "viewer", "developer", "admin"},
    "ingest": {"ingest", "runner", "developer", "admin"},
    "run": {"runner", "developer", "admin"},
    "read": {"viewer", "developer", "admin"},
    "develop": {"developer", "admin"},
    "administer": {"admin"},
}
PUBLIC = r"/|/healthz|/readyz|/static/.*|/sign-in(/provider|/callback)?|/sign-out|/join"
# They change nothing but the viewer's own access, or only read and need a body to say what.
POSTS_OF_A_VIEWER = r".*/steps/batch|.*/values|.*/preview|.*/export|/password|(/api/v1)?/keys.*"


@pytest.fixture(scope="module")
def routes(team):
    found = {}
    for route in iter_route_contexts(create_app(team.collector).routes):
        rule = rule_of(route.dependant) if hasattr(route, "dependant") else None
        for method in route.methods or ["ANY"]:
            found[method, route.path] = rule and rule.permission
    assert {("GET", "/live"), ("GET", "/openapi.json"), ("GET", "/eino/devops/ping")} <= set(found)
    return found


def answer(team, headers, method, path):
    """The status, and whether the guard gave it."""
    team.stranger.cookies.clear()
    url = re.sub(r"\{.*?\}", "0" * 32, path)
    with team.stranger.stream(method, url, headers=headers) as response:
        by_role = response.status_code == 403 and b"role may not" in response.read()
        return response.status_code, response.status_code == 401 or by_role


def test_every_route_has_a_rule_that_fits_it(routes):
    def under(*permissions):
        return [route for route, permission in routes.items() if permission in permissions]

    assert under(None) == []
    assert [path for _, path in under("public") if not re.fullmatch(PUBLIC, path)] == []
    writes = [path for method, path in under("read") if method != "GET"]
    assert [path for path in writes if not re.fullmatch(POSTS_OF_A_VIEWER, path)] == []
    assert under("identify") == [("GET", "/api/v1/me")]
    assert all(path.rstrip("/").endswith(("/v1/traces", "/v1/feedback")) for _, path in under("ingest"))
    assert all(path.startswith("/api/v1/runner/") for _, path in under("run"))


@pytest.mark.parametrize(
    ("role", "by"),
    [(role, "key") for role in sorted(WHO_MAY["identify"])]
    + [(role, "login") for role in sorted(WHO_MAY["read"])],
)
@pytest.mark.slow
def test_each_role_passes_exactly_the_rules_that_name_it(team, routes, role, by):
    headers = bearer(team.key(role)) if by == "key" else new_login(team.collector, role)[1]
    for (method, path), permission in routes.items():
        if permission != "public":
            status, refused = answer(team, headers, method, path)
            if role in WHO_MAY[permission]:
                assert not refused and status < 500, (method, path, status)
            else:
                assert (status, refused) == (403, True), (method, path)


@pytest.mark.parametrize("headers", [{}, bearer("frk_wrong"), {"cookie": "flightreel_login=wrong"}])
def test_a_stranger_gets_401_on_every_route_that_is_not_public(team, routes, headers):
    guarded = [route for route, permission in routes.items() if permission != "public"]
    assert [route for route in guarded if answer(team, headers, *route)[0] != 401] == []


def test_every_write_is_refused_when_another_site_sends_it(team, routes):
    headers = new_login(team.collector, "admin")[1] | {"origin": "http://other.example"}
    writes = [route for route in routes if route[0] != "GET"]
    assert [route for route in writes if answer(team, headers, *route)[0] != 403] == []


def test_a_body_is_not_parsed_before_its_sender_is_known(team):
    for headers, status in (
        ({}, 401),
        (bearer(team.key("viewer")), 403),
        (bearer(team.key("developer")), 422),
    ):
        json = headers | {"content-type": "application/json"}
        assert team.ask(json, "POST", "/api/v1/replays", content=b"{").status_code == status
    assert team.ask({}, "POST", "/sign-in", data={"email": "a" * 20_000}).status_code == 413


def test_a_key_is_no_cookie_and_a_cookie_is_no_key(team):
    login = new_login(team.collector, "viewer")[1]["cookie"].partition("=")[2]
    for headers in (bearer(login), {"cookie": f"flightreel_login={team.key('viewer')}"}):
        assert team.ask(headers, "GET", "/api/v1/me").status_code == 401


def test_basic_authentication_carries_a_key_or_else_belongs_to_a_proxy(team):
    def basic(password):
        return {"authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}

    email, browser = new_login(team.collector, "viewer")
    assert team.ask(basic(team.key("ingest")), "GET", "/api/v1/me").json()["permissions"] == ["ingest"]
    assert team.ask(basic("the proxy's") | browser, "GET", "/api/v1/me").json()["name"] == email
    assert team.ask({"authorization": "Basic ?"}, "GET", "/api/v1/me").status_code == 401


def test_grpc_takes_the_same_keys(team):
    trace = Trace()
    body = request_of(trace.step("support")).SerializeToString()
    with grpc.insecure_channel(team.grpc) as channel:
        export = channel.unary_unary(EXPORT)
        for headers, code in (
            ({}, grpc.StatusCode.UNAUTHENTICATED),
            (bearer("frk_wrong"), grpc.StatusCode.UNAUTHENTICATED),
            (bearer(team.key("viewer")), grpc.StatusCode.PERMISSION_DENIED),
        ):
            with pytest.raises(grpc.RpcError) as refused:
                export(body, metadata=list(headers.items()))
            assert refused.value.code() == code
        assert team.client.get(f"/api/v1/runs/{trace.id}").status_code == 404
        export(body, metadata=list(bearer(team.key("ingest")).items()))
    assert team.get(f"/runs/{trace.id}")["name"] == "support"
