"""What holds for every driver, shown on SQLite."""

import _sqlite3
import gc
import shutil
import sqlite3
from contextlib import closing

import duckdb
import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.sqlite import SqliteSaver

from flightreel.core import settings, spanformat
from flightreel.integrations.data import call
from flightreel.integrations.data.sql.parameters import given, shown
from flightreel.mcp_server import answers
from tests.calls.harness import Person, graph_of, record

NAMES = "SELECT name FROM items ORDER BY id"


@pytest.fixture
def shop(shop_of):
    return shop_of("sqlite")


@pytest.fixture
def asking(shop):
    """A node that makes a statement and reads its cursor."""

    def make(statement, parameters=(), read=lambda cursor: cursor.fetchall()):
        def work(_):
            with closing(sqlite3.connect(shop.place)) as connection, connection:
                return read(connection.execute(statement, parameters))

        return work

    return make


def test_only_the_rows_that_were_read_are_recorded_and_the_rest_are_live(asking, shop):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"
    assert record(asking(endless, read=next)).one("sql WITH").state.output["rows"] == [{"i": 1}]

    original = record(asking(NAMES, read=next))
    shop.ask("UPDATE items SET name = upper(name)")
    further = original.replay(code=asking(NAMES, read=lambda cursor: [next(cursor), *cursor.fetchall()]))

    assert original.replay(offline=True).got == ("tea",)
    assert further.got == [("tea",), ("JAM",), ("RYE",)] and further.caveats("live_read")
    assert original.replay(code=asking(NAMES), offline=True).outcome.status == "failed"


def test_a_cursor_that_is_kept_does_not_keep_its_step_open(shop):
    kept = sqlite3.connect(shop.place, check_same_thread=False).cursor()

    original = record(lambda _: kept.execute(NAMES).fetchone())

    assert original.one("sql SELECT").status == "ok" and kept.fetchall() == [("jam",), ("rye",)]
    assert original.one("sql SELECT").end_ns <= original.one("work").end_ns
    kept.connection.close()


def test_parameter_sets_are_drawn_by_the_driver_and_not_ahead_of_it(shop):
    def work(_):
        with closing(sqlite3.connect(shop.place)) as connection, pytest.raises(sqlite3.IntegrityError):
            connection.executemany(
                "INSERT INTO items (name) VALUES (?)", names := iter([["a"], ["tea"], ["b"]])
            )
        return list(names)

    original = record(work)

    assert original.got == [["b"]] and original.one("sql INSERT").state.input["parameters"] == [
        ["a"],
        ["tea"],
    ]


@pytest.mark.parametrize(
    ("sql", "given"),
    [
        ("SELECT name, password AS p FROM users", []),
        ('SELECT u."password" p, u.name FROM users u', []),
        ("SELECT name, coalesce(password, '') FROM users", []),
        ("SELECT owner, value FROM settings WHERE key = ?", ["smtp_password"]),
        ("SELECT owner, value FROM settings WHERE key = 'smtp_password'", []),
    ],
)
def test_a_secret_is_masked_under_another_columns_name(asking, shop, sql, given):
    shop.ask("CREATE TABLE users AS SELECT 'ada' AS name, 'plum' AS password")
    shop.ask("CREATE TABLE settings AS SELECT 'ada' AS owner, 'smtp_password' AS key, 'plum' AS value")

    read = record(asking(sql, given, lambda rows: len(list(rows))))

    assert "plum" not in repr(read.steps) and "ada" in read.one("sql SELECT").state.output["rows"][0].values()


def test_secrets_are_masked_by_their_column_in_rows_and_in_parameters(asking, shop):
    shop.ask("CREATE TABLE users (name, password)")
    insert = asking("INSERT INTO users (name, password) VALUES (?, ?)", ["ada", "plum"], lambda _: None)

    written = record(insert)
    read = record(
        asking("SELECT *, password FROM users WHERE password = ?", ["plum"], lambda rows: len(list(rows)))
    )

    assert "plum" not in repr(written.steps + read.steps) and shop.ask("SELECT * FROM users") == [
        ("ada", "plum")
    ]
    assert read.one("sql SELECT").state.output["rows"][0]["name"] == "ada"
    assert written.replay(offline=True).outcome.status == "ok"


