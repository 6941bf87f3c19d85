"""What applications do as they are imported, in real processes."""

import sqlite3
from contextlib import closing

import pytest

from tests.stores.apps import App
from tests.support.processes import Runner

pytestmark = pytest.mark.slow

BY_NAME = """
from sqlite3 import connect
from duckdb import connect as open_lake
import flightreel

flightreel.init()

@flightreel.graph
def count():
    both = connect("a.db"), open_lake("b.db")
    return [opened.execute("SELECT count(*) FROM t").fetchone()[0] for opened in both]

def add():
    for opened in connect("a.db"), open_lake("b.db"):
        opened.execute("CREATE TABLE IF NOT EXISTS t (n int)").execute("INSERT INTO t VALUES (1)")
        opened.commit()

if __name__ == "__main__":
    add(), count(), add()
    flightreel.flush(60)
"""


def test_a_connect_that_was_imported_by_name_before_init_is_recorded(server, tmp_path):
    app = App(server, tmp_path, BY_NAME)

    replayed = app.replay(app.record(), "count")

    assert (replayed["verdict"], replayed["output"], replayed["caveats"]) == ("reproduced", [1, 1], [])


REFLECTING = """
import subprocess, flightreel, sqlalchemy

flightreel.init()
subprocess.run(["git", "rev-parse", "HEAD"], capture_output=True)
engine = sqlalchemy.create_engine("sqlite:///shop.db")
tables = sqlalchemy.inspect(engine).get_table_names()
assert tables

@flightreel.graph
def describe():
    with engine.connect() as connection:
        return [tables, connection.exec_driver_sql("SELECT count(*) FROM items").scalar()]

if __name__ == "__main__":
    describe()
    flightreel.flush(60)
"""


@pytest.mark.parametrize("since", ["migrated", "gone"])
def test_a_runner_imports_with_the_recorded_tables(server, tmp_path, since):
    def create(table):
        with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
            connection.execute(f"CREATE TABLE {table} (id)")

    create("items")
    app = App(server, tmp_path, REFLECTING)
    run = app.record()
    create("returns") if since == "migrated" else (tmp_path / "shop.db").unlink()

    with Runner(server, "app.py", env=app.env, cwd=tmp_path):
        replayed = app.replay(run, "describe", app=())

    assert (replayed["verdict"], replayed["output"]) == ("reproduced", [["items"], 0])


def test_a_run_that_makes_no_statement_carries_the_tables_too(server, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("CREATE TABLE items (id)")
    query = 'connection.exec_driver_sql("SELECT count(*) FROM items").scalar()'
    app = App(server, tmp_path, REFLECTING.replace(query, "None"))
    run = app.record()
    (tmp_path / "shop.db").unlink()

    replayed = app.replay(run, "describe")
    app.export(replayed)

    assert (replayed["verdict"], replayed["output"]) == ("reproduced", [["items"], None])
    assert "1 passed" in app.python("-m", "pytest", "-q", "tests").stdout


def test_any_other_git_command_is_held_at_import(server, tmp_path):
    app = App(server, tmp_path, REFLECTING.replace('"rev-parse", "HEAD"', '"init"'))

    done = app.python("-m", "flightreel", "runner", "app.py", check=False)

    assert "subprocess git was held" in done.stderr and not (tmp_path / ".git").exists()


DESCRIBING = """
import flightreel
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_qdrant import QdrantVectorStore
from qdrant_client import QdrantClient, models

flightreel.init()
client = QdrantClient(path="store")
if __name__ == "__main__":
    client.create_collection("pages", models.VectorParams(size=4, distance="Cosine"))
pages = QdrantVectorStore(client, "pages", DeterministicFakeEmbedding(size=4))

@flightreel.graph
def look_up():
    return [page.page_content for page in pages.similarity_search("leave")]

if __name__ == "__main__":
    pages.add_texts(["25 days"])
    look_up()
    flightreel.flush(60)
"""


def test_a_runner_starts_without_the_collection_that_its_import_describes(server, tmp_path):
    app = App(server, tmp_path, DESCRIBING)
    run = app.record()
    (tmp_path / "store").rename(tmp_path / "away")

    with Runner(server, "app.py", env=app.env, cwd=tmp_path):
        replayed = app.replay(run, "look_up", app=())

    assert (replayed["verdict"], replayed["output"]) == ("reproduced", ["25 days"])


TRACED = """
import flightreel
from langsmith.env import get_langchain_env_var_metadata

flightreel.init()

@flightreel.graph
def trace():
    get_langchain_env_var_metadata()

if __name__ == "__main__":
    trace()
    flightreel.flush(60)
"""


def test_langsmith_asking_git_for_a_revision_is_no_question(server, tmp_path):
    app = App(server, tmp_path, TRACED)

    replayed = app.replay(app.record(), "trace")

    assert (replayed["verdict"], replayed["caveats"]) == ("reproduced", [])


OPENED_AT_IMPORT = """
import sqlite3
import flightreel

notes = sqlite3.connect("notes.db")
flightreel.init()

@flightreel.graph
def count(above):
    return notes.execute("SELECT count(*) FROM t WHERE n > ?", [above]).fetchone()[0]

if __name__ == "__main__":
    notes.executescript("CREATE TABLE IF NOT EXISTS t (n int)")
    count(0)
    flightreel.flush(60)
"""


def test_doctor_says_that_a_connection_is_older_than_init(server, tmp_path):
    app = App(server, tmp_path, OPENED_AT_IMPORT)

    before = app.python("-m", "flightreel", "doctor", app.record(), check=False)
    assert before.returncode == 1 and "Call init() first" in before.stdout, before.stdout

    app.edit("notes = ", "flightreel.init()\nnotes = ")
    app.python("-m", "flightreel", "doctor", app.record())


LEFT_OPEN = """
import flightreel
flightreel.init()

from db import count
from langgraph.graph import START, StateGraph

graph = StateGraph(dict).add_node(count).add_edge(START, "count").compile()

if __name__ == "__main__":
    graph.invoke({"above": 0})
    flightreel.flush(60)
"""
DB = """
import sqlite3

notes = sqlite3.connect("notes.db", check_same_thread=False)
notes.execute("CREATE TABLE IF NOT EXISTS t (n int)")

def count(state):
    return {"n": notes.execute("SELECT count(*) FROM t WHERE n > ?", [state["above"]]).fetchone()[0]}
"""


def test_a_connection_that_a_replay_leaves_open_ends_quietly(server, tmp_path):
    app = App(server, tmp_path, LEFT_OPEN, PYTHONPATH="")  # the suite's own skips the last collection
    (tmp_path / "db.py").write_text(DB)

    done = app.python("-m", "flightreel", "replay", app.record(), "--from", "count", "--set", "above=1")

    assert "sql SELECT" in done.stdout and "Traceback" not in done.stderr, done.stdout + done.stderr
