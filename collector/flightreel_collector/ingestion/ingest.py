"""Stores a request's spans, in one transaction. When it returns, they are durable and searchable."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from sqlalchemy import Connection, bindparam, delete, update

from flightreel.core.spanformat import Status
from flightreel_collector.collector import Collector
from flightreel_collector.graphs import graphs
from flightreel_collector.ingestion.appending import Appender, Rows
from flightreel_collector.ingestion.arrivals import Arrival, arrivals_by_run
from flightreel_collector.ingestion.feedback import store_scores
from flightreel_collector.ingestion.header import COLUMNS
from flightreel_collector.ingestion.late_spans import deleted_runs
from flightreel_collector.ingestion.memory import Memory, RunMemory
from flightreel_collector.ingestion.senders import Sender
from flightreel_collector.roles import LOCAL_USER, Principal
from flightreel_collector.storage import deletions, scores
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.index import Entry, index_of
from flightreel_collector.storage.tables import (
    aliases,
    drops,
    frames,
    large_values,
    steps,
    triage_queue,
    usage,
)

_CHEAP_TO_RELOAD = 200
"""Steps. A smaller run that has ended is forgotten at once, which leaves the memory to open ones."""
_RUNS_PER_LOCK = 1000
_MAX_KNOWN_GRAPHS = 10_000
_KNOWN_SECONDS = 60

_LOCKED = ("id", "version", "created_ns", *COLUMNS)
# Written out, since building a statement this wide costs more than running it.
_LOCK_RUNS = f"""
    INSERT INTO runs (id, version, created_ns) VALUES {{}}
    ON CONFLICT (id) DO UPDATE SET version = runs.version + 1
    RETURNING {", ".join(_LOCKED)}"""
_UPDATE_RUN = f"UPDATE runs SET {', '.join(f'{name} = ?' for name in COLUMNS)} WHERE id = ?"
_ONE_STEP = (steps.c.run_id == bindparam("run"), steps.c.id == bindparam("step"))
_DELETE_USAGE = delete(usage).where(usage.c.run_id == bindparam("run"))
_DELETE_STEP = delete(steps).where(*_ONE_STEP)
_UPDATE_STEP = update(steps).where(*_ONE_STEP)


@dataclass(frozen=True)
class IngestResult:
    rejected: int = 0
    reason: str = ""


class _KnownGraphs(set[int]):
    """Hashes of the graphs that this process has passed on. A failover may lose one, so they expire."""

    until = 0.0

    def expire(self) -> None:
        if len(self) > _MAX_KNOWN_GRAPHS or time.monotonic() > self.until:
            self.clear()
            self.until = time.monotonic() + _KNOWN_SECONDS


def ingest(
    collector: Collector, request: ExportTraceServiceRequest, who: Principal = LOCAL_USER
) -> IngestResult:
    """Safe to repeat, and to run in several collectors at once. A span with a bad id is left out."""
    refusals: Counter[str] = Counter()
    feedback: list[Span] = []
    if by_run := arrivals_by_run(request, refusals, feedback):
        known, memory = collector.shared(_KnownGraphs), collector.shared(Memory)
        known.expire()
        with collector.db.write_spans() as connection:
            rows, remembered = _append(collector.db, connection, memory, by_run, who)
            _write(collector.db, connection, rows)
            new_graphs = _remember_graphs(collector, connection, by_run.values(), known)
            early = scores.waiting_among(connection, rows.named) if rows.named else []
        known.update(new_graphs)
        for run_id, run in remembered.items():
            memory.put(run_id, run)
        scores.settle(collector.db, early)
        refusals += rows.refusals
    if feedback:
        store_scores(collector.db, feedback, refusals)
    if by_run or feedback:
        collector.changes.poke()
    reasons = "; ".join(f"{count} rejected: {reason}" for reason, count in refusals.items())
    return IngestResult(refusals.total(), reasons)


def _append(
    db: Database, connection: Connection, memory: Memory, by_run: dict[str, list[Arrival]], who: Principal
) -> tuple[Rows, dict[str, RunMemory]]:
    """Leaves in `by_run` only what this caller may add."""
    now_ns, index = time.time_ns(), index_of(db)
    locked = _lock(connection, sorted(by_run), now_ns)
    rows = Rows()
    if deleted := deleted_runs(connection, by_run):
        deletions.erase(db, connection, deleted)
        deletions.remember(db, connection, [("run", run_id) for run_id in deleted])
        rows.refusals["its run has been deleted"] += sum(len(by_run.pop(run_id)) for run_id in deleted)
        locked = [row for row in locked if row["id"] in by_run]
    index.number(connection, [row for row in locked if row["version"] == 1])
    taken = {row["id"]: memory.take(connection, row) for row in locked}
    sender = Sender(connection, who, locked)

    def entries() -> Iterator[Entry]:
        """One run at a time, so that Postgres indexes it while the next is prepared."""
        for row in locked:
            run_id, run = row["id"], taken[row["id"]]
            by_run[run_id] = sender.admit(row, run, by_run[run_id], now_ns, rows.refusals)
            appender = Appender(row, run, rows, index)
            columns = appender.append(by_run[run_id], now_ns)
            rows.runs.append((*columns.values(), run_id))
            if columns["status"] not in (None, Status.RUNNING) and len(run.tally.steps) <= _CHEAP_TO_RELOAD:
                del taken[run_id]
            yield from appender.entries

    index.add(connection, entries())
    return rows, taken


def _lock(connection: Connection, run_ids: Sequence[str], now_ns: int) -> list[dict[str, Any]]:
    """Creates or locks each run's row. All writers go in the order of the ids, so none deadlocks."""
    rows: list[Any] = []
    for start in range(0, len(run_ids), _RUNS_PER_LOCK):
        portion = run_ids[start : start + _RUNS_PER_LOCK]
        statement = _for_driver(connection, _LOCK_RUNS.format(", ".join(["(?, 1, ?)"] * len(portion))))
        rows += connection.exec_driver_sql(
            statement, tuple(part for run_id in portion for part in (run_id, now_ns))
        )
    return [dict(zip(_LOCKED, row, strict=True)) for row in rows]


