"""A text-to-SQL agent with no decorator, and a bug that depends on its data.

flightreel serve  # in another terminal
python analyst.py  # needs OPENAI_API_KEY; fails, because one order has no amount yet
python analyst.py --settle  # the order gets its amount, and the bug hides
flightreel replay RUN --from query --app analyst.py  # fails as it did, on the recorded rows
"""

import sqlite3
import sys
from contextlib import closing
from typing import TypedDict

from langgraph.graph import START, StateGraph
from openai import OpenAI

import flightreel

flightreel.init(service="analyst")
client = OpenAI()

SHOP = """
CREATE TABLE IF NOT EXISTS orders (id integer PRIMARY KEY, customer text, amount real);
INSERT OR IGNORE INTO orders VALUES (1, 'Ada', 40), (2, 'Ben', 25), (3, 'Cai', NULL);
"""


class State(TypedDict, total=False):
    question: str
    sql: str
    rows: list
    answer: str


def write_sql(state: State) -> State:
    with closing(sqlite3.connect("shop.db")) as shop:
        tables = "\n".join(sql for (sql,) in shop.execute("SELECT sql FROM sqlite_master"))
    rules = f"Reply with one SQLite query for a name and an amount, and nothing else.\n{tables}"
    messages = [{"role": "system", "content": rules}, {"role": "user", "content": state["question"]}]
    reply = client.chat.completions.create(model="gpt-5-mini", messages=messages)
    return {"sql": reply.choices[0].message.content}


def query(state: State) -> State:
    with closing(sqlite3.connect("shop.db")) as shop:
        return {"rows": shop.execute(state["sql"]).fetchall()}


def report(state: State) -> State:
    return {"answer": ", ".join(f"{name} spent {amount:.2f}" for name, amount in state["rows"])}


builder = StateGraph(State).add_sequence([write_sql, query, report]).add_edge(START, "write_sql")
analyst = builder.compile(name="analyst")

if __name__ == "__main__":
    with closing(sqlite3.connect("shop.db")) as shop:
        shop.executescript(SHOP + "UPDATE orders SET amount = 15 WHERE id = 3;" * ("--settle" in sys.argv))
    print(analyst.invoke({"question": "How much has each customer spent?"})["answer"])
