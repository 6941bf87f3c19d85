"""A food-ordering agent. One of its nodes has a bug: find it in the dashboard, then fix it here."""

import json
import os
from pathlib import Path
from typing import Annotated, Any, TypedDict

from dotenv import load_dotenv
from langchain_core.messages import AnyMessage, SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel

import flightreel

load_dotenv(Path(__file__).with_name(".env"), override=True)
flightreel.init(service="food-demo", read_only=["search_menu"])

MENU = {"pad thai": 11.5, "vegetable curry": 10.0, "dumplings": 8.0, "宫保鸡丁": 12.0}
SOLD_OUT = {"mango sticky rice"}
SAVED_PLACES = {"office": "Office, 88 Harbour Road", "home": "Home, 12 Elm Street"}
KILOMETRES = {"Office, 88 Harbour Road": 2, "Home, 12 Elm Street": 6}
ORDERS = Path(__file__).with_name("orders.jsonl")


class Delivery(TypedDict):
    address: str


class Quote(Delivery, total=False):
    kilometres: int
    fee: float
    minutes: int


def measure_distance(state: Quote) -> dict[str, Any]:
    return {"kilometres": KILOMETRES[state["address"]]}


def price_delivery(state: Quote) -> dict[str, Any]:
    return {"fee": 1.5 + 0.25 * state["kilometres"], "minutes": 15 + 4 * state["kilometres"]}


quoting = StateGraph(Quote, input_schema=Delivery)
quoting.add_sequence([measure_distance, price_delivery]).add_edge(START, "measure_distance")
quote_delivery = flightreel.as_tool(
    quoting.compile(name="delivery_quote"),
    name="quote_delivery",
    description="The fee and the time of a delivery to an address.",
)


@tool
def search_menu(query: str) -> dict[str, float]:
    """Prices of the dishes that match the query, or of all dishes."""
    return {dish: price for dish, price in MENU.items() if query.lower() in dish} or MENU


@tool
def place_order(dish: str, address: str) -> dict[str, str]:
    """Send the order to the kitchen. This cannot be undone."""
    if dish in SOLD_OUT:
        raise ValueError(f"The kitchen has no {dish} left.")
    placed = len(ORDERS.read_bytes().splitlines()) if ORDERS.exists() else 0
    order = {"order_id": f"A-{1041 + placed}", "dish": dish, "address": address}
    with ORDERS.open("a") as ledger:
        print(json.dumps(order), file=ledger)
    return order


class OrderDetails(BaseModel):
    """What the customer wants to order. Call this only if they order something."""

    dish: str
    address: str
    delivery_note: str


class Order(TypedDict, total=False):
    delivery_note: str
    address: str
    dish: str
    messages: Annotated[list[AnyMessage], add_messages]


TOOLS = [search_menu, quote_delivery, place_order]
model = ChatOpenAI(model=os.environ["DEMO_MODEL"], max_completion_tokens=200)


def understand(state: Order) -> dict[str, Any]:
    prompt = SystemMessage(f"Note the customer's order. Their saved places: {json.dumps(SAVED_PLACES)}")
    reply = model.bind_tools([OrderDetails]).invoke([prompt, state["messages"][-1]])
    return reply.tool_calls[0]["args"] if reply.tool_calls else {}


def apply_saved_places(state: Order) -> dict[str, Any]:
    """Where the note names a saved place, use its full address."""
    update = {}
    for label, address in SAVED_PLACES.items():
        if label in state.get("delivery_note", "").lower():
            update["address"] = address
    return update


def agent(state: Order) -> dict[str, Any]:
    order = json.dumps({"dish": state.get("dish"), "address": state.get("address")}, ensure_ascii=False)
    prompt = SystemMessage(
        f"You take food orders. Look up the dish, quote the delivery, then order.\n{order}"
    )
    return {"messages": [model.bind_tools(TOOLS).invoke([prompt, *state["messages"]])]}


ordering = StateGraph(Order)
ordering.add_sequence([understand, apply_saved_places, agent]).add_edge(START, "understand")
ordering.add_node("tools", ToolNode(TOOLS))
ordering.add_conditional_edges("agent", tools_condition).add_edge("tools", "agent")
graph = ordering.compile(name="food_order", checkpointer=InMemorySaver())
