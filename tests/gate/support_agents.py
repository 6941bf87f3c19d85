"""Agents of the OpenAI Agents SDK: one hands over to another, which consults a third and pays refunds."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from agents import (
    Agent,
    RunContextWrapper,
    Runner,
    function_tool,
    set_default_openai_api,
    set_tracing_disabled,
)

import flightreel

flightreel.init(service=os.environ["SERVICE"])
set_default_openai_api("chat_completions")
set_tracing_disabled(True)


class Tariff:
    def fee(self, amount):
        return amount // 10


@dataclass
class Customer:
    password: str
    tariff: Tariff


@function_tool
def quote(context: RunContextWrapper, amount: int) -> int:
    """What is left after the fee."""
    return amount - context.context.tariff.fee(amount)


@function_tool
def limit() -> int:
    """The most that we pay."""
    return int(Path(__file__).with_name("limit.txt").read_text())


@function_tool
def refund(amount: int) -> str:
    """Pays."""
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        print(amount, file=ledger)
    return "paid"


clerk = Agent(name="clerk", instructions="You are the clerk.", tools=[limit], model="m")
billing = Agent(
    name="billing",
    instructions="You are billing.",
    tools=[clerk.as_tool("consult", "Asks the clerk."), quote, refund],
    model="m",
)
triage = Agent(name="triage", instructions="You are triage.", handoffs=[billing], model="m")

if __name__ == "__main__":
    for question in sys.argv[1:]:
        Runner.run_sync(triage, question, context=Customer("hunter2-hunter2", Tariff()))
    assert flightreel.flush(60)
