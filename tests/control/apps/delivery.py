"""Asks a model for an address, prices the order in a subgraph, and books it."""

import sys
from typing import TypedDict

from langgraph.graph import END, START, StateGraph
from openai import OpenAI

import flightreel

flightreel.init()
client = OpenAI()


class Order(TypedDict, total=False):
    items: int
    api_key: str
    address: str
    price: int
    receipt: str


@flightreel.tool
def book(price):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{price}\n")
    return "booked"


@flightreel.tool(read_only=True)
def unit_price():
    return 10


def locate(state: Order):
    reply = client.chat.completions.create(model="scripted", messages=[{"role": "user", "content": "Where?"}])
    return {"address": reply.choices[0].message.content}


def total(state: Order):
    items = state["items"]
    return {"price": unit_price() * items + 6 // items}


def round_up(state: Order):
    return {"price": state["price"] + state["price"] % 2}


def confirm(state: Order):
    return {"receipt": book(state["price"])}


pricing = StateGraph(Order).add_sequence([total, round_up]).add_edge(START, "total").compile(name="pricing")
builder = StateGraph(Order).add_node(locate).add_node("price", pricing).add_node(confirm)
builder.add_edge(START, "locate").add_edge("locate", "price")
builder.add_conditional_edges("price", lambda state: "confirm" if state["price"] else END, ["confirm", END])
delivery = builder.compile(name="delivery")

if __name__ == "__main__":
    for count in sys.argv[1:]:
        try:
            delivery.invoke({"items": int(count), "api_key": "a-secret-value"})
        except ZeroDivisionError:
            continue
    flightreel.flush(60)
