import _sqlite3
import asyncio
import http.client
import os
import smtplib
import socketserver
import sqlite3
import subprocess
import threading
from contextlib import closing
from email.message import EmailMessage

import asyncpg
import psycopg
import pytest
import sqlalchemy
from langchain_core.tools import tool
from sqlalchemy.ext.asyncio import create_async_engine

from flightreel.core.errors import Unanswered
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.statements import Access, classify
from tests.calls.harness import Person, record


def by_sqlite(place, statement):
    with closing(sqlite3.connect(place, isolation_level=None)) as connection:
        return connection.execute(statement).fetchone()[0]


def by_psycopg(place, statement):
    with psycopg.connect(place) as connection:
        return connection.execute(statement).fetchone()[0]


async def by_async_psycopg(place, statement):
    async with await psycopg.AsyncConnection.connect(place) as connection:
        return (await (await connection.execute(statement)).fetchone())[0]


async def by_asyncpg(place, statement):
    async with asyncpg.create_pool(place, min_size=1, max_size=1) as pool:
        return await pool.fetchval(statement)


def through(engine, statement):
    with engine.begin() as connection:
        return connection.execute(sqlalchemy.text(statement)).scalar()


def by_sqlalchemy(place, statement):
    url = place.replace("postgresql", "postgresql+psycopg")
    return through(sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool), statement)


def by_sqlalchemy_on_sqlite(place, statement):
    return through(sqlalchemy.create_engine(f"sqlite:///{place}"), statement)


def by_sqlalchemy_on_an_unguarded_sqlite_driver(place, statement):
    engine = sqlalchemy.create_engine("sqlite://", creator=lambda: _sqlite3.Connection(place))
    engine.dialect.driver = "another"
    return through(engine, statement)


async def by_async_sqlalchemy(place, statement):
    engine = create_async_engine(
        place.replace("postgresql", "postgresql+asyncpg"), poolclass=sqlalchemy.NullPool
    )
    async with engine.begin() as connection:
        return (await connection.execute(sqlalchemy.text(statement))).scalar()


DRIVERS = [function for name, function in list(globals().items()) if name.startswith("by_")]
INSERT = "INSERT INTO ledger VALUES (80) RETURNING amount"
COUNT = "SELECT count(*) FROM ledger"


@pytest.fixture(scope="module")
def database(postgres):
    return postgres.new_database()


@pytest.fixture
def ledger(database):
    with psycopg.connect(database) as connection:
        connection.execute("DROP TABLE IF EXISTS ledger; CREATE TABLE ledger (amount int)")
    return database


@pytest.fixture(params=DRIVERS)
def query(request, tmp_path):
    driver = request.param
    if "sqlite" in driver.__name__:
        place = str(tmp_path / "ledger.db")
        sqlite3.connect(place).execute("CREATE TABLE ledger (amount int)").connection.close()
    else:
        place = request.getfixturevalue("ledger")
    if asyncio.iscoroutinefunction(driver):
        return lambda statement: asyncio.run(driver(place, statement))
    return lambda statement: driver(place, statement)


@pytest.fixture(scope="module")
def idle():
    """A recording to replay today's code in."""
    return record(lambda _: None)


def test_sql_reads_are_live_and_labelled(idle, query):
    result = idle.replay(code=lambda _: query(COUNT))

    assert result.got == 0
    assert [(caveat.kind, caveat.detail.partition(":")[0]) for caveat in result.outcome.caveats] == [
        ("live_read", COUNT)
    ]
    assert idle.replay(code=lambda _: query(COUNT), offline=True).outcome.status == "failed"


def test_sql_writes_run_only_when_a_person_says_so(idle, query, request):
    # The kernel stops the commit of a driver that nothing knows, until its file is named.
    file = ["file */ledger.db*"] if "unguarded" in request.node.name else []

    def work(_):
        try:
            return query(INSERT)
        except Exception as error:
            return str(error)

    unanswered = idle.replay(code=work).outcome
    assert unanswered.status == "paused" and "--allow 'sql INSERT'" in unanswered.advice
    assert idle.replay(code=work, person=Person(("answer", [{"amount": "it's 7%"}]))).got == "it's 7%"
    assert "was rejected" in idle.replay(code=work, person=Person("reject")).got
    assert query(COUNT) == 0

    edit = Person(lambda asked: ("continue", asked.value | {"statement": INSERT.replace("80", "70")}))
    assert idle.replay(code=work, person=edit, allow=file).got == 70
    assert idle.replay(code=work, allow=["sql INSERT", *file]).got == 80 and query(COUNT) == 2


def test_bulk_writes_are_held(idle, ledger):
    def many(_):
        with psycopg.connect(ledger) as connection:
            connection.cursor().executemany("INSERT INTO ledger VALUES (%s)", ([n] for n in range(2)))

    def copy(_):
        with (
            psycopg.connect(ledger) as connection,
            connection.cursor().copy("COPY ledger FROM STDIN") as rows,
        ):
            rows.write_row([1])

    async def async_many(_):
        connection = await asyncpg.connect(ledger)
        try:
            await connection.executemany("INSERT INTO ledger VALUES ($1)", [[1], [2]])
            await connection.copy_records_to_table("ledger", records=[[3]])
        finally:
            await connection.close()

    writers = (many, copy, lambda _: asyncio.run(async_many(_)))
    assert {idle.replay(code=work).outcome.status for work in writers} == {"paused"}
    assert by_psycopg(ledger, COUNT) == 0
    assert {idle.replay(code=work, allow=["sql"]).outcome.status for work in writers} == {"ok"}
    assert by_psycopg(ledger, COUNT) == 6


