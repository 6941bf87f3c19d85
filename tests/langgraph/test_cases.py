"""The hard graphs, recorded in one process and replayed in another, with the collector between them."""

import json

import pytest

from tests.langgraph.cases import CASES
from tests.support.processes import python


@pytest.fixture(scope="module")
def results(server):
    python("-m", "tests.langgraph.run_cases", env=server.env, check=True)
    runs = server.get("/runs", limit=1000)["items"]
    chosen = {}
    for name, case in CASES.items():
        latest = next(run for run in runs if f"case:{name}" in run["tags"])
        chosen[name] = latest["id"], case.target if len(case.inputs) > 1 else f"{case.target}#{case.nth}"
    done = python("-m", "tests.langgraph.run_cases", server.url, json.dumps(chosen), check=True)
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", CASES)
def test_the_right_nodes_run_and_give_the_right_state(name, results, server):
    case, result = CASES[name], results[name]
    replay = server.get(f"/replays/{result['id']}")
    assert replay["status"] == ("refused" if case.final is None else "ok"), replay["error"]
    assert result["ran"] == sorted(case.ran)
    assert result["final"] == case.final


def test_the_applications_store_is_not_written(results):
    assert results["store"] == []
