"""The application behind these tests. FIXED stands for its fix. It has no framework, so it starts fast."""

import json
import os
import socket
import sqlite3
import sys
import urllib.request
import uuid
from datetime import UTC, datetime
from pathlib import Path

import flightreel

flightreel.init(service="files-refunds", read_only=["POST */chat/completions"])


def switch(name):
    """Stands for an edit of this file: a constant that a function gives is part of the code's hash."""
    return name in os.environ


FIXED = switch("FIXED")

AUDIT = sqlite3.connect("audit.db", isolation_level=None)
SIGNATURE = "Yours, Rita Returns"


def ask(prompt):
    body = json.dumps({"model": "scripted", "messages": [{"role": "user", "content": prompt}]})
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
    with urllib.request.urlopen(request) as response:
        return json.load(response)["choices"][0]["message"]["content"]


@flightreel.tool(read_only=True)
def find_customer(email: str) -> dict:
    return {"email": email, "full_name": "Zoë Adams"}


@flightreel.tool
def refund(email: str, amount: int) -> str:
    with Path("ledger").open("a") as ledger:
        print(amount, file=ledger)
    return f"refunded {amount}"


@flightreel.node
def quote(email: str, paid: int, note: str) -> dict:
    find_customer(email)
    discount = 20 if FIXED else 0
    if paid < 0 and not discount:
        raise ValueError("nothing was paid")
    return {"amount": abs(paid) - discount, "ticket": str(uuid.uuid4()), "at": datetime.now(UTC).isoformat()}


@flightreel.node
def pay(email: str, amount: int) -> str:
    if port := os.environ.get("CACHE_PORT"):
        socket.create_connection(("127.0.0.1", int(port))).close()
    if os.environ.get("AUDITED"):
        AUDIT.execute("CREATE TABLE audit AS SELECT 1")
    return refund(email, amount)


@flightreel.node
def write_letter(email: str, amount: int, note: str) -> dict:
    name = find_customer(email)["full_name"]
    facts = json.dumps({"to": f"Dear\n{name}", "amount": amount})
    return {
        "letter": ask(f"{os.environ.get('PROMPT', 'Write')}: {facts} {SIGNATURE}"),
        "about": f"{amount} {note}",
    }


@flightreel.graph
def refunds(email: str, paid: int, note: str) -> dict:
    flightreel.annotate(tags=[os.environ.get("TAG", "replay")])
    print(flightreel.run_id(), file=sys.stderr)
    quoted = quote(email, paid, note)
    pay(email, quoted["amount"])
    return quoted | write_letter(email, quoted["amount"], note)


if __name__ == "__main__":
    try:
        refunds("zoe@customers.example", int(sys.argv[1]), sys.argv[2])
    finally:
        assert flightreel.flush(60)