def _write(db: Database, connection: Connection, rows: Rows) -> None:
    if rows.superseded:
        connection.execute(_DELETE_STEP, rows.superseded)
    if rows.flipped:
        connection.execute(_UPDATE_STEP, rows.flipped)
    if rows.drops:
        connection.execute(db.insert(drops).on_conflict_do_nothing(), rows.drops)
    if rows.recounted:
        connection.execute(_DELETE_USAGE, [{"run": run_id} for run_id in rows.recounted])
    db.append(connection, usage, rows.usage)
    db.append(connection, frames, rows.frames)
    db.append(connection, steps, rows.steps)
    db.append(connection, large_values, rows.large_values)
    db.append(connection, aliases, rows.aliases)
    db.append(connection, triage_queue, rows.troubled)
    if rows.runs:
        connection.exec_driver_sql(_for_driver(connection, _UPDATE_RUN), rows.runs)


def _for_driver(connection: Connection, statement: str) -> str:
    return statement if connection.dialect.name == "sqlite" else statement.replace("?", "%s")


def _remember_graphs(
    collector: Collector, connection: Connection, by_run: Iterable[list[Arrival]], known: set[int]
) -> set[int]:
    found = {
        (each.source.service, summary.name, summary.graph_module, summary.graph, each.source.code_version)
        for arrivals in by_run
        for each in arrivals
        if each.parent_id is None and (summary := each.summary).graph_module
    }
    new = sorted((graph for graph in found if hash(graph) not in known), key=repr)
    for graph in new:
        graphs.remember(collector, connection, *graph)
    return set(map(hash, new))
