"""The web service around the support graph, with a Postgres checkpointer.

DATABASE_URL=postgresql://localhost/shop uvicorn service:app
curl -X POST 'localhost:8000/returns/A-1042?customer=c-7&plan=premium' -H 'Authorization: Bearer t'
"""

from contextlib import asynccontextmanager
from typing import Annotated

import psycopg
from fastapi import FastAPI, Header
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from support import DATABASE_URL, Caller, build_graph

SAMPLE_ORDERS = """
CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, customer text, days_since_delivery int);
INSERT INTO orders VALUES ('A-1042', 'c-7', 30), ('A-1043', 'c-7', 90) ON CONFLICT DO NOTHING
"""


@asynccontextmanager
async def lifespan(app: FastAPI):
    async with await psycopg.AsyncConnection.connect(DATABASE_URL) as database:
        await database.execute(SAMPLE_ORDERS)
    async with AsyncPostgresSaver.from_conn_string(DATABASE_URL) as checkpointer:
        await checkpointer.setup()
        app.state.checkpointer = checkpointer
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/returns/{order_id}")
async def request_return(order_id: str, customer: str, plan: str, authorization: Annotated[str, Header()]):
    config = {"configurable": {"thread_id": f"{customer}/{order_id}", "plan": plan}}
    graph = build_graph(config, app.state.checkpointer)
    async with await psycopg.AsyncConnection.connect(DATABASE_URL) as database:
        caller = Caller(customer, authorization.removeprefix("Bearer "), database)
        return await graph.ainvoke({"order_id": order_id}, config, context=caller)
