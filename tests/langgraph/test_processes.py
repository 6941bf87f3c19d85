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


SERVED = """
from dataclasses import dataclass
from typing import TypedDict
from langgraph.graph import START, StateGraph

@dataclass
class Basket:
    size: int

class State(TypedDict):
    basket: Basket

def build(factor):
    grow = lambda state: {"basket": Basket(state["basket"].size * factor)}
    return StateGraph(State).add_node("grow", grow).add_edge(START, "grow")

double, triple = build(2).compile(), build(3)
"""

# What LangGraph's server does with the entry "triple": "./shop/graph.py:triple".
AS_THE_SERVER_DOES = """
import importlib.util, sys, flightreel
flightreel.init()
spec = importlib.util.spec_from_file_location("__shop__graph", "./shop/graph.py")
module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(module)
graph = module.triple.compile().copy({"name": "triple"})
graph.invoke({"basket": module.Basket(5)}, {"configurable": {"thread_id": sys.argv[1]}})
assert flightreel.flush(120)
"""


def test_a_run_of_langgraphs_server_finds_its_graph_and_its_classes_by_the_manifest(server, tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").touch()
    (tmp_path / "shop/graph.py").write_text(SERVED)
    graphs = {name: f"./shop/graph.py:{name}" for name in ("double", "triple")}
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs}))
    here, thread = {"env": server.env, "cwd": tmp_path, "check": True}, secrets.token_hex(4)
    python("-c", AS_THE_SERVER_DOES, thread, **here)
    (run,) = server.get("/runs", thread=thread)["items"]
    done = cli("replay", run["id"], "--from", "grow", "--app", "langgraph.json", "--json", **here)
    assert json.loads(done.stdout)["output"] == {"basket": {"$type": "shop.graph:Basket", "size": 15}}


def test_pdb_opens_inside_the_chosen_node_and_again_at_its_exception(replay):
    done = replay("--pdb", world={"BROKEN": "1"}, input="p 'entry', state\nc\np 'crash', divisor\nc\n")
    assert "('entry', {'x': 2})" in done.stdout
    assert "('crash', 0)" in done.stdout
    assert done.returncode == 1
