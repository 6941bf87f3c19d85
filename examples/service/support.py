"""A support graph that is built per request. A runner imports this module, never the web service.

flightreel runner support:build_graph
"""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TypedDict

import psycopg
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime

import flightreel

DATABASE_URL = os.environ["DATABASE_URL"]
RETURN_WINDOW_DAYS = {"standard": 14, "premium": 60}


@dataclass
class Caller:
    customer: str
    access_token: str  # masked in the recording
    database: psycopg.AsyncConnection  # cannot be recorded


class Ticket(TypedDict, total=False):
    order_id: str
    days_since_delivery: int
    answer: str


@asynccontextmanager
async def replay_context(config, context) -> AsyncIterator[Caller]:
    """Supplies what a recording cannot hold. The customer is the recorded one."""
    async with await psycopg.AsyncConnection.connect(DATABASE_URL) as database:
        yield Caller(context.customer, os.environ.get("SUPPORT_TOKEN", ""), database)


flightreel.init(service="support", replay_context=replay_context)


async def look_up(ticket: Ticket, runtime: Runtime[Caller]) -> Ticket:
    found = await runtime.context.database.execute(
        "SELECT days_since_delivery FROM orders WHERE id = %s AND customer = %s",
        (ticket["order_id"], runtime.context.customer),
    )
    return {"days_since_delivery": (await found.fetchone())[0]}


def build_graph(config, checkpointer=None):
    """The service passes the request's config, and a runner passes the recorded one."""
    window = RETURN_WINDOW_DAYS[config["configurable"].get("plan", "standard")]

    def decide(ticket: Ticket) -> Ticket:
        return {"answer": "return accepted" if ticket["days_since_delivery"] <= window else "too late"}

    graph = (
        StateGraph(Ticket, context_schema=Caller).add_sequence([look_up, decide]).add_edge(START, "look_up")
    )
    return graph.compile(name="returns", checkpointer=checkpointer)
