"""The database goes back in time, or refuses writes, under collectors that keep running."""

import sqlite3
from contextlib import closing

import psycopg
import pytest
from fastapi.testclient import TestClient
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status

from flightreel_collector.api import intake
from flightreel_collector.app import create_app
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid
from flightreel_collector.runs import runs
from flightreel_collector.settings import Settings
from flightreel_collector.storage.engines import parse_url
from tests.storage.spans import Trace, found, request_of, send
from tests.support.postgres import Postgres


def turn(trace, root, number):
    return trace.step("node", root, input=f"turn{number} " + "history " * 50)


def inputs(collector, trace):
    ids = [step.id for step in runs.all_steps(collector, trace.id)]
    return sorted(step.state.input.split()[0] for step in runs.get_steps(collector, trace.id, ids))


def post(client, span):
    body = request_of(span).SerializeToString()
    return client.post("/v1/traces", content=body, headers={"content-type": "application/x-protobuf"})


def client_of(collector):
    return TestClient(create_app(collector), base_url="http://127.0.0.1")


@pytest.mark.slow
def test_what_is_acknowledged_after_a_failover_to_a_standby_that_lags_can_be_read(postgres):
    primary, trace = Postgres(durable=True), Trace()
    root = trace.step("support")
    standby = None
    try:
        with Collector(Settings(db=primary.url)) as first:
            send(first, turn(trace, root, 1))
        standby = Postgres(durable=True, standby_of=primary)
        both = f"postgresql://postgres@127.0.0.1:{standby.port},127.0.0.1:{primary.port}/postgres"
        standby.start()
        with Collector(Settings(db=both)) as collector:
            with Collector(Settings(db=standby.url)) as reader:
                assert client_of(reader).get("/readyz").status_code == 503
            assert client_of(collector).get("/readyz").status_code == 200
            standby.stop()
            send(collector, lost := turn(trace, root, 2))
            primary.stop("immediate")
            standby.promote()
            send(collector, turn(trace, root, 3))
            assert inputs(collector, trace) == ["turn1", "turn3"]
            assert found(collector, q="turn3 history") == [trace.id]
            send(collector, lost)
            assert inputs(collector, trace) == ["turn1", "turn2", "turn3"]
    finally:
        for server in filter(None, (primary, standby)):
            server.close()


@pytest.mark.parametrize("lost", [1, 2])
@pytest.mark.parametrize("meanwhile", [0, 1, 2, 3])
def test_a_restore_is_noticed_whatever_another_collector_has_stored_since(tmp_path, lost, meanwhile):
    settings, trace = Settings(db=f"sqlite:///{tmp_path}/a.db"), Trace()
    root = trace.step("support")
    with (
        Collector(settings) as collector,
        Collector(settings) as other,
        closing(sqlite3.connect(tmp_path / "a.db")) as live,
        closing(sqlite3.connect(":memory:")) as backup,
    ):
        send(collector, turn(trace, root, 0))
        live.backup(backup)
        for number in range(lost):
            send(collector, turn(trace, root, f"lost{number}"))
        backup.backup(live)
        for number in range(meanwhile):
            send(other, turn(trace, root, number + 1))
        send(collector, turn(trace, root, 9))
        assert inputs(other, trace) == [f"turn{number}" for number in (*range(meanwhile + 1), 9)]
        assert runs.get_run(other, trace.id).step_count == meanwhile + 2


@pytest.mark.parametrize(
    ("harm", "repair"),
    [
        ("REVOKE INSERT ON frames FROM {user}", "GRANT INSERT ON frames TO {user}"),
        ("REVOKE SELECT ON deletions FROM {user}", "GRANT SELECT ON deletions TO {user}"),
        ("ALTER TABLE steps RENAME TO away", "ALTER TABLE away RENAME TO steps"),
        ("ALTER TABLE steps ADD CONSTRAINT never CHECK (false)", "ALTER TABLE steps DROP CONSTRAINT never"),
        ("ALTER TABLE runs RENAME ranks TO away", "ALTER TABLE runs RENAME away TO ranks"),
    ],
)
def test_a_database_that_refuses_spans_asks_for_a_retry_and_is_not_ready(postgres, harm, repair):
    url, span = postgres.new_database(), Trace().step("support")
    user = url.rpartition("/")[2]
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {user} LOGIN; ALTER DATABASE {user} OWNER TO {user}")
        with Collector(Settings(db=url.replace("postgres@", f"{user}@"))) as collector:
            client = client_of(collector)
            assert client.get("/readyz").status_code == 200
            admin.execute(harm.format(user=user))
            if "REVOKE" in harm:
                assert client.get("/readyz").status_code == 503
            assert (post(client, span).status_code, client.get("/readyz").status_code) == (503, 503)
            admin.execute(repair.format(user=user))
            assert (post(client, span).status_code, client.get("/readyz").status_code) == (200, 200)


def test_a_bug_is_answered_with_a_status(tmp_path, monkeypatch):
    monkeypatch.setattr(intake, "ingest", lambda *_: 1 / 0)
    with Collector(Settings(db=f"sqlite:///{tmp_path}/a.db")) as collector:
        response = post(client_of(collector), Trace().step("support"))
    assert (response.status_code, response.headers["content-type"]) == (500, "application/x-protobuf")
    assert Status.FromString(response.content).code == code_pb2.INTERNAL


def test_an_sqlite_that_is_too_old_is_refused_before_a_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(Invalid, match=r"needs 3\.35 or later"):
        Collector(Settings(db=f"sqlite:///{tmp_path}/a.db"))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("url", "password", "query"),
    [
        ("postgresql://u:p%2C@a:1,b:2/db", "p,", {"host": "a,b", "port": "1,2"}),
        ("postgres://a,[::1]:2/db?user=u", None, {"host": "a,::1", "port": "5432,2", "user": "u"}),
        ("postgresql://%2Frun%2Fpg/db", None, {"host": "/run/pg", "port": "5432"}),
        ("postgresql://u:p,q/r@a/db", "p,q/r", {}),
    ],
)
def test_hosts_are_read_as_libpq_reads_them(url, password, query):
    parsed = parse_url(url)
    assert (parsed.password, parsed.database, dict(parsed.query)) == (password, "db", query)