def test_the_guard_stands_aside_for_a_call_that_was_allowed(idle, ledger):
    @tool
    def pay(note: str) -> int:
        """Pays."""
        subprocess.run(["true"], check=True)
        return by_psycopg(ledger, INSERT)

    assert idle.replay(code=lambda _: pay.invoke(""), allow=["pay"]).got == 80


def test_the_guard_is_on_while_the_application_is_imported(tmp_path, web, monkeypatch):
    connection = sqlite3.connect(tmp_path / "app.db")
    monkeypatch.setattr(this_process, "standby", ["subprocess true"])

    connection.execute("CREATE TABLE IF NOT EXISTS ledger (amount int)")
    sqlite3.connect(":memory:").execute("CREATE TABLE scratch (n int)")
    subprocess.run(["true"], check=True)
    with pytest.raises(Unanswered, match="sql CREATE"):
        connection.execute("CREATE TABLE ledger (amount int)")
    with pytest.raises(Unanswered, match="subprocess touch"):
        subprocess.run(["touch", tmp_path / "touched"])

    assert connection.execute("SELECT name FROM sqlite_master").fetchall() == []
    assert not (tmp_path / "touched").exists()


async def touch_with_asyncio(path):
    process = await asyncio.create_subprocess_exec("touch", path, stdout=subprocess.PIPE)
    return (await process.communicate())[0].decode()


@pytest.mark.parametrize(
    ("touch", "answered"),
    [
        (lambda path: subprocess.check_output(["touch", path], text=True), "made up"),
        (lambda path: subprocess.getoutput(f"touch '{path}'"), "made up"),
        (lambda path: asyncio.run(touch_with_asyncio(path)), "made up"),
        (lambda path: os.system(f"touch '{path}'"), 0),
    ],
)
def test_subprocesses_are_held(idle, tmp_path, touch, answered):
    path, person = tmp_path / "touched", Person("continue")

    assert idle.replay(code=lambda _: touch(path)).outcome.status == "paused"
    assert idle.replay(code=lambda _: touch(path), stubs={"subprocess": "made up"}).got == answered
    assert not path.exists()
    assert idle.replay(code=lambda _: touch(path), person=person).outcome.status == "ok" and path.exists()
    assert person.questions[0].name == "subprocess touch"


class Postbox(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            verb = line[:4].upper()
            if verb == b"DATA":
                self.wfile.write(b"354 go on\r\n")
                self.server.letters.append(b"".join(iter(self.rfile.readline, b".\r\n")))
            self.wfile.write(b"221 bye\r\n" if verb == b"QUIT" else b"250 ok\r\n")


def test_mail_is_held(idle):
    def work(_):
        message = EmailMessage()
        message["From"], message["To"], message["Subject"] = (
            "shop@example.com",
            "buyer@example.com",
            "Refunded",
        )
        with smtplib.SMTP(*server.server_address, local_hostname="localhost") as connection:
            return connection.send_message(message)

    with socketserver.TCPServer(("127.0.0.1", 0), Postbox) as server:
        server.letters, person = [], Person("continue")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        assert idle.replay(code=work).outcome.status == "paused"
        assert idle.replay(code=work, stubs={"mail": None}).got == {} and not server.letters
        idle.replay(code=work, person=person)
        server.shutdown()

    assert len(server.letters) == 1 and "Subject: Refunded" in person.questions[0].value["message"]


def test_http_through_an_unrecorded_library_is_still_guarded(idle, web):
    def work(method):
        with closing(http.client.HTTPConnection(web.host)) as connection:
            connection.request(method, "/thing")
            return connection.getresponse().status

    assert idle.replay(code=lambda _: work("POST")).outcome.status == "paused" and not web.seen
    assert idle.replay(code=lambda _: work("GET")).caveats("live_read")[0].name == f"GET {web.host}/thing"


@pytest.mark.parametrize(
    ("sql", "access"),
    [
        ("select * from t where note = 'x; delete from t' -- update", Access.READ),
        ('(SELECT "update", updated_at FROM t FOR UPDATE)', Access.READ),
        ("/* insert */ WITH a AS (SELECT $q$ into $q$) SELECT replace(b, 'a', 'b') FROM a", Access.READ),
        ("COPY (SELECT 1) TO STDOUT", Access.READ),
        ("WITH gone AS (DELETE FROM t RETURNING *) SELECT * FROM gone", Access.WRITE),
        ("SELECT 1; DROP TABLE t", Access.WRITE),
        ("SELECT E'\\''; DROP TABLE t --'", Access.WRITE),
        ("SELECT * INTO copy FROM t", Access.WRITE),
        ("SELECT nextval('ids')", Access.WRITE),
        ("EXPLAIN ANALYZE UPDATE t SET a = 1", Access.WRITE),
        ("CALL pay(1)", Access.WRITE),
        ("PRAGMA user_version = 3", Access.WRITE),
        ("PRAGMA journal_mode=WAL; create table if not exists t (a)", Access.SCHEMA),
        ("SET search_path = x; SET timezone = y", Access.SETTING),
    ],
)
def test_statements_are_told_apart(sql, access):
    assert classify(sql, "postgresql").access is access
