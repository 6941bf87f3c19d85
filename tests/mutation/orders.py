"""An order desk with more logic than the examples have: constants in many forms, and a swallowed step."""

import json
import os
import urllib.request
from dataclasses import dataclass
from typing import TypedDict

from langgraph.graph import END, START, StateGraph

import flightreel

flightreel.init(service="orders")


class Policy:
    FREE_FROM = 50
    POSTAGE = 7


@dataclass
class Tax:
    percent: int = 20


class Line:
    def __init__(self, item, count):
        self.item, self.count = item, count


class Order(TypedDict, total=False):
    items: list
    lines: list
    total: int
    gift: str
    receipt: str
    letter: str


TAX = Tax()
PRICES = {"tea": 4}
PRICES["pot"] = 30


def ask(prompt):
    body = json.dumps({"model": "clerk", "messages": [{"role": "user", "content": prompt}]}).encode()
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(
        urllib.request.Request(url, body, {"Content-Type": "application/json"})
    ) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


@flightreel.tool(read_only=True)
def price_of(item, count, bulk=3):
    price = PRICES[item] * count
    return price - 1 if count >= bulk else price


def charging(fee):
    @flightreel.tool
    def charge(amount):
        return f"charged {amount + fee + amount * TAX.percent // 100}"

    return charge


charge = charging(2)


@flightreel.tool(read_only=True)
def gift_for(total):
    return ["card", "spoon", "tin"][total // 40]


def parse(order: Order):
    return {"lines": [Line(item, order["items"].count(item)) for item in sorted(set(order["items"]))]}


def price(order: Order):
    total = sum(price_of(line.item, line.count) for line in order["lines"])
    if total < Policy.FREE_FROM:
        total += Policy.POSTAGE
    return {"total": total}


def add_gift(order: Order):
    try:
        return {"gift": gift_for(order["total"])}
    except Exception:
        return {"gift": "none"}


def pay(order: Order):
    return {"receipt": charge(order["total"])}


def write(order: Order):
    return {"letter": ask(f"Thank them: {order['receipt']}, with a {order['gift']}").upper()}


def route(order: Order):
    return "add_gift" if order["total"] > 0 and order["lines"] else END


builder = StateGraph(Order).add_sequence([parse, price]).add_sequence([add_gift, pay, write])
builder.add_edge(START, "parse")
builder.add_conditional_edges("price", route)
orders = builder.compile(name="orders")

if __name__ == "__main__":
    print(orders.invoke({"items": ["tea", "tea", "pot", "tea"]})["letter"])
