"""An application to step through. Run as a script, it records one order that is priced and one that fails."""

import logging
from dataclasses import dataclass
from typing import TypedDict

from langchain_core.tools import tool
from langgraph.graph import END, START, StateGraph

import flightreel

flightreel.init(service="billing")
log = logging.getLogger("billing")
log.setLevel(logging.INFO)

RATES = {"EUR": 1.0, "USD": 0.92}


class State(TypedDict, total=False):
    customer: str
    items: list
    total: float


@dataclass
class Invoice:
    customer: str
    rows: list
    total: float = 0.0


@tool
def discount(customer: str) -> float:
    """The share that this customer gets off."""
    years = len(customer)
    if years > 10:
        return 0.2
    return 0.1


def in_euros(amount, currency):
    rate = RATES[currency]
    return round(amount * rate, 2)


def price(state: State):
    """Adds up the order, in euros."""
    api_key = "tr0ub4dor-and-3"
    invoice = Invoice(state["customer"], rows=[])
    share = discount.invoke({"customer": state["customer"]})
    log.info("Pricing %d items with %s", len(state["items"]), f"api_key={api_key}")
    for item in state["items"]:
        if item["count"] == 0:
            continue
        amount = in_euros(
            item["price"] * item["count"],
            item["currency"],
        )
        invoice.rows.append((item["name"], amount))
        invoice.total += amount  # before the discount
        print("added", item["name"])
    if invoice.total > 1000:
        log.warning("A large order")
    return {"total": round(invoice.total * (1 - share), 2)}


graph = (
    StateGraph(State).add_node(price).add_edge(START, "price").add_edge("price", END).compile(name="billing")
)

if __name__ == "__main__":
    known = [
        {"name": "mug", "count": 2, "price": 8.5, "currency": "EUR"},
        {"name": "</script><img src=x onerror='throw 1'>茶", "count": 1, "price": 20, "currency": "USD"},
    ]
    graph.invoke({"customer": "Kim", "items": known})
    try:
        graph.invoke({"customer": "Kim", "items": [*known, known[0] | {"name": "tea", "currency": "GBP"}]})
    except KeyError:
        flightreel.flush()
