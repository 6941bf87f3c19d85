import secrets

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.schema.mermaid import mermaid
from flightreel.schema.runs import END, START, Edge, Node, Shape
from tests.support.waiting import until


def preview(delivery, step, **options):
    return delivery.server.post("/replays/preview", {"run_id": delivery.runs[2], "step_id": step, **options})


def names(forecasts):
    return {forecast["name"] + ("?" if forecast["when"] else "") for forecast in forecasts}


def test_a_preview_lists_what_is_live_served_and_held(delivery):
    shown = preview(delivery, "total")
    assert names(shown["live"]) == {"total", "round_up", "confirm", "unit_price?"}
    assert names(shown["served"]) == {"unit_price?", "book?"}
    assert names(shown["held"]) == {"book?"}
    assert (shown["node"], shown["earlier_steps"], len(shown["runners"])) == (["price", "total"], 2, 1)
    assert {"where": "input", "path": "api_key", "kind": "masked"} in shown["lossy"]
    assert shown["input"]["items"] == 2
    assert "items" in str(shown["input_schema"])


def test_a_preview_follows_the_scope_and_the_options(delivery):
    assert names(preview(delivery, "locate", scope="node")["live"]) == {"locate", "scripted?"}
    assert names(preview(delivery, "locate", scope="node", live_models=True)["live"]) == {
        "locate",
        "scripted",
    }
    assert names(preview(delivery, "book")["held"]) == {"book"}
    assert names(preview(delivery, "book", allow=["book"])["live"]) == {"book"}
    assert names(preview(delivery, "confirm", stubs={"book": "done"})["stubbed"]) == {"book"}


def test_a_preview_reads_patterns_as_the_engine_does(delivery):
    allowed = preview(delivery, "confirm", allow=["bo*"])
    assert "book?" in names(allowed["live"]) and not allowed["held"]
    assert names(preview(delivery, "book", allow=["*k"])["live"]) == {"book"}
    assert names(preview(delivery, "confirm", stubs={"b*": "done"})["stubbed"]) == {"book"}
    assert names(preview(delivery, "confirm")["rehearsed"]) == {"book?"}
    assert not preview(delivery, "book", rehearse=["bo*"])["held"]


def test_a_preview_names_the_nodes_whose_code_was_saved_since(delivery):
    until(lambda: not preview(delivery, "total")["code_changes"])
    delivery.save("% 2", "% 5")
    changes = until(lambda: preview(delivery, "total")["code_changes"])
    assert changes == [{"node": "price/round_up", "kind": "changed"}]


def test_outside_a_checkout_the_version_is_a_hash_that_runs_replays_and_runners_share(delivery):
    def on_the_runner():
        return preview(delivery, "total")["runners"][0]["code_version"]

    def of_a_replay():
        return delivery.server.get(f"/runs/{delivery.replay(delivery.runs[2], 'total')['run_id']}")[
            "code_version"
        ]

    recorded = preview(delivery, "total")["recorded_version"]
    until(lambda: on_the_runner() == recorded)
    assert recorded.startswith("graph-") and of_a_replay() == recorded
    delivery.save("% 2", "% 7")
    until(lambda: on_the_runner() != recorded)
    assert of_a_replay() == on_the_runner()


def test_an_input_can_be_saved_or_taken_from_a_recent_run_and_started_with(delivery):
    server, graph, node = delivery.server, f"/graphs/{delivery.graph_id}", ["price", "total"]
    recent = server.get(f"{graph}/recent-inputs", node=node, limit=2)["items"]
    assert [each["input"]["items"] for each in recent] == [5, 4]
    for items in (1, 3):
        server.post(f"{graph}/inputs", {"name": "三 items", "node": node, "input": {"items": items}})
    (saved,) = server.get(f"{graph}/inputs", node=node)["items"]
    request = {"graph_id": delivery.graph_id, "node": node, "scope": "node", "input": saved["input"]}
    assert names(server.post("/replays/preview", request)["live"]) == {"total"}
    assert delivery.ended(server.post("/replays", request))["output"] == {"price": 32}
    server.client.delete(f"/api/v1{graph}/inputs", params={"name": saved["name"], "node": node})
    assert server.get(f"{graph}/inputs")["items"] == []