@pytest.mark.parametrize("system", ["sqlite", "duckdb"])
@pytest.mark.parametrize(
    ("sql", "given"),
    [
        ("INSERT INTO users VALUES (?, ?)", ["ada", "pl'um"]),
        ("INSERT INTO main.\"Users\" VALUES (/* who? */ 'ada', ?)", ["pl'um"]),
        ("INSERT INTO users VALUES('ada', 'pl''um')", []),
        ("INSERT INTO users (password, name) VALUES ('pl''um', 'ada')", []),
    ],
)
def test_an_inserted_secret_is_masked_without_a_list_of_columns_and_in_the_text(shop_of, system, sql, given):
    def inserting(place):
        def work(_):
            with closing({"sqlite": sqlite3, "duckdb": duckdb}[system].connect(place)) as connection:
                connection.execute(sql, given)
                connection.commit()

        return work

    shop = shop_of(system)
    shop.ask("CREATE TABLE users (name text, password text)")
    new = record(lambda _: None).replay(code=inserting(shop.place), person=Person("answer"))
    original = record(inserting(shop.place))
    replayed = original.replay(code=inserting(shop.nowhere), offline=True)

    for run in (new, original, replayed):
        assert "'um" not in repr(run.steps) and "ada" in repr(run.one("sql INSERT").state.input)
    assert shop.ask("SELECT * FROM users") == [("ada", "pl'um")]
    assert replayed.comparison.verdict == "reproduced"


@pytest.mark.parametrize(
    ("sql", "parameters", "named"),
    [
        ("SELECT 1 FROM u WHERE password <> ? AND a IN (?)", [1, 2], [{"password": 1}, 2]),
        ("SELECT 1 FROM u WHERE password NOT LIKE ? OR a IS ?", [1, 2], [{"password": 1}, 2]),
        ("SELECT 1 FROM u WHERE api_key IN (?, ?) LIMIT ?", [1, 2, 3], [{"api_key": 1}, {"api_key": 2}, 3]),
        ("UPDATE u SET a = %s, password = crypt(%s) WHERE b = %s", [1, 2, 3], [1, {"password": 2}, 3]),
        (
            'INSERT INTO u ("api_key", a) VALUES ($2, f($1, 0)), ($3, $4)',
            [1, 2, 3, 4],
            [1, {"api_key": 2}, {"api_key": 3}, 4],
        ),
        ("SELECT '?' FROM u WHERE u.secret = :s LIMIT :n", {"s": 1, "n": 2}, {"s": {"secret": 1}, "n": 2}),
        (
            "INSERT INTO u (a, password) VALUES (%(a)s, %(p0)s)",
            {"a": 1, "p0": 2},
            {"a": 1, "p0": {"password": 2}},
        ),
        ("INSERT u (a, password) VALUE (%s, %s)", [1, 2], [1, {"password": 2}]),
        (
            "INSERT INTO u (a, password) SELECT f(?, 0), ? FROM v WHERE g(?)",
            [1, 2, 3],
            [1, {"password": 2}, 3],
        ),
        (
            "INSERT INTO u (value, password) VALUES (?, ?) ON CONFLICT (a) DO UPDATE SET value = ?",
            [1, 2, 3],
            [1, {"password": 2}, 3],
        ),
        ("ALTER USER ann PASSWORD %s VALID UNTIL %s", [1, 2], [{"password": 1}, 2]),
        ("CREATE USER %s IDENTIFIED BY %s", [1, 2], [1, {"password": 2}]),
        # Django's bulk_create on Postgres, and its bulk_update
        (
            'INSERT INTO "u" ("a", "password") SELECT * FROM UNNEST((%s)::varchar(9)[], (%s)::varchar[])',
            [[1], [2]],
            [[1], {"password": [2]}],
        ),
        (
            'UPDATE "u" SET "password" = CASE WHEN ("u"."id" = %s) THEN %s ELSE NULL END WHERE id IN (%s)',
            [1, 2, 3],
            [1, {"password": 2}, 3],
        ),
    ],
)
def test_a_parameter_is_named_after_a_secret_column(sql, parameters, named):
    assert shown(sql, parameters, many=False) == named and given(sql, named, many=False) == parameters


