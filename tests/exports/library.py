"""A graph whose every step carries the same documents: in the state, and then in each `Send`."""

import operator
import os
import sys
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph
from langgraph.types import Send

import flightreel

flightreel.init()

PAGES, TURNS, READERS = 300, 10, 80


class State(TypedDict):
    left: int
    documents: list
    found: Annotated[list, operator.add]


def turn(state):
    print(flightreel.run_id(), file=sys.stderr)
    return {"left": state["left"] - 1}


def read(task):
    return {"found": [len(task["documents"][task["page"]]["text"]) + bool(os.environ.get("FIXED"))]}


def route(state):
    sends = [Send("read", {"page": page, "documents": state["documents"]}) for page in range(READERS)]
    return "turn" if state["left"] else sends


builder = StateGraph(State).add_node(turn).add_node(read).add_edge(START, "turn")
graph = builder.add_conditional_edges("turn", route).compile(name="library")

if __name__ == "__main__":
    documents = [{"text": f"<page {page}> " + "lorem ipsum " * 150} for page in range(PAGES)]
    graph.invoke({"left": TURNS, "documents": documents})
    assert flightreel.flush(60)