@pytest.mark.parametrize("lost", ["delivery", "price"])
def test_a_run_with_spans_missing_is_refused_at_once(delivery, lost):
    client, run_id = delivery.server.client, secrets.token_hex(16)
    spans = ExportTraceServiceRequest.FromString(client.get(f"/api/v1/runs/{delivery.runs[1]}/otlp").content)
    for resource in spans.resource_spans:
        for attribute in resource.resource.attributes:
            if attribute.key == "service.name":
                attribute.value.string_value = "damaged"
        for scope in resource.scope_spans:
            for span in list(scope.spans):
                span.trace_id = bytes.fromhex(run_id)
                if span.name == lost:
                    scope.spans.remove(span)
    client.post(
        "/v1/traces", content=spans.SerializeToString(), headers={"Content-Type": "application/x-protobuf"}
    )
    answer = client.post("/api/v1/replays", json={"run_id": run_id, "step_id": "confirm"})
    assert answer.status_code == 422
    assert "spans missing" in answer.json()["detail"]


def test_a_runner_reads_only_the_run_that_it_replays_and_only_meanwhile(delivery):
    server = delivery.server
    job = server.post("/replays/claimed", {"run_id": delivery.runs[1], "step_id": "total"})

    def read(run_id):
        path = f"/api/v1/runner/replays/{job['id']}/recording/{run_id}/steps"
        return server.client.post(path, json={"ids": [job["request"]["step_id"]]}).status_code

    assert (read(delivery.runs[1]), read(delivery.runs[2])) == (200, 403)
    server.post(f"/runner/replays/{job['id']}/finish", {"outcome": {"status": "cancelled"}})
    assert read(delivery.runs[1]) == 409


def test_another_producers_step_is_refused_at_once(server):
    run_id, step_id = "c0" * 16, "c1" * 8
    span = {
        "traceId": run_id,
        "spanId": step_id,
        "name": "theirs",
        "startTimeUnixNano": 1,
        "endTimeUnixNano": 2,
    }
    server.client.post("/v1/traces", json={"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})
    request = {"run_id": run_id, "step_id": step_id}
    answer = server.client.post("/api/v1/replays", json=request)
    assert answer.status_code == 422
    assert "another producer" in answer.json()["detail"]
    assert server.post("/replays/preview", request)["refusal"] == answer.json()["detail"]


@pytest.mark.parametrize(
    ("member", "field"),
    [
        ('"input": [NaN]', "input"),
        (f'"input": {"[" * 199}{"]" * 199}', "input"),
        (r'"allow": ["\ud800"]', "body"),
    ],
)
def test_a_request_that_would_not_arrive_as_typed_is_refused(server, member, field):
    body = f'{{"run_id": "ab", "step_id": "x", {member}}}'
    answer = server.client.post("/api/v1/replays", content=body, headers={"Content-Type": "application/json"})
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith(f"{field}: holds NaN")


def test_mermaid_keeps_names_as_text():
    name = '"]\nclick n0 <b>%% 地址_x_'
    shape = Shape(
        nodes=[Node(name=name), Node(name="end")],
        edges=[Edge(source=START, target=name), Edge(source=name, target=END, conditional=True)],
    )
    assert [line.strip() for line in mermaid(shape).splitlines()] == [
        "flowchart TD",
        'n0(["start"])',
        'n1["#34;#93;#10;click n0 #60;b#62;#37;#37; 地址_x#95;"]',
        'n2(["end"])',
        'n3["end"]',
        "n0 --> n1",
        "n1 -.-> n2",
    ]
