"""The version that a graph has where its application names none."""

from typing import TypedDict

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

import flightreel
from flightreel.integrations.langgraph import structure
from flightreel.schema.runs import Shape


class Order(TypedDict):
    paid: int


def double(state):
    return {"paid": state["paid"] * 2}


def triple(state):
    return {"paid": state["paid"] * 3}


def version_with(quote):
    inner = StateGraph(Order).add_node("quote", quote).add_edge(START, "quote").compile(name="quoting")
    outer = StateGraph(MessagesState).add_node("tools", ToolNode([flightreel.as_tool(inner)]))
    return Shape.model_validate(structure.shape(outer.add_edge(START, "tools").compile())).version


def test_it_follows_the_code_inside_a_graph_that_is_used_as_a_tool():
    assert version_with(double) == version_with(double) != version_with(triple)
