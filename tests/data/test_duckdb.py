"""DuckDB writes in many ways besides `execute`, and has no server that could refuse one."""

import os

import duckdb
import pandas
import pytest

from tests.calls.harness import Person, record

DELETE = "DELETE FROM notes"
ONE = "SELECT 'b' AS text"
FRAME = pandas.DataFrame({"text": ["b"]}, dtype=object)


def as_default(connection):
    before = duckdb.default_connection()
    duckdb.set_default_connection(connection)
    try:
        duckdb.execute(DELETE)
    finally:
        duckdb.set_default_connection(before)


WRITES = {
    "sql": lambda own: own.sql(DELETE),
    "sql returning": lambda own: own.sql(f"{DELETE} RETURNING text").fetchall(),
    "explain": lambda own: own.execute("EXPLAIN ANALYZE TRUNCATE notes").fetchall(),
    "parsed": lambda own: own.execute(own.extract_statements(DELETE)[0]),
    "cursor": lambda own: own.cursor().execute(DELETE),
    "append": lambda own: own.append("notes", FRAME),
    "insert": lambda own: own.table("notes").insert(["b"]),
    "insert_into": lambda own: own.from_df(FRAME).insert_into("notes"),
    "update": lambda own: own.table("notes").update({"text": duckdb.ConstantExpression("b")}),
    "create": lambda own: own.sql(ONE).create("more"),
    "to_table": lambda own: own.sql(ONE).to_table("more"),
    "create_view": lambda own: own.sql(ONE).create_view("more"),
    "to_view": lambda own: own.sql(ONE).to_view("more"),
    "query of a relation": lambda own: own.sql(ONE).query("one", "INSERT INTO notes FROM one"),
    "the module's execute": lambda own: duckdb.execute(DELETE, connection=own),
    "the module's executemany": lambda own: duckdb.executemany(
        "INSERT INTO notes VALUES (?)", [["b"]], connection=own
    ),
    "the module's sql": lambda own: duckdb.sql(DELETE, connection=own),
    "the module's query": lambda own: duckdb.query(DELETE, connection=own),
    "the module's append": lambda own: duckdb.append("notes", FRAME, connection=own),
    "the module's query_df": lambda own: duckdb.query_df(
        FRAME, "one", "INSERT INTO notes FROM one", connection=own
    ),
    "the module's cursor": lambda own: duckdb.cursor(connection=own).execute(DELETE),
    "the default connection": as_default,
}


@pytest.fixture
def place(tmp_path):
    with duckdb.connect(tmp_path / "notes.db") as connection:
        connection.execute("CREATE TABLE notes AS SELECT 'a' AS text")
    return str(tmp_path / "notes.db")


def is_untouched(place):
    with duckdb.connect(place) as connection:
        tables = connection.execute("SHOW TABLES").fetchall()
        return tables == [("notes",)] and connection.execute("FROM notes").fetchall() == [("a",)]


@pytest.mark.parametrize("way", WRITES)
def test_a_write_is_held_and_happens_when_it_is_approved(way, place):
    def work(_):
        with duckdb.connect(place) as connection:
            WRITES[way](connection)

    idle = record(lambda _: None)
    held = idle.replay(code=work).outcome

    assert held.status == "paused" and is_untouched(place), held.error
    approved = idle.replay(code=work, person=Person("continue")).outcome
    assert approved.status == "ok" and not is_untouched(place), approved.error


def test_the_modules_functions_are_recorded_and_still_find_their_callers_variables(place):
    def work(_):
        local = FRAME  # noqa: F841
        with duckdb.connect(place) as connection:
            duckdb.execute("FROM notes UNION ALL FROM local", connection=connection)
            return [
                duckdb.fetchall(connection=connection),
                duckdb.sql("FROM local", connection=connection).fetchall(),
                duckdb.sql("FROM local").fetchall(),
                duckdb.execute("FROM local").fetchall(),
                duckdb.sql("SELECT 1").query("one", "FROM local").fetchall(),
            ]

    original = record(work)
    with duckdb.connect(place) as connection:
        connection.execute(DELETE)

    assert work(None) == [[("b",)]] * 5
    assert original.got == original.replay().got == [[("a",), ("b",)], *[[("b",)]] * 4]


@pytest.mark.parametrize("registers", [False, True], ids=["variable", "registered"])
def test_a_statement_is_served_only_while_the_frame_that_it_names_is_unchanged(place, registers):
    def node(statement, text):
        def work(_):
            frame = pandas.DataFrame({"text": [text]}, dtype=object)
            with duckdb.connect(place) as connection:
                if registers:
                    connection.register("Added", frame)
                return connection.execute(statement.format("added" if registers else "frame")).fetchall()

        return work

    read, write = "SELECT text FROM {}", "INSERT INTO notes FROM {}"
    for statement in (read, write):
        assert record(node(statement, "b")).replay(offline=True).comparison.verdict == "reproduced"
    assert record(node(read, "b")).replay(code=node(read, "c")).got == [("c",)]
    assert record(node(write, "b")).replay(code=node(write, "c")).outcome.status == "paused"


def test_a_table_comes_before_a_variable_of_its_name(place):
    def node(notes):
        def work(_):
            with duckdb.connect(place) as connection:
                return connection.execute("FROM notes").fetchall() if len(notes) else None

        return work

    original = record(node(FRAME))
    os.remove(place)

    assert original.replay(code=node(pandas.concat([FRAME] * 2)), offline=True).got == [("a",)]


def test_an_approved_write_lasts_although_its_connection_is_only_dropped(place):
    def work(_):
        duckdb.connect(place).execute(DELETE)

    approved = record(lambda _: None).replay(code=work, person=Person("continue")).outcome

    assert approved.status == "ok" and not is_untouched(place), approved.error
