"""An application with a query, a draw and a streamed reply, which releases since 0.2 serve as they were."""

import logging
import sqlite3
import uuid

from openai import OpenAI

import flightreel

flightreel.init(service="stored")


@flightreel.node
def count() -> dict:
    database = sqlite3.connect("orders.db")
    [(orders,)] = database.execute("SELECT abs(random()) % ?", (10**9,))
    logging.getLogger("analyst").warning("counted %d orders", orders)
    return {"orders": orders, "report": f"R{uuid.uuid4().int % 10**9}"}


@flightreel.node
def explain(counted: dict) -> list[str]:
    asked = [{"role": "user", "content": f"Explain {counted}"}]
    events = OpenAI().chat.completions.create(model="gpt-5-mini", messages=asked, stream=True)
    return [text for event in events if event.choices and (text := event.choices[0].delta.content)]


@flightreel.graph
def analyst() -> list[str]:
    return explain(count())


if __name__ == "__main__":
    analyst()
    assert flightreel.flush(60)