@pytest.mark.parametrize(("limit", "value", "kept"), [("MAX_ROWS", 2, 2), ("MAX_BYTES", 20, 1)])
def test_a_large_result_is_cut_says_so_and_is_not_served(asking, monkeypatch, limit, value, kept):
    monkeypatch.setattr(call, limit, value)

    original = record(asking(NAMES))
    output, replayed = original.one("sql SELECT").state.output, original.replay()

    assert len(original.got) == 3 and len(output["rows"]) == kept and "Cut after" in output["rows_missing"]
    assert replayed.got == original.got and replayed.caveats("live_read")


def test_one_setting_keeps_rows_out_of_a_run_and_of_its_replays(asking, monkeypatch, shop):
    with monkeypatch.context() as patch:
        patch.setattr(settings, "_current", settings.Settings(record_rows=False))
        read = record(asking(NAMES, read=lambda rows: len(rows.fetchall())))
        written = record(asking("DELETE FROM items WHERE id = 3", read=lambda cursor: cursor.rowcount))

    replayed = read.replay()

    assert "tea" not in repr(read.steps + replayed.steps)
    assert replayed.got == 2 and replayed.caveats("live_read") and written.replay(offline=True).got == 1


def test_a_checkpointers_statements_are_not_steps(asking, tmp_path):
    with SqliteSaver.from_conn_string(str(tmp_path / "checkpoints.db")) as saver:
        graph = graph_of(asking(NAMES)).builder.compile(checkpointer=saver)
        original = record(graph, config={"configurable": {"thread_id": "1"}})

    assert [step.state.input["statement"] for step in original.of_kind("data")] == [NAMES]


def test_a_run_from_before_sql_was_recorded_still_reproduces(asking, shop):
    def unseen(_):
        with closing(_sqlite3.connect(shop.place)) as connection:
            return connection.execute(NAMES).fetchall()

    original = record(unseen)
    del original.steps[0].attributes[spanformat.DATA]
    replayed = original.replay(code=asking(NAMES))

    assert replayed.comparison.verdict == "reproduced" and replayed.caveats("live_read")
    assert original.replay(code=asking("DELETE FROM items")).outcome.status == "paused"


def test_a_connection_that_failed_fails_again(shop):
    def opening(place):
        return lambda _: sqlite3.connect(place).close()

    original = record(opening(shop.nowhere), fails=sqlite3.OperationalError)

    assert "unable to open" in original.replay(code=opening(shop.place)).outcome.error


def test_a_commit_that_failed_fails_again(shop):
    shop.ask("CREATE TABLE lines (item REFERENCES items DEFERRABLE INITIALLY DEFERRED)")

    def work(_):
        with closing(sqlite3.connect(shop.place)) as connection, connection:
            connection.execute("PRAGMA foreign_keys = ON").execute("INSERT INTO lines VALUES (9)")

    original = record(work, fails=sqlite3.IntegrityError)

    assert "FOREIGN KEY" in original.replay(offline=True).outcome.error


def test_an_approved_tool_does_not_carry_along_a_served_write_of_its_transaction(shop):
    def moving(by):
        def work(_):
            @tool
            def raise_jam(by: int) -> None:
                """Makes jam dearer."""
                connection.execute("UPDATE items SET price = price + ? WHERE name = 'jam'", [by])

            with closing(sqlite3.connect(shop.place)) as connection, connection:
                connection.execute("UPDATE items SET price = price + 1 WHERE name = 'rye'")
                raise_jam.invoke({"by": by})

        return work

    replayed = record(moving(1)).replay(code=moving(2), allow=["raise_jam"])

    assert replayed.outcome.status == "paused" and shop.prices() == {"tea": 3.5, "jam": 5, "rye": 3}


