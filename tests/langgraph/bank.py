"""An application on real checkpointers and a real Store, built per request."""

import asyncio
import operator
import os
import sys
from contextlib import asynccontextmanager, contextmanager
from typing import Annotated, TypedDict

from langgraph.cache.sqlite import SqliteCache
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.store.base import GetOp, PutOp
from langgraph.store.postgres import AsyncPostgresStore, PostgresStore
from langgraph.types import CachePolicy

import flightreel

flightreel.init()

POSTGRES, SQLITE, CACHE = (os.environ[name] for name in ("BANK_POSTGRES", "BANK_SQLITE", "BANK_CACHE"))
AUDIT = {"configurable": {"thread_id": "audit"}}
TTL = {"default_ttl": 600, "refresh_on_read": True}


class State(TypedDict, total=False):
    x: int
    seen: list
    log: Annotated[list, operator.add]


def line(nodes, **options):
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node, cache_policy=CachePolicy() if name == "close" else None)
    for source, target in zip([START, *nodes], nodes, strict=False):
        builder.add_edge(source, target)
    return builder.compile(**options)


def note(state):
    return {"log": [state["x"]]}


def shown(rate, own, found, names, audit):
    return {
        "seen": [
            rate.value,
            own.value,
            sorted(item.value["x"] for item in found),
            sorted(map(list, names)),
            audit["log"],
        ]
    }


@contextmanager
def sync_bank():
    with (
        PostgresSaver.from_conn_string(POSTGRES) as saver,
        SqliteSaver.from_conn_string(SQLITE) as audit_saver,
        PostgresStore.from_conn_string(POSTGRES, ttl=TTL) as store,
    ):
        saver.setup()
        store.setup()
        audit = line({"note": note}, checkpointer=audit_saver, name="audit")

        def work(state):
            store.put(("sums",), "own", {"x": state["x"]})
            rate, _ = store.batch(
                [GetOp(("rates",), "eur"), PutOp(("sums", "more"), str(state["x"]), {"x": -1})]
            )
            store.delete(("sums",), "old")
            trail = audit.invoke({"x": state["x"]}, AUDIT)
            audit.update_state(AUDIT, {"log": ["updated"]})
            assert audit.get_state(AUDIT).values["log"] == [*trail["log"], "updated"]
            return shown(
                rate, store.get(("sums",), "own"), store.search(("sums",)), store.list_namespaces(), trail
            )

        yield line(
            {"work": work, "close": note},
            checkpointer=saver,
            store=store,
            cache=SqliteCache(path=CACHE),
            name="bank",
        )


@asynccontextmanager
async def async_bank():
    async with (
        AsyncPostgresSaver.from_conn_string(POSTGRES) as saver,
        AsyncSqliteSaver.from_conn_string(SQLITE) as audit_saver,
        AsyncPostgresStore.from_conn_string(POSTGRES, ttl=TTL) as store,
    ):
        await saver.setup()
        await store.setup()
        audit = line({"note": note}, checkpointer=audit_saver, name="audit")

        async def work(state):
            await store.aput(("sums",), "own", {"x": state["x"]})
            batch = [GetOp(("rates",), "eur"), PutOp(("sums", "more"), str(state["x"]), {"x": -1})]
            rate, _ = await store.abatch(batch)
            await asyncio.to_thread(store.delete, ("sums",), "old")
            trail = await audit.ainvoke({"x": state["x"]}, AUDIT)
            await audit.aupdate_state(AUDIT, {"log": ["updated"]})
            own, found = await store.aget(("sums",), "own"), await store.asearch(("sums",))
            return shown(rate, own, found, await store.alist_namespaces(), trail)

        yield line(
            {"work": work, "close": note},
            checkpointer=saver,
            store=store,
            cache=SqliteCache(path=CACHE),
            name="bank",
        )


async def two_turns(config):
    async with async_bank() as bank:
        for x in (1, 2):
            await bank.ainvoke({"x": x}, config)


if __name__ == "__main__":
    config = {"configurable": {"thread_id": sys.argv[2]}}
    with sync_bank() as bank:
        bank.store.put(("rates",), "eur", {"rate": "yesterday"})
        if sys.argv[1] == "sync":
            for x in (1, 2):
                bank.invoke({"x": x}, config)
        else:
            asyncio.run(two_turns(config))
        bank.store.put(("rates",), "eur", {"rate": "today"})
        bank.store.put(("sums",), "old", {"x": 99})
    assert flightreel.flush(120)
