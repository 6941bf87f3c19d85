"""A refund desk whose `quote` has a bug. Run as a script, it handles one claim for each argument."""

import json
import os
import sys
from pathlib import Path
from typing import Any, TypedDict

from langchain_core.tools import tool
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

import flightreel

flightreel.init(service="refund-desk", debug="DEBUG" in os.environ)


class Item(TypedDict):
    name: str
    count: int


class Claim(TypedDict, total=False):
    customer: str
    order: int
    paid: int
    items: list[Item]
    extra: Any
    amount: int
    receipt: str
    note: str


@tool
def refund(order: int, amount: int) -> str:
    """Pays the customer."""
    with Path("ledger").open("a") as ledger:
        print(order, amount, file=ledger)
    return f"paid {amount}"


def quote(state: Claim):
    return {"amount": state["paid"] // len(state["items"])}


def pay(state: Claim):
    return {"receipt": refund.invoke({"order": state["order"], "amount": state["amount"]})}


def draft(state: Claim):
    return {"note": f"Dear {state['customer']}"}


def sign(state: Claim):
    return {"note": f"{state['note']}, from {interrupt('Who signs?') if state['paid'] > 1000 else 'us'}"}


letter = StateGraph(Claim).add_sequence([draft, sign]).add_edge(START, "draft").compile(name="letter")
desk = StateGraph(Claim).add_sequence([quote, pay, ("write", letter)]).add_edge(START, "quote")
graph = desk.compile(name="refund_desk")

if __name__ == "__main__":
    for claim in map(json.loads, sys.argv[1:]):
        try:
            print(graph.invoke(claim, {"configurable": {"thread_id": claim.pop("thread")}})["receipt"])
        except Exception as error:
            print(error)
    flightreel.flush(timeout=60)
