"""The application that the gate's tests commit, record and change. It has no framework, to start fast."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import flightreel

flightreel.init(service=os.environ["SERVICE"])

PROMPT = "Answer kindly."


@flightreel.tool
def refund(amount: int) -> str:
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        print(amount, file=ledger)
    return f"refunded {amount}"


@flightreel.node
def quote(paid: int) -> dict:
    if paid < 0:
        raise ValueError("nothing was paid")
    return {"amount": paid, "note": "in full"}


@flightreel.node
def pay(amount: int) -> str:
    return refund(amount)


@flightreel.node
def answer(question: str) -> str:
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    import httpx  # slow to import, and most replays do without

    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    reply = httpx.post(
        url, json={"model": "gpt-4o", "messages": messages}, headers={"x-stainless-lang": "python"}
    )
    return reply.json()["choices"][0]["message"]["content"]


@flightreel.node
def escalate(question: str) -> str:
    return "A person will write to you."


@flightreel.graph
def desk(question: str, paid: int | None) -> dict:
    if "lawyer" in question:
        return {"said": escalate(question)}
    if paid is None:
        return {"said": answer(question)}
    offer = quote(paid)
    return {"said": pay(offer["amount"]), "note": offer["note"]}


if __name__ == "__main__":
    for word in sys.argv[1:]:
        with suppress(ValueError):
            desk("My money, please", int(word)) if word.lstrip("-").isdigit() else desk(word, None)
    assert flightreel.flush(60)
