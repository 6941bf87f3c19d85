"""Records two runs of a LangGraph graph and one of plain functions."""

import operator
import sys
from typing import Annotated, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command

import flightreel

flightreel.init(service=sys.argv[1])


class Order(TypedDict, total=False):
    address: dict
    log: Annotated[list, operator.add]
    price: int


@flightreel.tool(read_only=True)
def rate(city):
    return {"Paris": 5}[city]


def tidy(order):
    return Command(update={"address": order["address"] | {"city": order["address"]["city"].title()}})


builder = StateGraph(Order)
builder.add_node("tidy", tidy)
builder.add_node("left", lambda order: {"log": ["left"]})
builder.add_node("right", lambda order: {"log": ["right"]})
builder.add_node("price", lambda order: {"price": rate(order["address"]["city"]), "log": ["priced"]})
for source, target in [(START, "tidy"), ("tidy", "left"), ("tidy", "right"), (["left", "right"], "price")]:
    builder.add_edge(source, target)
builder.add_edge("price", END)
graph = builder.compile(name="shipping")


@flightreel.node
def double(number):
    return 2 * number


@flightreel.graph
def doubling(number):
    return double(number)


graph.invoke({"address": {"city": "paris", "zip": "75001"}, "log": ["start"]})
try:
    graph.invoke({"address": {"city": "atlantis"}, "log": []})
except KeyError:
    doubling(21)
assert flightreel.flush(60)
