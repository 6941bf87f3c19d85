"""The paths that recorded runs took, from which a batch chooses."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import func, select

from flightreel.core.spanformat import Status
from flightreel.schema import paths
from flightreel.schema.batches import RecordedPath
from flightreel_collector.collector import Collector
from flightreel_collector.runs import matching
from flightreel_collector.runs.filters import RUN_STATUS, RunFilters
from flightreel_collector.storage.debugger_tables import graphs
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import runs, steps

MOST_RUNS = 10_000
_PER_QUERY = 1000


def recorded_paths(collector: Collector, filters: RunFilters, *, joined: bool) -> list[RecordedPath]:
    with collector.db.read() as connection:
        query = select(
            *runs.c["id", "start_ns", "name", "graph_id", "service", "thread_id", "resumes", "status"]
        )
        query = query.where(runs.c.graph_id.is_not(None), RUN_STATUS.not_in([Status.RUNNING.value]))
        newest = matching.newest(collector, connection, filters, query, MOST_RUNS)
        modules = {row.id: row.module for row in connection.execute(select(graphs.c.id, graphs.c.module))}
        visits: dict[str, list[paths.Visit]] = defaultdict(list)
        taken = select(*steps.c["run_id", "kind", "name", "status"], func.count().label("times")).where(
            steps.c.kind.in_([kind.value for kind in paths.KINDS])
        )
        taken = taken.group_by(*steps.c["run_id", "kind", "name", "status"])
        for start in range(0, len(newest), _PER_QUERY):
            some = steps.c.run_id.in_([run.id for run in newest[start : start + _PER_QUERY]])
            for row in connection.execute(taken.where(some)):
                visits[row.run_id] += [(row.kind, row.name, row.status)] * min(row.times, 2)
    if joined:
        newest = _join(newest, visits)
    return paths.grouped(
        (run.id, (run.name, modules.get(run.graph_id, ""), run.service), visits[run.id]) for run in newest
    )


def _join(newest: Sequence[Row], visits: dict[str, list[paths.Visit]]) -> list[Row]:
    """A paused run's replay goes on through those that resume it, so it takes over their visits."""
    firsts: list[Row] = []
    waiting: dict[tuple[str, str], Row] = {}
    for run in reversed(newest):
        first = waiting.pop((run.graph_id, run.thread_id), None)
        if first and run.resumes:
            visits[first.id] += visits[run.id]
        else:
            firsts.append(first := run)
        if run.thread_id and run.status == Status.PAUSED:
            waiting[run.graph_id, run.thread_id] = first
    return firsts[::-1]
