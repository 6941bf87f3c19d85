"""Replays that need real processes: after a kill, and under the debugger."""

import json
import secrets

import pytest

from tests.support.processes import cli, python
from tests.support.waiting import until

APP = """
import os, signal, sys
from typing import TypedDict
import flightreel
from langgraph.graph import START, StateGraph

flightreel.init()

class State(TypedDict):
    x: int

def halve(state):
    if os.environ.get("FATAL"):
        os.kill(os.getpid(), signal.SIGKILL)
    divisor = state["x"] - 2
    return {"x": 100 // (divisor + 2 * ("BROKEN" not in os.environ))}

inner = StateGraph(State).add_node(halve).add_edge(START, "halve").compile(name="inner")
add, negate = lambda state: {"x": state["x"] + 1}, lambda state: {"x": -state["x"]}
nodes = [("add", add), ("child", inner), ("negate", negate)]
graph = StateGraph(State).add_sequence(nodes).add_edge(START, "add").compile(name="doomed")

if __name__ == "__main__":
    graph.invoke({"x": 1}, {"configurable": {"thread_id": sys.argv[1]}})
"""


@pytest.fixture(scope="module")
def replay(server, tmp_path_factory):
    """Replays, from its fatal step, a run whose process was killed."""
    folder, thread = tmp_path_factory.mktemp("doomed"), secrets.token_hex(4)
    (folder / "doomed.py").write_text(APP)
    env = server.env | {"FLIGHTREEL_SPOOL": str(folder / "spool")}
    assert python("doomed.py", thread, env=env | {"FATAL": "1"}, cwd=folder).returncode == -9
    cli("flush", env=env, check=True)
    (run,) = until(lambda: server.get("/runs", thread=thread, status="unfinished")["items"])

    def again(*options, world=None, **more):
        where = run["id"], "--from", "halve", "--app", "doomed.py"
        return cli("replay", *where, *options, env=env | (world or {}), cwd=folder, **more)

    return again


def test_a_run_whose_process_was_killed_replays_from_the_fatal_step(replay):
    assert json.loads(replay("--json", check=True).stdout)["output"] == {"x": -50}


def test_pdb_opens_inside_the_chosen_node_and_again_at_its_exception(replay):
    done = replay("--pdb", world={"BROKEN": "1"}, input="p 'entry', state\nc\np 'crash', divisor\nc\n")
    assert "('entry', {'x': 2})" in done.stdout
    assert "('crash', 0)" in done.stdout
    assert done.returncode == 1
