"""Fixes that are hard to pin down. FIXED stands for the fix, and the argument picks the case."""

import os
import sys
import urllib.request
import uuid
from pathlib import Path

import flightreel

flightreel.init(service="files-prices")

FIXED = bool(os.environ.get("FIXED"))


def fetch(customer):
    url = os.environ["OPENAI_BASE_URL"] + "/embeddings"
    request = urllib.request.Request(url, b'{"model": "%s"}' % customer.encode())
    with urllib.request.urlopen(request) as response:
        return response.status


if os.environ.get("REWORDED"):

    @flightreel.tool(read_only=True)
    def price(customer: str) -> int:
        return -120 + fetch(customer)

elif FIXED:

    @flightreel.tool(read_only=True)
    def price(customer: str) -> int:
        return fetch(customer) - 120

else:

    @flightreel.tool(read_only=True)
    def price(customer: str) -> int:
        return fetch(customer) - 100


@flightreel.tool(read_only=True)
def stock() -> str:
    return Path("stock").read_text()


@flightreel.tool
def refund(amount: int) -> str:
    with Path("ledger").open("a") as ledger:
        print(amount, file=ledger)
    return f"refunded {amount}"


@flightreel.graph
def prices(case: str) -> dict:
    print(flightreel.run_id(), file=sys.stderr)
    return work(case)


@flightreel.node
def work(case: str) -> dict:
    if case == "tool":
        return {"price": price("ada")}
    if case == "stock":
        return {"stock": stock()}
    if case == "error" and FIXED:
        raise ValueError(f"Ticket {uuid.uuid4()} is refused by {object()}")
    return {"said": refund(80 if FIXED else 100)}


if __name__ == "__main__":
    prices(sys.argv[1])
    assert flightreel.flush(60)
