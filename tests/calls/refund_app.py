"""An agent that refunds the whole price of an order, although a voucher paid for part of it."""

import os
from datetime import UTC, datetime
from urllib.parse import urlsplit

import psycopg
import requests
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import flightreel

LEDGER, VECTORS = os.environ["LEDGER"], os.environ["VECTORS"]
flightreel.init(service=os.environ["SERVICE"], read_only=[f"POST {urlsplit(VECTORS).hostname}/search"])


class State(MessagesState):
    order: str
    policy: str
    owed: int


@flightreel.tool(read_only=True)
def read_ledger(order: str) -> dict[str, int]:
    with psycopg.connect(LEDGER) as ledger:
        return dict(ledger.execute("SELECT kind, sum(amount) FROM ledger WHERE id = %s GROUP BY 1", [order]))


@tool
def refund(order: str, amount: int) -> str:
    """Pays money back to the customer."""
    with psycopg.connect(LEDGER) as ledger:
        ledger.execute("INSERT INTO ledger VALUES (%s, 'refund', %s)", [order, amount])
    return f"Refunded {amount}."


def quote(state: State):
    entries = read_ledger(state["order"])
    return {"owed": max(0, entries["price"] - entries.get("refund", 0))}


def find_policy(state: State):
    found = requests.post(f"{VECTORS}/search", json={"text": state["messages"][0].content}, timeout=60)
    return {"policy": found.json()["text"]}


def assistant(state: State):
    system = (
        f"It is {datetime.now(UTC).isoformat()}. {state['policy']} {state['order']} is owed {state['owed']}"
    )
    return {"messages": [model.invoke([("system", system), *state["messages"]])]}


model = ChatOpenAI(model="scripted").bind_tools([refund])
builder = (
    StateGraph(State).add_sequence([quote, find_policy, assistant]).add_node("tools", ToolNode([refund]))
)
builder.add_edge(START, "quote").add_conditional_edges("assistant", tools_condition).add_edge(
    "tools", "assistant"
)
graph = builder.compile(name="refunds")

if __name__ == "__main__":
    graph.invoke({"order": "A-17", "messages": [("user", "The kettle came broken.")]})
    assert flightreel.flush(timeout=60)
