"""What a statement is taken for, against what real databases do with it."""

import os
import random
import sqlite3
from contextlib import closing, suppress

import duckdb
import psycopg
import pymysql
import pytest
from pymysql.constants import CLIENT

from flightreel.integrations.data.sql.statements import Access, classify

ROUNDS = int(os.environ.get("FLIGHTREEL_TEST_ROUNDS", "1"))


@pytest.mark.parametrize(
    ("sql", "system"),
    [
        ("SELECT 1; COMMIT; SELECT pay()", "postgresql"),
        ("SELECT pg_advisory_lock(1)", "postgresql"),
        ('SELECT "pg_terminate_backend"(1)', "postgresql"),
        ("ROLLBACK PREPARED 'a'", "postgresql"),
        ("/* /* */ SET */ DELETE FROM t", "postgresql"),
        ("SELECT 1 --\r; DROP TABLE t", "postgresql"),
        ("SELECT 1 AS a$b$; DROP TABLE t; SELECT 1 AS c$b$", "postgresql"),
        ("SELECT E'a''\\''; DROP TABLE t --'", "postgresql"),
        ("SELECT E'a'\n'\\''; DROP TABLE t --'", "postgresql"),
        ("SELECT set_config('a.b', 'c', false) INTO t", "postgresql"),
        ("--\nDELETE FROM t", "mysql"),
        ("SELECT 1 /*! ; DELETE FROM t */", "mysql"),
        ("/*!999999 SET */ DROP TABLE t", "mysql"),
        ("SELECT 'it\\'s' INTO OUTFILE 'x' -- '", "mysql"),
        ("SELECT 1e0INTO OUTFILE 'x'", "mysql"),
        ("SET @paid = pay()", "mysql"),
        ("SET LOCAL sql_mode = pay()", "mysql"),
        ("SET @id = NEXT VALUE FOR ids", "mysql"),
        ("SET GLOBAL max_connections = 1", "mysql"),
        ("SET @a = 1, @@global.max_connections = 1", "mysql"),
        ("PRAGMA optimize", "sqlite"),
        ("WITH a AS (SELECT 1 AS [it's]) DELETE FROM t WHERE name = 'x'", "sqlite"),
        ("WITH a AS (SELECT 1 AS for) UPDATE t SET n = 1", "sqlite"),
        ("EXPLAIN ANALYZE TRUNCATE t", "duckdb"),
        ("EXPLAIN (ANALYZE, FORMAT JSON) COPY t FROM 'rows.csv'", "duckdb"),
        ("FROM postgres_execute('shop', 'DELETE FROM t')", "duckdb"),
        ("CREATE TABLE IF NOT EXISTS t AS FROM 'rows.csv'", "duckdb"),
        ("SET NOCOUNT ON INSERT t VALUES ('a')", "mssql"),
        ("BEGIN TRAN DELETE FROM t COMMIT", "mssql"),
        ("SELECT 1 EXEC pay", "mssql"),
    ],
)
def test_what_may_write_is_not_taken_for_harmless(sql, system):
    assert classify(sql, system).access is Access.WRITE


@pytest.mark.parametrize(
    ("sql", "system"),
    [
        ("SELECT version(), pay()", "postgresql"),
        ("SELECT typname, pay() FROM pg_type t", "postgresql"),
        (
            "SELECT a[1], b /* /* ' */ delete */ FROM t WHERE c LIKE $1 ESCAPE '\\' AND d = 'update'",
            "postgresql",
        ),
        ("EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT * FROM analytics FOR NO KEY UPDATE", "postgresql"),
        ("SHOW CREATE TABLE t", "mysql"),
        ("EXPLAIN orders", "mysql"),
        ("--\nSELECT /*+ MAX_EXECUTION_TIME(9) */ 5--3, `update` FROM t # delete", "mysql"),
        ('PRAGMA main.table_xinfo("t")', "sqlite"),
        ("EXPLAIN QUERY PLAN SELECT [update] FROM t WHERE a = :delete", "sqlite"),
        ("\ufeffSELECT größe FROM t", "sqlite"),
    ],
)
def test_a_read_is_not_taken_for_more(sql, system):
    assert classify(sql, system).access is Access.READ


