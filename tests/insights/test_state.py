"""State changes, following a value and comparing, on really recorded runs."""

from pathlib import Path

import pytest

from tests.otlp import corpus
from tests.support.processes import python

SERVICE = "insights"


@pytest.fixture(scope="module")
def recorded(server):
    python(Path(__file__).with_name("shipping.py"), SERVICE, env=server.env, check=True)
    plain, failed, ok = (run["id"] for run in server.get("/runs", service=SERVICE)["items"])
    return {"ok": ok, "failed": failed, "plain": plain}


def state_at(server, run_id, name):
    step = next(step for step in server.get(f"/runs/{run_id}/steps")["items"] if step["name"] == name)
    return server.get(f"/runs/{run_id}/steps/{step['id']}/state")


def changes(state):
    return [(change["path"], change["before"], change["after"]) for change in state["changes"]]


def history(server, run_id, path):
    items = server.client.get(f"/api/v1/runs/{run_id}/follow", params={"path": path}).json()["items"]
    return [(item["step"]["name"], item["kind"], item["before"], item["after"]) for item in items]


def test_a_node_shows_only_what_it_changed(server, recorded):
    state = state_at(server, recorded["ok"], "tidy")
    assert (changes(state), state["exact"]) == ([("address.city", "paris", "Paris")], True)
    assert state["changes"][0]["key"] == "address"


def test_a_reducer_is_applied_and_a_call_shows_its_node(server, recorded):
    state = state_at(server, recorded["ok"], "rate")
    assert state["step"]["name"] == "price"
    assert changes(state) == [("log[3]", None, "priced"), ("price", None, 5)]


def test_parallel_writers_of_one_key_name_each_other(server, recorded):
    state = state_at(server, recorded["ok"], "left")
    assert state["after"]["log"] == ["start", "left", "right"]
    assert [step["name"] for step in state["shared_with"]] == ["right"]


def test_a_failed_node_changes_nothing(server, recorded):
    state = state_at(server, recorded["failed"], "price")
    assert (state["before"]["address"], state["changes"]) == ({"city": "Atlantis"}, [])


def test_a_plain_function_shows_its_result_beside_its_arguments(server, recorded):
    state = state_at(server, recorded["plain"], "double")
    assert (state["after"], state["exact"]) == ({"number": 21, "output": 42}, False)


def test_following_a_value_lists_the_steps_that_changed_it(server, recorded):
    assert history(server, recorded["ok"], "address.city") == [
        ("shipping", "initial", None, "paris"),
        ("tidy", "changed", "paris", "Paris"),
    ]
    assert history(server, recorded["ok"], "price") == [("price", "added", None, 5)]
    assert history(server, recorded["ok"], "no.such") == []
    refused = server.client.get(f"/api/v1/runs/{recorded['ok']}/follow", params={"path": "a[["})
    assert (refused.status_code, "not a path" in refused.text) == (422, True)


def test_any_two_runs_can_be_compared(server, recorded):
    assert server.get(f"/runs/{recorded['ok']}/compare/{recorded['ok']}")["first_divergence"] is None
    assert server.get(f"/runs/{recorded['ok']}/compare/{recorded['failed']}")["verdict"] == "newly_failing"


def test_the_figures_of_a_recorded_graph_are_served(server, recorded):
    stats = server.get("/nodes", service=SERVICE, name="shipping")
    assert {node["name"]: node["errors"] for node in stats["nodes"]} == {
        "tidy": 0,
        "left": 0,
        "right": 0,
        "price": 1,
    }
    assert {"tidy", "price"} <= {node["name"] for node in stats["shape"]["nodes"]}
    [group] = server.get("/failures", service=SERVICE)["items"]
    assert (group["node"], group["error_type"]) == ("price", "KeyError")
    assert server.get("/activity", service=SERVICE, buckets=2)["total"]["runs"] == 3


@pytest.mark.parametrize("case", ["openinference-langgraph", "openllmetry-langgraph", "langsmith-langgraph"])
def test_another_producers_graph_has_state_and_turns_too(server, case):
    for body, content_type in corpus.requests(case):
        server.client.post("/v1/traces", content=body, headers={"content-type": content_type})
    run_id = next(iter(corpus.expected(case)))
    state = state_at(server, run_id, "tools")
    assert ([change["path"] for change in state["changes"]], state["exact"]) == (["messages[2]"], True)
    added = history(server, run_id, "messages[3]")
    assert [(name, kind) for name, kind, *_ in added] == [("agent", "added")]
    [turn] = [turn for turn in server.get("/threads/order-1001")["turns"] if turn["run"]["id"] == run_id]
    assert turn["asked"].endswith("12 Elm Street.")
    assert turn["reply"].endswith("35 minutes.")
