"""Reads runs. Their steps are read by `services.steps`, whose functions are offered here too."""

from datetime import datetime
from functools import partial
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Row, func, select

from flightreel.core.spanformat import Status
from flightreel.schema.recorded_run import RecordedRun, RecordingIndex
from flightreel.schema.runs import Page, Run
from flightreel_collector.collector import Collector
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.lookup import find_run, run_columns, to_run
from flightreel_collector.runs.search import Search
from flightreel_collector.runs.steps import (
    all_steps,
    export_spans,
    get_step,
    get_steps,
    large_texts,
    list_steps,
    stored_steps,
)
from flightreel_collector.runs.walk import walk
from flightreel_collector.storage import cursors
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.tables import drops, runs
from flightreel_collector.storage.times import from_nanoseconds, to_nanoseconds

__all__ = [
    "Dropped",
    "Facets",
    "RunFilters",
    "RunPage",
    "all_steps",
    "dropped",
    "export_spans",
    "facets",
    "get_run",
    "get_step",
    "get_steps",
    "large_texts",
    "list_runs",
    "list_steps",
    "recording",
    "resumed_by",
    "resumes",
    "run_columns",
    "stored_steps",
    "to_run",
]

MAX_CHECKED = 2000
"""Candidates that one page checks against their text. Past that it ends short, with a `next`."""
_MAX_CONTINUATIONS = 200
_RUNS_FOR_FACETS = 5000
_DIRECTIONS = ("older", "newer")


class RunPage(Page[Run]):
    previous: str | None = None
    """A cursor to the runs that are newer than this page."""


class Facets(BaseModel):
    names: list[str]
    services: list[str]
    environments: list[str]
    code_versions: list[str]


class Dropped(BaseModel):
    service: str | None
    steps: int
    last_reported_at: datetime


def list_runs(
    collector: Collector, filters: RunFilters | None = None, limit: int = 50, cursor: str | None = None
) -> RunPage:
    """Newest first."""
    newer, position = _parse(cursor) if cursor else (False, None)
    with collector.db.read() as connection:
        search = Search(collector, connection, filters or RunFilters())
        rows: list[Row[*tuple[Any, ...]]] = []
        resume_at = None
        candidates = search.walk(select(*run_columns()), limit + 1, position, newer)
        for checked, (row, matches) in enumerate(candidates, 1):
            if matches:
                if len(rows) == limit:
                    resume_at = rows[-1]
                    break
                rows.append(row)
            if search.needs_check and checked >= MAX_CHECKED:
                resume_at = row
                break
    onward = _cursor(resume_at, newer) if resume_at else None
    back = _cursor(rows[0], not newer) if rows and cursor else None
    if newer:
        return RunPage(items=[to_run(row) for row in reversed(rows)], next=back, previous=onward)
    return RunPage(items=[to_run(row) for row in rows], next=onward, previous=back)


def get_run(collector: Collector, id_or_prefix: str) -> Run:
    with collector.db.read() as connection:
        return to_run(find_run(connection, id_or_prefix))


def recording(collector: Collector, run_id: str) -> RecordedRun:
    """With the runs that resume it."""
    chain = [get_run(collector, run_id)]
    while len(chain) <= _MAX_CONTINUATIONS and (later := resumed_by(collector, chain[-1])):
        chain.append(later)
    first, *rest = [RecordingIndex(run=run, steps=all_steps(collector, run.id)) for run in chain]
    first.continuations = rest
    return RecordedRun(first, partial(stored_steps, collector), partial(large_texts, collector))


def resumed_by(collector: Collector, run: Run) -> Run | None:
    """The run that continues this paused one."""
    later = _neighbour(collector, run, newer=True) if run.status is Status.PAUSED else None
    return later if later and _may_resume(later) else None


def resumes(collector: Collector, run: Run) -> Run | None:
    """The paused run that this one continues."""
    earlier = _neighbour(collector, run, newer=False) if _may_resume(run) else None
    return earlier if earlier and earlier.status is Status.PAUSED else None


def facets(collector: Collector) -> Facets:
    """Values to offer in filters: those of the newest runs."""
    columns = runs.c["name", "service", "environment", "code_version"]
    newest = select(*columns).where(runs.c.start_ns.is_not(None), ~runs.c.is_replay)
    newest = newest.order_by(runs.c.start_ns.desc()).limit(_RUNS_FOR_FACETS)
    with collector.db.read() as connection:
        rows = rows_of(connection, select(newest.subquery()).distinct())
    names, services, environments, versions = (
        sorted({row[index] for row in rows} - {None}) for index in range(len(columns))
    )
    return Facets(names=names, services=services, environments=environments, code_versions=versions)


def dropped(collector: Collector, since: datetime | None = None) -> list[Dropped]:
    """How many steps each service has said that it could not record."""
    query = select(drops.c.service, func.sum(drops.c.steps), func.max(drops.c.time_ns))
    query = query.where(drops.c.time_ns >= (to_nanoseconds(since) if since else 0)).group_by(drops.c.service)
    with collector.db.read() as connection:
        rows = sorted(connection.execute(query), key=lambda row: -row[1])
    return [
        Dropped(service=name, steps=count, last_reported_at=from_nanoseconds(last))
        for name, count, last in rows
    ]


def _may_resume(run: Run) -> bool:
    """Other producers do not say: there, whatever follows a paused run is taken to resume it."""
    return run.resumes or run.graph_id is None


def _neighbour(collector: Collector, run: Run, newer: bool) -> Run | None:
    """The same graph's next or previous run in the thread. Replays take no part in threads.

    Another producer's run goes by its root, such as `POST /approve`, which need not be the graph.
    """
    if run.thread_id is None or run.replay_id or run.replay_of:
        return None
    query = select(*run_columns()).where(runs.c.thread_id == run.thread_id, ~runs.c.is_replay)
    same_graph = runs.c.name == run.name if run.graph_id else runs.c.graph_id.is_(None)
    query = query.where(same_graph, runs.c.service == run.service)
    with collector.db.read() as connection:
        position = find_run(connection, run.id).start_ns, run.id
        return next(map(to_run, walk(connection, query, 1, position, newer)), None)


def _cursor(row: Row[*tuple[Any, ...]], newer: bool) -> str:
    return cursors.write(_DIRECTIONS[newer], row.start_ns, row.id)


def _parse(cursor: str) -> tuple[bool, tuple[int, str]]:
    newer, start_ns, run_id = cursors.read(cursor, _DIRECTIONS.index, cursors.number, str)
    return bool(newer), (start_ns, run_id)
