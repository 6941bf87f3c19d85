"""Records one run for each way in which a value can change. Each run's thread or graph is named for it."""

import operator
import sys
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import flightreel
from flightreel.debugging.state import this_process
from flightreel.schema.replays import Decision

flightreel.init(service=sys.argv[1])


class Shipment(TypedDict, total=False):
    order: dict
    log: Annotated[list, operator.add]


class Checked(BaseModel):
    order: Any
    log: Annotated[list, operator.add] = []


def office():
    return {"id": "A-1", "address": "Office"}


def look(state):
    return {"log": ["looked"]}


def send(state):
    return {"log": ["sent"]}


def meddle(state):
    (state.order if isinstance(state, Checked) else state["order"])["address"] = "Home"


def move(state):
    return {"order": state["order"] | {"address": "Home"}, "log": ["moved"]}


def ask(state):
    interrupt("Right?")


def build(name, *waves, schema=Shipment, **options):
    builder, sources = StateGraph(schema), [START]
    for wave in waves:
        nodes = {
            getattr(node, "name", None) or node.__name__: node
            for node in (wave if type(wave) is list else [wave])
        }
        for node_name, node in nodes.items():
            builder.add_node(node_name, node)
            builder.add_edge(sources if len(sources) > 1 else sources[0], node_name)
        sources = list(nodes)
    return builder.compile(name=name, **options)


def run(name, *waves, **options):
    graph = build(name, *waves, checkpointer=InMemorySaver(), **options)
    config = {"configurable": {"thread_id": name}}
    graph.invoke({"order": office(), "log": ["start"]}, config)
    return graph, config


class Editor:
    def stops_at(self, point):
        return (point.name, point.when) == ("send", "before")

    def wait_at(self, point):
        return Decision(action="continue", value={"order": office() | {"address": "Depot"}}, decided_by="kim")


HOME = {"order": office() | {"address": "Home"}}
run("in_place", look, meddle, send)
run("in_place_last", look, meddle, schema=Checked)
run("in_place_beside", [look, meddle], send)
run("nested", look, build("inner", move, send))
graph, config = run("command", look, ask, send)
graph.invoke(Command(resume=True, update=HOME), config)
graph, config = run("update_state", look, send, interrupt_before=["send"])
graph.update_state(config, HOME)
graph.invoke(None, config)
graph, config = run("paused_beside", [move, ask], send)
graph.invoke(Command(resume=True), config)
graph, config = run("paused_within", look, build("inner", move, ask), send)
graph.invoke(Command(resume=True), config)
this_process.debugger = Editor()
run("edited", move, send)
this_process.debugger = None


@flightreel.node
def validate(order):
    return order


@flightreel.node
def normalise(order):
    order["address"] = "Home"
    return order


@flightreel.node
def rewrite(parcel):
    parcel["address"] = "Home"


@flightreel.node
def copy(order):
    return order | {"address": "Home"}


@flightreel.node
def patch(order):
    return {"address": "Home"}


@flightreel.node
def prepare(order):
    return normalise(order)


def by_itself(order):
    order["address"] = "Home"
    return order


for name, change in {
    "argument": normalise,
    "renamed": lambda order: rewrite(order) or order,
    "copied": copy,
    "patched": lambda order: order | patch(order),
    "wrapped": prepare,
    "own_code": by_itself,
}.items():

    def fulfil(order):
        return validate(change(validate(order)))  # noqa: B023

    flightreel.graph(name=name)(fulfil)(office())
assert flightreel.flush(60)
