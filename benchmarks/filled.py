"""Databases that hold millions of spans. Each is filled once, and kept.

The collector ingests a base of about 45,000 spans. SQL then copies every table's rows and the search
index, with new run ids, threads and users, and with times that are spread over about a month.
"""

import random
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from sqlalchemy import Connection, Table, func, select

from benchmarks import traffic
from flightreel_collector.collector import Collector
from flightreel_collector.ingestion.ingest import ingest
from flightreel_collector.insights import triage
from flightreel_collector.settings import Settings
from flightreel_collector.storage import tables
from flightreel_collector.storage.database import Database
from tests.support.postgres import Postgres, create_database

_BASE_RUNS = 4400
_PERIOD_NS = 28 * 86_400 * 10**9
_LARGEST_COPIED = 1_000_000


@contextmanager
def filled(database: str, spans: int, cache: Path) -> Iterator[str]:
    """Its URL. What a benchmark adds would soon outweigh a small one, so that one is a copy."""
    folder = cache / f"{database}-{spans}"
    if not (folder / "filled").exists():
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    with (_sqlite if database == "sqlite" else _postgres)(folder, spans) as url:
        yield url


@contextmanager
def _sqlite(folder: Path, spans: int) -> Iterator[str]:
    path = folder / "flightreel.db"
    _fill(f"sqlite:///{path}", spans, folder)
    with TemporaryDirectory(dir=folder) as scratch:
        yield f"sqlite:///{shutil.copy(path, scratch) if spans <= _LARGEST_COPIED else path}"


@contextmanager
def _postgres(folder: Path, spans: int) -> Iterator[str]:
    server = Postgres(durable=True, folder=folder)
    admin = server.url.removesuffix("postgres") + "template1"
    try:
        _fill(server.url, spans, folder)
        if spans > _LARGEST_COPIED:
            yield server.url
            return
        url = create_database(admin, "postgres STRATEGY file_copy")
        try:
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute("ANALYZE runs")  # a copy has no counts by which autovacuum could go
            yield url
        finally:
            with psycopg.connect(admin, autocommit=True) as connection:
                connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")
    finally:
        server.stop()


def _fill(url: str, spans: int, folder: Path) -> None:
    with Collector(Settings(db=url)) as collector:  # which also upgrades one that was kept
        if (folder / "filled").exists():
            return
        print(f"Filling {folder}, once.", file=sys.stderr)
        db, shift_ns = collector.db, _PERIOD_NS // max(spans // 50_000, 1)
        for request in traffic.requests(0, _BASE_RUNS, time.time_ns() - _PERIOD_NS, shift_ns // _BASE_RUNS):
            ingest(collector, request)
        while triage.catch_up(collector):
            pass
        with db.without_transaction() as connection:
            _multiply(db, connection, spans, shift_ns)
    (folder / "filled").touch()


def _multiply(db: Database, connection: Connection, spans: int, shift_ns: int) -> None:
    run = connection.exec_driver_sql
    run("UPDATE runs SET created_ns = start_ns, seen_ns = start_ns + duration_ns")
    base = connection.scalars(select(tables.runs.c.id).order_by(tables.runs.c.start_ns)).all()
    each = connection.scalar(select(func.count()).select_from(tables.steps))
    if db.is_sqlite:
        run("PRAGMA journal_mode = OFF"), run("PRAGMA synchronous = OFF"), run("PRAGMA cache_size = -2000000")
        run("CREATE VIRTUAL TABLE temp.postings USING fts5vocab(main, run_words, instance)")
        run("CREATE TEMP TABLE words AS SELECT doc, group_concat(term, ' ') AS text FROM postings GROUP BY 1")
    else:
        index = run("SELECT pg_get_indexdef('run_words_by_word'::regclass)").scalar_one()
        run("DROP INDEX run_words_by_word; SET maintenance_work_mem = '1GB'; SET synchronous_commit = off")
        run("CREATE TEMP TABLE base_run_words AS SELECT * FROM run_words")
    parts = [tables.runs, *tables.PARTS_OF_A_RUN]
    for table in parts:
        run(f"CREATE TEMP TABLE base_{table.name} AS SELECT * FROM {table.name}")
    run("CREATE TEMP TABLE names (place integer PRIMARY KEY, old text, new text)")
    rng, copies = random.Random("copies"), max(spans // 50_000, -(-spans // each))
    for copy in range(1, copies):
        names = (f"({place}, '{old}', '{rng.randbytes(16).hex()}')" for place, old in enumerate(base))
        run("BEGIN"), run("DELETE FROM names"), run(f"INSERT INTO names VALUES {', '.join(names)}")
        for table in parts:
            run(_copying(table, copy, copy * shift_ns, copy * len(base), f"v{10 * copy // copies}"))
        run(
            f"INSERT INTO run_words (rowid, words) SELECT doc + {copy * len(base)}, text FROM words"
            if db.is_sqlite
            else "INSERT INTO run_words SELECT new, frame, part, words"
            " FROM names JOIN base_run_words ON run_id = old ORDER BY place"
        )
        run("COMMIT")
    if db.is_sqlite:
        run("PRAGMA journal_mode = WAL")
    else:
        run(index), run("VACUUM ANALYZE")


def _copying(table: Table, copy: int, shift_ns: int, serials: int, version: str) -> str:
    key = table.columns.keys()[0]
    changed = {name: f"{name} + {shift_ns}" for name in ("start_ns", "end_ns", "created_ns", "seen_ns")} | {
        key: "new",
        "serial": f"serial + {serials}",
        "thread_id": f"thread_id || '-{copy}'",
        "user_id": f"user_id || '-{copy % 10}'",
        "code_version": f"'{version}'",
    }
    names = table.columns.keys()
    return (
        f"INSERT INTO {table.name} ({', '.join(names)})"
        f" SELECT {', '.join(changed.get(name, name) for name in names)}"
        f" FROM names JOIN base_{table.name} ON {key} = old ORDER BY place"
    )
