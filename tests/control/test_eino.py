import json

import pytest

from flightreel_collector.eino.inputs import read_input
from flightreel_collector.errors import Invalid

ROOT = "/eino/devops"


def data(server, path, method="GET"):
    envelope = server.client.request(method, ROOT + path).json()
    assert (envelope["code"], envelope["msg"]) == (0, "success")
    return envelope["data"]


def canvas(delivery):
    return data(delivery.server, f"/debug/v1/graphs/{delivery.graph_id}/canvas")["canvas_info"]


def stream(delivery, graph_id=None, **body):
    graph = f"/debug/v1/graphs/{graph_id or delivery.graph_id}"
    thread = data(delivery.server, f"{graph}/threads", "POST")["thread_id"]
    answer = delivery.server.client.post(f"{ROOT}{graph}/threads/{thread}/stream", json=body)
    assert answer.headers["content-type"].startswith("text/event-stream")
    frames = [frame.split("\n") for frame in answer.text.strip().split("\n\n")]
    events = [json.loads(payload.removeprefix("data: ")) for _, payload in frames]
    assert [name for name, _ in frames] == [f"event: {event['type']}" for event in events]
    return events


def told(events):
    return [event["content"]["node_key"] if event["type"] == "data" else event["type"] for event in events]


def test_the_plain_routes_answer_in_einos_envelope(delivery):
    server = delivery.server
    assert (data(server, "/ping"), data(server, "/version")) == ("pong", "0.1.7")
    assert {"int", "string"} <= {each["title"] for each in data(server, "/debug/v1/input_types")["types"]}
    listed = {graph["name"]: graph["id"] for graph in data(server, "/debug/v1/graphs")["graphs"]}
    assert delivery.graph_id in listed.values()
    assert "pricing" not in listed


@pytest.mark.parametrize(("method", "route"), [("GET", "canvas"), ("POST", "threads")])
def test_an_unknown_graph_fails_inside_the_envelope(server, method, route):
    answer = server.client.request(method, f"{ROOT}/debug/v1/graphs/nothing/{route}")
    assert (answer.status_code, answer.json()["code"], answer.json()["data"]["biz_code"]) == (200, 400, 400)


def test_the_canvas_has_virtual_nodes_subgraphs_and_schemas(delivery):
    drawn = canvas(delivery)
    nodes = {node["key"]: node for node in drawn["nodes"]}
    assert [key for key, node in nodes.items() if not node["allow_operate"]] == ["from:price", "end"]
    assert nodes["from:price"]["type"] == "branch"
    assert {"start_to_locate", "price_to_from:price", "from:price_to_confirm"} <= {
        edge["name"] for edge in drawn["edges"]
    }
    assert nodes["start"]["component_schema"]["input_type"]["properties"]["items"]["type"] == "number"
    assert [node["key"] for node in nodes["price"]["graph_schema"]["nodes"]] == [
        "start",
        "total",
        "round_up",
        "end",
    ]


def test_a_run_streams_each_nodes_debug_state(delivery):
    tagged = json.dumps({"items": {"_eino_go_type": "int", "_value": "2"}})
    events = stream(delivery, from_node="start", input=tagged, stubs={"book": "stubbed"})
    assert told(events) == ["locate", "total", "round_up", "price", "confirm", "finish"]
    first = events[0]["content"]
    assert (json.loads(first["input"]), json.loads(first["output"])) == ({"items": 2}, {"address": "home"})
    assert first["metrics"]["prompt_tokens"] == 10
    assert first["metrics"]["completion_time_ms"] >= first["metrics"]["invoke_time_ms"] > 1e12


def test_a_subgraph_runs_by_its_own_id_and_no_further(delivery):
    (inner,) = [node["graph_schema"]["id"] for node in canvas(delivery)["nodes"] if "graph_schema" in node]
    assert told(stream(delivery, inner, from_node="start", input={"items": 1})) == [
        "total",
        "round_up",
        "finish",
    ]
    assert told(stream(delivery, inner, from_node="round_up", input={"price": 1})) == ["round_up", "finish"]


def test_a_failure_is_told_before_the_finish(delivery):
    events = stream(delivery, from_node="price", input={"items": 0})
    assert told(events) == ["total", "price", "error", "finish"]
    assert events[0]["content"]["error_type"] == "NodeError"
    assert "output" not in events[0]["content"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"from_node": "end", "input": "{}"}, "cannot start at 'end'"),
        ({"from_node": "locate", "input": "{"}, "not JSON"),
        ({"from_node": "locate", "input": {"items": "many"}}, "items"),
        ({"input": "{}"}, "from_node"),
    ],
)
def test_a_rejected_request_gives_one_error(delivery, body, cause):
    (event,) = stream(delivery, **body)
    assert (event["type"], event["debug_id"]) == ("error", "")
    assert cause in event["error"]


@pytest.mark.parametrize(
    ("name", "value"), [("int8", 300), ("int", 1.5), ("bool", 1), ("int", True), ("chan", 1)]
)
def test_a_tagged_value_that_does_not_fit_is_refused_with_its_path(name, value):
    with pytest.raises(Invalid, match=r"input\.a\[0\]"):
        read_input({"a": [{"_eino_go_type": name, "_value": value}]})