def test_a_held_statement_can_be_edited_and_a_chosen_one_replaced(asking, shop):
    original = record(asking("UPDATE items SET price = ?", [1], lambda cursor: cursor.rowcount))
    edit = Person(lambda asked: ("continue", asked.value | {"parameters": [7]}))

    assert original.replay("sql UPDATE", person=edit).got == 3 and set(shop.prices().values()) == {7}
    assert original.replay("sql UPDATE", output=0).got == 0
    assert record(asking(NAMES)).replay("sql SELECT", output=[{"name": "fig"}]).got == [("fig",)]
    assert record(asking(NAMES)).replay("sql SELECT", scope="node").output["rows"][2] == {"name": "rye"}


def test_a_thousand_queries_are_one_line_and_a_failed_one_stands_out(shop):
    def work(_):
        with closing(sqlite3.connect(shop.place)) as connection:
            for number in range(1000):
                connection.execute("SELECT name FROM items WHERE id = ?", [number]).fetchall()
            connection.execute("SELECT nothing")

    original = record(work, fails=sqlite3.OperationalError)
    outline = answers.run_outline(original.recording(), 0).splitlines()
    shown = answers.step_text(original.step("sql SELECT", 2), "", 0).splitlines()

    assert "and 999 more data calls" in outline[-2] and "FAILED" in outline[-1]
    assert shown[1:] == ["SELECT name FROM items WHERE id = ?", "Parameters: [1]", "", "name", "tea", "1 row"]


def test_duckdb_still_finds_tables_among_its_callers_variables(shop_of):
    import numpy

    def work(_):
        numbers = {"n": numpy.arange(4)}  # noqa: F841
        with duckdb.connect(place) as connection:
            query = "SELECT sum(n) FROM numbers"
            return connection.execute(query).fetchall() + connection.sql(query).fetchall()

    place = shop_of("duckdb").place
    assert work(None) == record(work).got == [(6,), (6,)]


def test_a_skipped_script_creates_its_tables_with_the_first_approved_write(shop):
    def work(_):
        with closing(sqlite3.connect(shop.place)) as connection, connection:
            connection.executescript("PRAGMA foreign_keys = ON; PRAGMA cache_size = 9")
            connection.executescript(
                "BEGIN; CREATE TABLE IF NOT EXISTS notes (text DEFAULT ';'); COMMIT; -- done"
            )
            connection.execute("INSERT INTO notes DEFAULT VALUES")

    idle = record(lambda _: None)

    assert idle.replay(code=work).outcome.status == "paused" and not shop.ask("PRAGMA table_info(notes)")
    assert idle.replay(code=work, allow=["sql INSERT"]).outcome.status == "ok"
    assert shop.ask("SELECT * FROM notes") == [(";",)]


def test_a_duckdb_transaction_is_committed_whole_or_not_at_all(shop_of):
    def moving(by):
        def work(_):
            with duckdb.connect(shop.place) as connection:
                connection.begin().execute("UPDATE items SET price = price + 1 WHERE name = 'rye'")
                connection.execute("UPDATE items SET price = price + ? WHERE name = 'jam'", [by]).commit()

        return work

    shop = shop_of("duckdb")
    original = record(moving(1))

    original.replay(code=moving(2), person=Person("continue", "answer"))
    assert shop.prices() == {"tea": 3.5, "jam": 5, "rye": 3}
    original.replay(code=moving(2), person=Person("continue", "continue"))
    assert shop.prices() == {"tea": 3.5, "jam": 7, "rye": 4}


def test_a_live_read_finds_a_database_that_the_replay_has_copied(shop, tmp_path):
    def work(_):
        with closing(sqlite3.connect(shutil.copy(shop.place, tmp_path / "copy.db"))) as connection:
            return connection.execute(NAMES).fetchone()

    assert record(lambda _: None).replay(code=work).got == ("tea",)


@pytest.mark.parametrize("statement", ["SELECT * FROM notes", "INSERT INTO notes VALUES (1)"])
def test_a_dropped_connection_to_a_database_in_wal_mode_does_not_pause_the_replay(tmp_path, statement):
    path = tmp_path / "notes.db"
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("PRAGMA journal_mode=wal; CREATE TABLE notes (id)")

    def forgets_to_close(_):
        with sqlite3.connect(path) as connection:
            connection.execute(statement).fetchall()
        del connection
        gc.collect()

    outcome = record(lambda _: None).replay(code=forgets_to_close, person=Person("continue")).outcome

    assert outcome.status == "ok", outcome.error
