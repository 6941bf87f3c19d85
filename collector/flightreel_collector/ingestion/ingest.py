"""Stores a request's spans, in one transaction. When it returns, they are durable and searchable."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from sqlalchemy import Connection, bindparam, delete, update

from flightreel.core.spanformat import Status
from flightreel_collector.collector import Collector
from flightreel_collector.graphs import graphs
from flightreel_collector.ingestion import run_rows
from flightreel_collector.ingestion.appending import Appender, Compressor, Rows
from flightreel_collector.ingestion.arrivals import Arrival, arrivals_by_run
from flightreel_collector.ingestion.feedback import store_scores
from flightreel_collector.ingestion.late_spans import deleted_runs
from flightreel_collector.ingestion.memory import Memory, RunMemory
from flightreel_collector.ingestion.senders import Sender
from flightreel_collector.roles import LOCAL_USER, Principal
from flightreel_collector.storage import deletions, scores
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.direct import Direct, Target, direct_of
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
_MAX_KNOWN_GRAPHS = 10_000
_KNOWN_SECONDS = 60

_USAGE, _FRAMES, _STEPS, _LARGE_VALUES, _ALIASES, _TRIAGE = map(
    Target.of, (usage, frames, steps, large_values, aliases, triage_queue)
)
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
            direct = direct_of(connection)
            rows, remembered = _append(collector, connection, direct, by_run, who)
            _write(collector.db, connection, direct, rows)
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
    collector: Collector,
    connection: Connection,
    direct: Direct,
    by_run: dict[str, list[Arrival]],
    who: Principal,
) -> tuple[Rows, dict[str, RunMemory]]:
    """Leaves in `by_run` only what this caller may add."""
    db, memory, compressor = collector.db, collector.shared(Memory), collector.shared(Compressor)
    now_ns, index = time.time_ns(), index_of(db)
    locked = run_rows.lock(direct, by_run, now_ns)
    rows = Rows()
    if deleted := deleted_runs(connection, by_run):
        deletions.erase(db, connection, deleted)
        deletions.remember(db, connection, [("run", run_id) for run_id in deleted])
        rows.refusals["its run has been deleted"] += sum(len(by_run.pop(run_id)) for run_id in deleted)
        locked = [row for row in locked if row["id"] in by_run]
    index.number(direct, [row for row in locked if row["version"] == 1])
    taken = {row["id"]: memory.take(connection, row) for row in locked}
    sender = Sender(connection, who, locked)
    for row in locked:
        by_run[row["id"]] = sender.admit(row, taken[row["id"]], by_run[row["id"]], now_ns, rows.refusals)
    appenders = [Appender(row, taken[row["id"]], rows, index, compressor) for row in locked]

    def entries() -> Iterator[Entry]:
        """One run at a time, so that Postgres indexes it while the next is prepared."""
        for row, appender in zip(locked, appenders, strict=True):
            appender.append(by_run[row["id"]], now_ns)
            yield from appender.entries

    index.add(direct, entries())
    for row, appender in zip(locked, appenders, strict=True):
        columns = appender.finish()
        rows.runs.append((row, columns))
        ended = columns["status"] not in (None, Status.RUNNING)
        if ended and len(taken[row["id"]].tally.steps) <= _CHEAP_TO_RELOAD:
            del taken[row["id"]]
    return rows, taken


def _write(db: Database, connection: Connection, direct: Direct, rows: Rows) -> None:
    if rows.superseded:
        connection.execute(_DELETE_STEP, rows.superseded)
    if rows.flipped:
        connection.execute(_UPDATE_STEP, rows.flipped)
    if rows.drops:
        connection.execute(db.insert(drops).on_conflict_do_nothing(), rows.drops)
    if rows.recounted:
        connection.execute(_DELETE_USAGE, [{"run": run_id} for run_id in rows.recounted])
    direct.add(_USAGE, rows.usage)
    direct.add(_FRAMES, rows.frames)
    direct.add(_STEPS, rows.steps)
    direct.add(_LARGE_VALUES, rows.large_values)
    direct.add(_ALIASES, rows.aliases)
    direct.add(_TRIAGE, rows.troubled)
    run_rows.update(direct, rows.runs)
    direct.flush()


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
