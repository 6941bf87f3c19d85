"""Schemathesis sends every route what its OpenAPI description allows, and what it does not."""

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


def test_no_request_gets_a_server_error(collector, monkeypatch):
    monkeypatch.setattr(runner, "POLL_SECONDS", 0)
    app = create_app(collector)
    operations = [each.ok() for each in schemathesis.openapi.from_dict(app.openapi()).get_all_operations()]
    assert len(operations) == sum(map(len, app.openapi()["paths"].values()))
    failures = {}

    with TestClient(app, base_url=URL) as client:
        for operation in operations:
            real = real_ids(collector, client)

            @settings(max_examples=6, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
            @given(st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))
            def answers(case):
                for ids in ({}, real):  # noqa: B023
                    for given_values in (case.path_parameters, case.body):
                        if isinstance(given_values, dict):
                            given_values.update({name: ids[name] for name in ids.keys() & given_values})
                    if problem := server_error(client, case):
                        failures[case.operation.label] = problem

            answers()
    assert not failures


def server_error(client, case):
    request = case.as_transport_kwargs(base_url=URL)
    query = {name: value for name, value in (request["params"] or {}).items() if name != "wait"}
    body = {"json": request["json"]} if "json" in request else {}
    try:
        response = client.request(request["method"], request["url"], params=query, **body)
    except Exception as error:
        return request["url"], query, body, repr(error)
    return (request["url"], query, body, response.text) if response.status_code >= 500 else None
