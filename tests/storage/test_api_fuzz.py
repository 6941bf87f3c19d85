"""Schemathesis sends every route what its OpenAPI description allows, and what it does not."""

import json
from functools import cache
from itertools import product

import pytest
import schemathesis
from fastapi.testclient import TestClient
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

from flightreel_collector.api import runner
from flightreel_collector.app import create_app
from flightreel_collector.runs import runs
from tests.storage.spans import Trace, send

URL = "http://127.0.0.1"


def real_ids(collector, client):
    """Of a run, its node, its graph and a replay that is under way, by the names that routes give them."""
    trace = Trace()
    root = trace.step("support", input={"a": 1}, thread="t", graph_module="app")
    node = trace.step("plan", root, input={"a": 1})
    send(collector, root, node)
    graph = runs.get_run(collector, trace.id).graph_id
    chosen = {"run_id": trace.id, "step_id": node.span_id.hex()}
    claimed = client.post("/api/v1/replays/claimed", json=chosen)
    assert claimed.is_success, claimed.text
    return chosen | {
        **dict.fromkeys(("run", "other"), trace.id),
        **dict.fromkeys(("graph", "graph_id"), graph),
        "step": node.span_id.hex(),
        "thread": "t",
        "replay_id": client.get("/api/v1/replays").json()["items"][0]["id"],
    }


@cache
def cases_by_route(description):
    """Drawn once for both databases, since drawing takes longer than asking."""
    schema = schemathesis.openapi.from_dict(json.loads(description))
    return [cases_of(each.ok()) for each in schema.get_all_operations()]


def cases_of(operation):
    drawn = []

    @settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
    def draw(case):
        drawn.append(case)

    draw()
    return drawn


def request_of(case, ids):
    """With `ids` in place of what was drawn for them. The case is left as it was."""
    drawn = {part: getattr(case, part) for part in ("path_parameters", "body")}
    for part, values in drawn.items():
        if isinstance(values, dict):
            setattr(case, part, {name: ids.get(name, value) for name, value in values.items()})
    request = case.as_transport_kwargs(base_url=URL)
    for part, values in drawn.items():
        setattr(case, part, values)
    return request


@pytest.mark.timeout(600)
@pytest.mark.slow
def test_no_request_gets_a_server_error(collector, monkeypatch):
    monkeypatch.setattr(runner, "POLL_SECONDS", 0)
    app = create_app(collector)
    routes = cases_by_route(json.dumps(app.openapi()))
    assert len(routes) == sum(map(len, app.openapi()["paths"].values()))
    failures = {}

    with TestClient(app, base_url=URL) as client:
        for cases in routes:
            real = real_ids(collector, client)
            for case, ids in product(cases, ({}, real)):
                if problem := server_error(client, request_of(case, ids)):
                    failures[case.operation.label] = problem
    assert not failures


def server_error(client, request):
    query = {name: value for name, value in (request["params"] or {}).items() if name != "wait"}
    body = {"json": request["json"]} if "json" in request else {}
    try:
        response = client.request(request["method"], request["url"], params=query, **body)
    except Exception as error:
        return request["url"], query, body, repr(error)
    return (request["url"], query, body, response.text) if response.status_code >= 500 else None
