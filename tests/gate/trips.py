"""Two unnamed LangGraph graphs in one module: one asks a person, and one calls a tool in a subgraph."""

import os
import sys
import uuid
from pathlib import Path
from typing import TypedDict

from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

import flightreel

flightreel.init(service=os.environ["SERVICE"])

FEE = int(Path(__file__).with_name("fee.txt").read_text())


class Trip(TypedDict, total=False):
    nights: int
    price: int
    said: str


@tool("rate")
def nightly_rate(nights: int) -> int:
    """What the nights cost."""
    return nights * 80


def price(trip: Trip):
    return {"price": nightly_rate.invoke({"nights": trip["nights"]}) + FEE}


def ask(trip: Trip):
    return {"said": interrupt("Cancel?")}


def cancel(trip: Trip):
    return {"said": f"{trip['said']}: {trip['nights']} nights cancelled"}


pricing = StateGraph(Trip).add_node(price).add_edge(START, "price").compile(name="pricing")
booking = StateGraph(Trip).add_node("offer", pricing).add_edge(START, "offer").compile()
cancelling = StateGraph(Trip).add_sequence([ask, cancel]).add_edge(START, "ask").compile(InMemorySaver())

if __name__ == "__main__":
    for nights in map(int, sys.argv[1:]):
        booking.invoke({"nights": nights})
        config = {"configurable": {"thread_id": str(uuid.uuid4())}}
        cancelling.invoke({"nights": nights}, config)
        cancelling.invoke(Command(resume="yes"), config)
    assert flightreel.flush(60)
