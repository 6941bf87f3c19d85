"""LangGraph with what is hard to trim: a subgraph, nodes side by side, a model and a question to a person."""

import operator
import os
import sys
from typing import Annotated, TypedDict

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

import flightreel

flightreel.init(service="files-graphs")


class State(TypedDict, total=False):
    paid: int
    amount: int
    log: Annotated[list[str], operator.add]


@tool
def refund(amount: int) -> str:
    """Pay money back."""
    with open("ledger", "a") as ledger:
        print(amount, file=ledger)
    return f"refunded {amount}"


def greet(state):
    print(flightreel.run_id(), file=sys.stderr)
    ChatOpenAI(model="scripted").invoke("an early secret")
    return {}


def quote(state):
    return {"amount": state["paid"] - (20 if os.environ.get("FIXED") else 0)}


def check_stock(state):
    return {"log": ["in stock"]}


def confirm(state):
    return {"log": [interrupt("Go on?")]}


def pay(state):
    letter = ChatOpenAI(model="scripted").invoke(f"a refund of {state['amount']}").content
    return {"log": [refund.invoke({"amount": state["amount"]}), letter]}


pricing = StateGraph(State).add_node(quote).add_node(check_stock)
pricing.add_edge(START, "quote").add_edge(START, "check_stock")
builder = StateGraph(State).add_sequence([greet, ("price", pricing.compile(name="pricing")), confirm, pay])
graph = builder.add_edge(START, "greet").compile(name="returns", checkpointer=InMemorySaver())

if __name__ == "__main__":
    config = {"configurable": {"thread_id": os.environ["TAG"]}}
    graph.invoke({"paid": 100}, config)
    graph.invoke(Command(resume="approved"), config)
    assert flightreel.flush(60)
