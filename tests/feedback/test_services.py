import json

import pytest

from flightreel.recording.trace_context import caller_in
from tests.support.processes import python

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


@pytest.fixture(scope="module")
def seen(server):
    return json.loads(
        python("-m", "tests.feedback.services", env=server.env, check=True).stdout.splitlines()[-1]
    )


@pytest.mark.parametrize(
    ("way", "kind"),
    [
        *((way, "http") for way in ("flask", "starlette", "django-wsgi", "django-asgi", "aiohttp")),
        *((way, "graph") for way in ("celery", "queue", "config", "langgraph-server")),
        ("mcp", "tool"),
    ],
)
def test_a_caller_and_its_callee_are_linked_both_ways(server, seen, way, kind):
    caller, callee = (server.get(f"/runs/{role} by {way}")["id"] for role in ("caller", "callee"))
    [forth], back = (
        server.get(f"/runs/{caller}/links")["calls"],
        server.get(f"/runs/{callee}/links")["called_by"],
    )

    assert (forth["run"]["id"], back["run"]["id"]) == (callee, caller)
    step = server.get(f"/runs/{caller}/steps/{back['step_id']}")
    assert forth["step_id"] == step["id"] and "traceparent" not in json.dumps(step)
    assert step["kind"] == kind
    assert f"/runs/{callee}" in server.client.get(f"/runs/{caller}").text


def test_no_header_goes_to_a_host_that_is_not_named_also_after_a_redirect(seen):
    assert seen["unlisted"] is None
    assert [each for name, each in seen.items() if name.endswith(" redirect")] == [[True, None]] * 5


def test_the_application_s_own_tracing_is_left_as_it_is_and_links_its_runs(server, seen):
    assert (seen["own"], seen["traced"]) == (["the application's"], None)
    [link] = server.get("/runs/caller by host/links")["same_trace"]
    assert link["run"]["external_ids"] == ["callee by host"]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (f"00-{TRACE}-{SPAN}-01", f"{TRACE}-{SPAN}"),
        (f"01-{TRACE}-{SPAN}-00-more".encode(), f"{TRACE}-{SPAN}"),
        (f"00-{'0' * 32}-{SPAN}-01", None),
        (f"ff-{TRACE}-{SPAN}-01", None),
        (7, None),
    ],
)
def test_only_a_well_formed_header_names_a_caller(header, expected):
    assert caller_in({"traceparent": header}) == expected
