"""The application whose runs are stored beside it. A change here changes what they replay on."""

import os
import sys
from datetime import UTC, datetime
from decimal import Decimal

from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph

import flightreel

flightreel.init(service="stored", code_version="1")
RECORDING = __name__ == "__main__"


class Claim(MessagesState):
    paid: Decimal
    amount: Decimal
    quoted_in: int


@tool
def refund(amount: str) -> str:
    """Pay the customer."""
    assert RECORDING, "a replay must serve this call"
    return f"已退款 {amount}"


def quote(claim: Claim):
    if RECORDING and "die" in sys.argv:
        os._exit(0)
    return {"amount": claim["paid"] - 20, "quoted_in": datetime.now(UTC).year}


def pay(claim: Claim):
    return {"messages": [("ai", refund.invoke({"amount": str(claim["amount"])}))]}


graph = StateGraph(Claim).add_sequence([quote, pay]).add_edge(START, "quote").compile(name="refunds")

if RECORDING:
    graph.invoke({"messages": [("user", "Refund order A-1042")], "paid": Decimal("100.50")})
    assert flightreel.flush(60)