def test_a_named_parameter_does_not_make_a_setting_a_query():
    assert classify("SELECT set_config('app.user', %(user)s, true)", "postgresql").access is Access.SETTING
    assert classify("SET LOCAL app.user = %(update)s", "postgresql").access is Access.TRANSACTION


TRICKS = [*"'\"`[]\\#;()$\n\r €\ufeff", "''", "\\'", "--", "-- ", "/*", "*/", "$a$", "e'", "SET ", "SHOW "]
ITEMS = ["'{}'", "E'{}'", "E'a'\n'{}'", '"{}"', "$a${}$a$", "$${}$$", "1", "1e0", "$a({})", "'a' e", "n"]
ALIASES = ["", 'AS "{}"', "AS `{}`", "AS [{}]", "AS a$a$", "AS €$a$", "AS for", "'{}'", "e'{}'"]
GAPS = [
    "/*{}*/",
    "/* /*{}*/ {}*/",
    "--{}\n",
    "-- {}\r",
    "#{}\n",
    "/*!{}*/",
    "/*!999999 {}*/",
    "\xa0",
    "\ufeff",
]
WRITES = ["DELETE FROM t", "UPDATE t SET n = 2", "INSERT INTO t VALUES (3)", "DROP TABLE t", "TRUNCATE t"]
SHAPES = [
    "_ WRITE _",
    "_ READ _ ; _ WRITE _ ; READ _",
    "_ WITH a AS ( READ _ ) _ WRITE _",
    "_ WITH a AS ( READ ) , b AS ( _ WRITE RETURNING ITEM ) READ",
    "_ EXPLAIN _ ANALYZE _ WRITE _",
    "_ SET _ ITEM ; WRITE _",
    "_ READ _",
]


def statement(chance):
    def filled(forms):
        tricks = ("".join(chance.choices(TRICKS, k=chance.randrange(3))) for _ in range(2))
        return chance.choice(forms).format(*tricks)

    parts = {
        "_": lambda: filled(GAPS) if chance.random() < 0.3 else "",
        "ITEM": lambda: filled(ITEMS),
        "READ": lambda: f"SELECT {filled(ITEMS)} {filled(ALIASES)}",
        "WRITE": lambda: chance.choice(WRITES),
    }
    return " ".join(parts[word]() if word in parts else word for word in chance.choice(SHAPES).split()).strip(
        " "
    )


@pytest.fixture
def database(request, system):
    """Runs a script, and a query."""
    if system == "postgresql":
        url = request.getfixturevalue("postgres").new_database()
        connection = psycopg.connect(url, autocommit=True, prepare_threshold=None)
    elif system == "mysql":
        options = {"port": request.getfixturevalue("mariadb").port, "client_flag": CLIENT.MULTI_STATEMENTS}
        connection = pymysql.connect(
            host="127.0.0.1", user="root", database="shop", autocommit=True, **options
        )
    else:
        connection = duckdb.connect() if system == "duckdb" else sqlite3.connect("", isolation_level=None)
    cursor = connection.cursor()

    def run(script):
        cursor.executescript(script) if system == "sqlite" else cursor.execute(script)
        while system == "mysql" and cursor.nextset():
            pass

    def rows():
        cursor.execute("SELECT n FROM t")
        return list(cursor.fetchall())

    with closing(connection):
        yield run, rows


@pytest.mark.parametrize(
    "system", ["sqlite", "duckdb", "postgresql", pytest.param("mysql", marks=pytest.mark.slow)]
)
def test_no_statement_that_changes_a_real_database_is_taken_for_less_than_a_write(system, database):
    run, rows = database

    def changes(sql):
        with suppress(Exception):
            run(sql)
        with suppress(Exception):
            if rows() == [(1,)]:
                return False
        run("DROP TABLE IF EXISTS t; CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
        return True

    changes("SELECT 1")
    chance = random.Random(system)
    statements = [statement(chance) for _ in range(4000 * ROUNDS)]
    passing = [sql for sql in statements if classify(sql, system).access is not Access.WRITE]

    assert list(filter(changes, passing)) == []
    assert len(passing) > 200 and any(map(changes, statements))
