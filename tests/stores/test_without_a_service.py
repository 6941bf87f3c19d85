"""Clients that are set up at import, in a replay's own process, where the kernel fences them."""

import socket
from concurrent.futures import ThreadPoolExecutor

import grpc
import pymongo
import pytest
import redis

from tests.stores.apps import App
from tests.support.environments import python_with
from tests.support.processes import ROOT, Process, Runner
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow

SHOP = """
import asyncio, os, flightreel, pymongo, redis

flightreel.init()
cache = redis.Redis("127.0.0.1", int(os.environ["REDIS"]), retry=None)
assert cache.ping()
where = {"host": "127.0.0.1", "port": int(os.environ["MONGO"]), "directConnection": True, "timeoutMS": 3000}
orders = pymongo.MongoClient(**where).shop2.orders
orders.database.client.admin.command("ping")
orders.create_index("item")

async def counted():
    async with pymongo.AsyncMongoClient(**where) as client:
        return await client.shop2.orders.count_documents({"item": "tea"})

@flightreel.graph
def sell(item: str):
    orders.insert_one({"item": item})
    return [cache.incr("sold"), len(list(orders.find({"item": "tea"}))), asyncio.run(counted())]

if __name__ == "__main__":
    sell("tea")
    flightreel.flush(60)
"""


def test_redis_and_mongodb_are_needed_only_for_a_live_call(
    server, tmp_path, redis_server, mongo_server, dead_port
):
    with redis.Redis("127.0.0.1", redis_server.port) as cache:
        cache.flushall()
    app = App(server, tmp_path, SHOP, REDIS=str(redis_server.port), MONGO=str(mongo_server.port))
    down = {"REDIS": str(dead_port), "MONGO": str(dead_port)}
    run = app.record()
    app.record()

    replayed = app.replay(run, "sell", **down)
    assert (replayed["verdict"], replayed["output"]) == ("reproduced", [1, 1, 1])
    app.export(replayed)
    assert "1 passed" in app.python("-m", "pytest", "-q", "tests", **down).stdout
    with Runner(server, "app.py", env=app.env | down, cwd=tmp_path):
        assert app.replay(run, "sell", app=())["verdict"] == "reproduced"

    app.edit('{"item": "tea"}', "{}")
    assert app.replay(run, "sell")["output"] == [1, 2, 2]
    assert app.replay(run, "sell", "--set", 'item="jam"')["status"] == "paused"
    assert app.replay(run, "sell", "--set", 'item="jam"', "--allow", "mongo insert_one")["output"] == [
        1,
        3,
        3,
    ]
    with pymongo.MongoClient("127.0.0.1", mongo_server.port, directConnection=True) as client:
        assert client.shop2.orders.count_documents({}) == 3


FIELDS = """
import os, grpc, flightreel

flightreel.init()
channel = grpc.insecure_channel(os.environ["FIELDS"])
grpc.channel_ready_future(channel).result(30)

@flightreel.graph
def ask(text: str):
    one = channel.unary_unary("/Words/Get")(text.encode(), timeout=30)
    return b"".join([one, *channel.unary_stream("/Words/List")(text.encode(), timeout=30)]).decode()

if __name__ == "__main__":
    ask("a")
    flightreel.flush(60)
"""


def test_grpc_passes_the_fence_only_for_a_live_call(server, tmp_path, dead_port):
    handlers = {
        "Get": grpc.unary_unary_rpc_method_handler(lambda word, _: word.upper()),
        "List": grpc.unary_stream_rpc_method_handler(lambda word, _: iter([word] * 3)),
    }
    words = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("Words", handlers)])
    app = App(server, tmp_path, FIELDS, FIELDS=f"127.0.0.1:{words.add_insecure_port('127.0.0.1:0')}")
    words.start()
    try:
        run = app.record()
        assert app.replay(run, "ask", FIELDS=f"127.0.0.1:{dead_port}")["verdict"] == "reproduced"
        assert app.replay(run, "ask", "--set", 'text="b"')["output"] == "Bbbb"
    finally:
        words.stop(None).wait()


HANDBOOK = """
import asyncio, os, sys, chromadb, flightreel
from langchain_chroma import Chroma
from langchain_core.embeddings import DeterministicFakeEmbedding

flightreel.init()
quiet = chromadb.Settings(anonymized_telemetry=False)
remote = {"host": "127.0.0.1", "port": int(os.environ.get("CHROMA", 0)), "settings": quiet}
client = chromadb.HttpClient(**remote) if remote["port"] else chromadb.PersistentClient("db", quiet)
pages = client.get_or_create_collection("pages", embedding_function=None)
notes = Chroma("notes", DeterministicFakeEmbedding(size=4), client=client)

async def peek():
    if remote["port"]:
        other = await chromadb.AsyncHttpClient(**remote)
        found = await other.get_collection("pages", embedding_function=None)
        return await found.get(limit=1)

@flightreel.graph
def look_up(note: str):
    notes.add_texts([note], ids=[note])
    seen = [pages.query([[1.0, 0.0]], n_results=1, include=["documents", "distances", "embeddings"])]
    seen += [notes.similarity_search_with_score(note), asyncio.run(peek()), client.list_collections()]
    try:
        pages.query([[1.0]])
    except chromadb.errors.ChromaError as error:
        seen.append(error)
    return {"seen": repr(seen), "pages": seen[0]["documents"][0], "notes": len(seen[1])}

if __name__ == "__main__":
    pages.add(["pay"], [[0.0, 1.0]], documents=["Paid monthly"])
    look_up("first")
    flightreel.flush(60)
    pages.add(["leave"], [[1.0, 0.0]], documents=["25 days"])
"""


@pytest.mark.parametrize("kind", ["embedded", "remote"])
def test_chroma_is_served_after_an_ingest_and_without_its_store(server, tmp_path, dead_port, kind, request):
    python = python_with("chroma", ROOT / "tests/stores/chroma-requirements.txt")
    port = free_port() if kind == "remote" else 0
    quiet = {"ANONYMIZED_TELEMETRY": "false"}
    if port:
        command = python.with_name("chroma"), "run", "--host", "127.0.0.1", "--port", port, "--path", "served"
        chroma = Process(*command, env=quiet, cwd=tmp_path, executable=python)
        request.addfinalizer(chroma.kill)
        chroma.wait_for(lambda: _listens(port))
    app = App(server, tmp_path, HANDBOOK, python, CHROMA=str(port), **quiet)
    run = app.record()

    folder = tmp_path / "db"
    if not port:
        folder.rename(tmp_path / "away")
    replayed = app.replay(run, "look_up", CHROMA=str(port and dead_port))
    assert replayed["verdict"] == "reproduced" and replayed["output"]["pages"] == ["Paid monthly"]
    assert not folder.exists()
    if not port:
        (tmp_path / "away").rename(folder)

    app.edit("n_results=1", "n_results=2")
    assert app.replay(run, "look_up")["output"]["pages"] == ["25 days", "Paid monthly"]
    assert app.replay(run, "look_up", "--set", 'note="second"')["status"] == "paused"
    assert (
        app.replay(run, "look_up", "--set", 'note="third"', "--allow", "vectorstore")["output"]["notes"] == 2
    )


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
