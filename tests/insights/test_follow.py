"""Following a value names who changed it, once, and the State tab agrees."""

from pathlib import Path

import pytest

from tests.insights.test_state import changes, state_at
from tests.support.processes import python

SERVICE = "changes"
MOVED = ("order.address", "Office", "Home")


@pytest.fixture(scope="module")
def runs_of(server):
    python(Path(__file__).with_name("changes.py"), SERVICE, env=server.env, check=True)
    return lambda name: [run["id"] for run in server.get("/runs", service=SERVICE, name=name)["items"]][::-1]


def followed(server, run_id, path="order.address"):
    start, *later = server.client.get(f"/api/v1/runs/{run_id}/follow", params={"path": path}).json()["items"]
    assert (start["kind"], start["after"]) == ("initial", "Office")
    return later


def told(items):
    return [(item["step"]["name"], item["by"], item["before"], item["after"]) for item in items]


@pytest.mark.parametrize(
    ("graph", "step", "by"),
    [
        ("in_place", "meddle", "step"),
        ("in_place_last", "meddle", "step"),
        ("nested", "move", "step"),
        ("command", "command", "pause"),
        ("update_state", "update_state", "pause"),
        ("paused_beside", "move", "step"),
        ("paused_within", "move", "step"),
        ("argument", "normalise", "step"),
        ("renamed", "rewrite", "step"),
        ("copied", "copy", "step"),
        ("patched", "patch", "step"),
        ("wrapped", "normalise", "step"),
        ("own_code", "own_code", "caller"),
    ],
)
def test_one_change_has_one_author(server, runs_of, graph, step, by):
    items = followed(server, runs_of(graph)[0])
    assert told(items) == [(step, by, "Office", "Home")]
    shown = changes(state_at(server, items[0]["step"]["run_id"], step))
    assert [change[1:] for change in shown if change[0].endswith(".address")] == [MOVED[1:]]


@pytest.mark.parametrize(("graph", "bystander"), [("in_place", "look"), ("argument", "validate")])
def test_a_bystander_shows_no_such_change(server, runs_of, graph, bystander):
    assert [path for path, *_ in changes(state_at(server, runs_of(graph)[0], bystander))] in ([], ["log[1]"])


def test_a_change_in_place_among_parallel_nodes_names_them_all_once(server, runs_of):
    [item] = followed(server, runs_of("in_place_beside")[0])
    assert {step["name"] for step in (item["step"], *item["beside"])} == {"look", "meddle"}


def test_a_field_of_a_functions_result_is_followed_through_its_argument(server, runs_of):
    assert told(followed(server, runs_of("argument")[0], "address")) == [("normalise", "step", *MOVED[1:])]


def test_an_edit_at_a_later_breakpoint_is_no_part_of_the_step_before(server, runs_of):
    [run] = runs_of("edited")
    after = state_at(server, run, "move")["after"]
    assert (after["order"]["address"], after["log"]) == ("Home", ["start", "moved"])
    assert told(followed(server, run)) == [
        ("move", "step", "Office", "Home"),
        ("send", "edit", "Home", "Depot"),
    ]
    page = server.client.get(f"/runs/{run}/follow", params={"path": "order.address"}).text
    assert "It changed 2 times" in page and "a person changed it" in page
