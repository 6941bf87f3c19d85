import time
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import func, select, update

from benchmarks import otlp_load
from flightreel.core import spanformat
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import retention, transfer
from flightreel_collector.roles import LOCAL_USER
from flightreel_collector.runs import annotations
from flightreel_collector.settings import Settings
from flightreel_collector.storage import scrubbing, tables
from tests.storage.spans import Trace, found, put, send, store_run


def expire(collector, **limits):
    with Collector(collector.settings.model_copy(update=limits)) as limited:
        expiry = retention.Expiry(limited)
        while expiry():
            pass


def age(collector, days):
    then = time.time_ns() - days * 86_400 * 10**9
    with collector.db.write() as connection:
        connection.execute(update(tables.runs).values(created_ns=then, seen_ns=then))


def test_deleting_a_run_empties_every_table_and_takes_its_replays(collector):
    trace = Trace()
    root = trace.step("support", input="zebra")
    put(root, {spanformat.DROPPED: 1})
    send(collector, root, trace.large_value("ab" * 16, "big"))
    annotations.add_note(collector, LOCAL_USER, trace.id, root.span_id.hex(), "look")
    annotations.set_pinned(collector, trace.id, True)
    replay = store_run(collector, replay_id="r1", replay_of=trace.id)
    store_run(collector, replay_id="r2", replay_of=replay)
    assert retention.delete_run(collector, trace.id) == 3
    with collector.db.read() as connection:
        for table in (tables.runs, *tables.PARTS_OF_A_RUN):
            assert connection.scalar(select(func.count()).select_from(table)) == 0, table.name
        words = "run_words('zebra')" if collector.db.is_sqlite else "run_words"
        assert connection.exec_driver_sql(f"SELECT count(*) FROM {words}").scalar() == 0


def test_a_thread_or_a_user_is_deleted_and_nothing_else(collector):
    for _ in range(2):
        store_run(collector, "hello", thread="t1", user="kim")
    store_run(collector, "hello", thread="t2", user="kim")
    kept = store_run(collector, "hello")
    assert (retention.delete_thread(collector, ""), retention.delete_user(collector, "")) == (0, 0)
    assert retention.delete_thread(collector, "t1") == 2
    assert retention.delete_user(collector, "kim") == 1
    assert found(collector, q="hello") == [kept]


@pytest.mark.parametrize("by", ["run", "thread", "user"])
def test_a_deletion_holds_against_spans_that_arrive_late(collector, by):
    def turn(trace):
        root = trace.step("support", input="zebra", thread="t1", user="kim")
        return root, trace.step("node", root, input="zebra")

    running, spooled, replay, later, other = (Trace() for _ in range(5))
    root, node = turn(running)
    send(collector, running.step("first", root, thread="t1", user="kim"))
    getattr(retention, f"delete_{by}")(collector, {"run": running.id, "thread": "t1", "user": "kim"}[by])
    later.start_ns = time.time_ns()
    send(collector, node, running.heartbeat(5), other.step("support", input="zebra"))
    assert "has been deleted" in send(collector, root, replay.step("support", replay_of=running.id)).reason
    for span in (*reversed(turn(spooled)), *turn(later)):
        send(collector, span)
    kept = {later.id, other.id} | ({spooled.id} if by == "run" else set())
    assert set(found(collector, q="zebra")) == kept
    with collector.db.read() as connection:
        assert set(connection.scalars(select(tables.runs.c.id))) == kept
        assert set(connection.scalars(select(tables.frames.c.run_id))) == kept

    transfer.expect(collector, [running.id])
    send(collector, root, node)
    assert running.id in found(collector)
    retention.delete_run(collector, running.id)
    send(collector, root)
    assert running.id not in found(collector)


def test_a_deleted_runs_words_leave_the_sqlite_files(tmp_path):
    def on_disk():
        return any(b"xylophonist" in path.read_bytes() for path in Path(tmp_path).iterdir())

    with Collector(Settings(db=f"sqlite:///{tmp_path}/a.db")) as collector:
        send(collector, *otlp_load.generate("small", 30))
        run_id = store_run(collector, "7xylophonist")
        store_run(collector, "a neighbour")
        assert on_disk()
        retention.delete_run(collector, run_id)
        assert not on_disk()
        assert len(found(collector, q="neighbour")) == 1


def test_nothing_expires_by_default(collector):
    run_id = store_run(collector)
    age(collector, 3650)
    expire(collector)
    assert found(collector) == [run_id]


def test_old_runs_expire_unless_pinned_replayed_or_still_arriving(collector):
    store_run(collector)
    pinned, original, long_running = store_run(collector), store_run(collector), Trace()
    store_run(collector, replay_id="old", replay_of=store_run(collector))
    send(collector, long_running.step("node", long_running.span("open")))
    annotations.set_pinned(collector, pinned, True)
    age(collector, 31)
    send(collector, long_running.heartbeat(5))
    replay = store_run(collector, replay_id="new", replay_of=original)
    expire(collector, retention_age=timedelta(days=30))
    assert set(found(collector, replays="include")) == {pinned, original, replay, long_running.id}


def test_the_oldest_runs_go_until_the_rest_fit(collector):
    ids = [store_run(collector, "same size") for _ in range(10)]
    annotations.set_pinned(collector, ids[0], True)
    expire(collector, retention_bytes=retention.stored_bytes(collector) * 45 // 100)
    assert found(collector) == [*reversed(ids[7:]), ids[0]]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_sqlite_file_levels_off(collector):
    pages = []
    for seed in range(30):
        send(collector, *otlp_load.generate("small", 25, seed))
        expire(collector, retention_bytes=300_000)
        with collector.db.read() as connection:
            pages.append(connection.exec_driver_sql("PRAGMA page_count").scalar())
    assert pages[-1] < 1.15 * pages[14], pages
    with collector.db.write() as connection:
        connection.exec_driver_sql("INSERT INTO run_words (run_words) VALUES ('integrity-check')")


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_the_postgres_index_levels_off_though_every_run_brings_new_words(collector, monkeypatch):
    monkeypatch.setattr(scrubbing, "_SMALL_GIN_BYTES", 0)
    sizes = []
    for turn in range(16):
        run_id = store_run(collector, " ".join(f"id{turn}x{number}" for number in range(3000)))
        expire(collector, retention_bytes=200_000)
        with collector.db.without_transaction() as connection:
            connection.exec_driver_sql("VACUUM run_words")
            sizes.append(connection.exec_driver_sql("SELECT pg_relation_size('run_words_by_word')").scalar())
    assert max(sizes[8:]) <= 1.2 * max(sizes[:8]), sizes
    assert found(collector, q="id15x7") == [run_id]
