"""The application that the CLI's tests record and replay. It needs no framework, so it starts fast."""

import os
import sys
from pathlib import Path

import flightreel

flightreel.init(service="cli-shop")


def switch(name):
    """Stands for an edit of this file: a constant that a function gives is part of the code's hash."""
    return name in os.environ


FIXED = switch("FIXED")
BROKEN = switch("BROKEN")


@flightreel.tool
def refund(amount: int) -> str:
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        print(amount, file=ledger)
    return f"refunded {amount}"


@flightreel.node
def quote(paid: int, note: str) -> int:
    print("the application prints")
    if paid < 0 and not FIXED:
        raise ValueError(f"cannot refund {note}")
    if paid == 7 and BROKEN:
        raise ValueError("seven")
    return abs(paid)


@flightreel.node
def pay(amount: int) -> str:
    return refund(amount)


@flightreel.graph
def refunds(paid: int, note: str) -> str:
    flightreel.annotate(tags=[os.environ.get("TAG", "replay")])
    print(flightreel.run_id(), file=sys.stderr)
    return pay(quote(paid, note))


if __name__ == "__main__":
    try:
        refunds(int(sys.argv[1]), sys.argv[2])
    finally:
        assert flightreel.flush(60)
