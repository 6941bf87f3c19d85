"""Quotes a refund and pays it. An order's `trouble` makes the quote misbehave."""

import os
import sys
import time
from pathlib import Path

import flightreel
from flightreel import fence

flightreel.init(debug="SHOP_DEBUG" in os.environ)

FEE = 0
GREETING = Path("greeting.txt").read_text()
quoted = []


@flightreel.tool
def refund(amount):
    with open("ledger.txt", "a") as ledger:
        ledger.write(f"{amount}\n")
    return "paid"


@flightreel.node
def quote(paid, trouble):
    if trouble:
        with fence.passing():
            Path("pid.txt").write_text(str(os.getpid()))
    if trouble == "crash":
        os._exit(7)
    while trouble in ("slow", "stubborn"):
        try:
            time.sleep(60)
        except BaseException:
            if trouble == "slow":
                raise
    quoted.append(paid)
    return {"amount": paid - FEE, "greeting": GREETING, "quotes": len(quoted)}


@flightreel.node
def pay(amount):
    try:
        return refund(amount)
    except Exception as error:
        return str(error)


@flightreel.graph
def shop(paid, trouble=""):
    return pay(quote(paid, trouble)["amount"])


if __name__ == "__main__":
    for order in sys.argv[1:]:
        print(shop(int(order)))
    flightreel.flush(60)
