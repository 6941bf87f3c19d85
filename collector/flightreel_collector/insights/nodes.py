"""Calls, errors, latency, tokens and cost for each node of the runs that some filters match."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import itemgetter
from random import Random
from typing import Any

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, func, select

from flightreel.core.spanformat import Kind, Status
from flightreel.schema.runs import Shape
from flightreel_collector.collector import Collector
from flightreel_collector.errors import NotFound
from flightreel_collector.graphs import graphs
from flightreel_collector.insights.costs import Call, Pricing
from flightreel_collector.insights.periods import gathered, integers, percentile_ms
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.matching import conditions
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.tables import runs, steps

MAX_STEPS = 10_000
"""Beyond this many steps, the figures are estimated from a uniform sample of the runs."""
_MAX_NESTING = 8

Path = tuple[str, ...]
_StepRow = tuple[Any, ...]

_NODE, _MODEL, _FAILED = Kind.NODE.value, Kind.MODEL.value, Status.FAILED.value
_COLUMNS = ("run_id", "id", "parent_id", "kind", "name", "status", "end_ns", "duplicate", *Call._fields)


class NodeStats(BaseModel):
    name: str
    path: list[str]
    """The nodes that hold it, then its own name. A node's figures include those within it."""
    calls: int
    errors: int
    erring_runs: int
    """The runs in which a node of this name failed. A run may hold several of `errors`."""
    error_rate: float
    p50_ms: float | None
    p95_ms: float | None
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    """US dollars, for the calls whose model has a known price. None if none has."""
    unpriced_models: list[str]


class GraphStats(BaseModel):
    runs: int
    runs_read: int
    """Fewer than `runs` if the figures are estimates from a sample."""
    graph_id: str | None
    shape: Shape | None
    """Of the latest run's graph, if flightreel's SDK recorded it."""
    nodes: list[NodeStats]
    """In the order in which they first ran."""


@dataclass
class _Tally:
    first_ns: int = 2**63
    calls: float = 0
    errors: float = 0
    durations: list[tuple[int, float]] = field(default_factory=list)
    prompt_tokens: float = 0
    completion_tokens: float = 0
    cost: float | None = None
    unpriced: set[str] = field(default_factory=set)


def node_stats(collector: Collector, filters: RunFilters) -> GraphStats:
    tallies: dict[Path, _Tally] = defaultdict(_Tally)
    erring: dict[str, float] = defaultdict(float)
    total = read = 0
    pricing = Pricing.of(collector)
    with collector.db.read() as connection:
        matching = conditions(collector, connection, filters)
        # Failures are rare and matter most, so they get a sample of their own.
        troubled = runs.c.failed_steps > 0
        starts, size = gathered(runs.c.start_ns), func.sum(runs.c.step_count)
        sizes = select(
            starts.filter(troubled), size.filter(troubled), starts.filter(~troubled), size.filter(~troubled)
        )
        bad, bad_steps, good, good_steps = connection.execute(sizes.where(*matching)).one()
        for stratum, text, own, others in (
            (troubled, bad, bad_steps, good_steps),
            (~troubled, good, good_steps, bad_steps),
        ):
            if not own:
                continue
            share = max(MAX_STEPS // 2, MAX_STEPS - int(others or 0)) / int(own)
            population = integers(text)
            found = _read_runs(connection, [*matching, stratum], population, share)
            total, read = total + len(population), read + len(found)
            for rows in found:
                weight = len(population) / len(found)
                _add_run(rows, weight, tallies, pricing)
                for name in {row[4] for row in rows if row[3] == _NODE and row[5] == _FAILED}:
                    erring[name] += weight
        latest = select(runs.c.graph_id).where(*matching).order_by(runs.c.start_ns.desc(), runs.c.id).limit(1)
        graph_id = connection.scalar(latest)
    ordered = sorted(tallies.items(), key=lambda item: (item[1].first_ns, item[0]))
    return GraphStats(
        runs=total,
        runs_read=read,
        graph_id=graph_id,
        shape=_shape(collector, graph_id),
        nodes=[_stats(path, tally, erring[path[-1]]) for path, tally in ordered],
    )


def _read_runs(
    connection: Connection, matching: Sequence[ColumnElement[bool]], starts: list[int], share: float
) -> list[list[_StepRow]]:
    """The steps of this share of the runs, by run. The same runs are drawn every time."""
    chosen = select(runs.c.id).where(*matching)
    if share < 1:
        drawn = Random(0).sample(starts, max(1, int(share * len(starts))))
        chosen = chosen.where(runs.c.start_ns.in_(drawn)).order_by(runs.c.id).limit(len(drawn))
    query = select(*steps.c[_COLUMNS]).where(steps.c.run_id.in_(chosen)).order_by(steps.c.run_id, steps.c.id)
    rows = map(tuple, rows_of(connection, query))
    return [list(of_run) for _, of_run in groupby(rows, itemgetter(0))]


def _add_run(rows: list[_StepRow], weight: float, tallies: dict[Path, _Tally], pricing: Pricing) -> None:
    paths = _Paths(rows)
    for _, step_id, parent_id, kind, _, status, end, duplicate, *usage in rows:
        model, prompt, completion, _, start = usage[:5]
        if kind == _NODE:
            tally = tallies[paths.of(step_id)]
            tally.first_ns = min(tally.first_ns, start)
            tally.calls += weight
            tally.errors += weight * (status == _FAILED)
            if end is not None:
                tally.durations.append((max(end - start, 0), weight))
        elif kind == _MODEL and not duplicate and (prompt or completion):
            price = pricing.cost(Call(*usage))
            for path in _prefixes(paths.of(parent_id)):
                tally = tallies[path]
                tally.prompt_tokens += weight * prompt
                tally.completion_tokens += weight * completion
                if price is None:
                    tally.unpriced.add(model or "unknown")
                else:
                    tally.cost = (tally.cost or 0) + weight * price


class _Paths:
    """For each step of a run, the names of the nodes that hold it."""

    def __init__(self, rows: list[_StepRow]) -> None:
        self._steps = {row[1]: row for row in rows}
        self._known: dict[str | None, Path] = {None: ()}

    def of(self, step_id: str | None) -> Path:
        pending = []
        while step_id not in self._known and step_id in self._steps:
            self._known[step_id] = ()  # ends a cycle of parents
            pending.append(self._steps[step_id])
            step_id = pending[-1][2]
        path = self._known.get(step_id, ())
        for row in reversed(pending):
            if row[3] == _NODE:
                path = (*path[: _MAX_NESTING - 1], row[4])
            self._known[row[1]] = path
        return path


def _prefixes(path: Path) -> Iterator[Path]:
    return (path[:length] for length in range(1, len(path) + 1))


def _stats(path: Path, tally: _Tally, erring_runs: float) -> NodeStats:
    tally.durations.sort()
    durations, weights = [pair[0] for pair in tally.durations], [pair[1] for pair in tally.durations]
    return NodeStats(
        name=path[-1],
        path=list(path),
        calls=round(tally.calls),
        errors=round(tally.errors),
        erring_runs=round(erring_runs),
        error_rate=tally.errors / tally.calls if tally.calls else 0,
        p50_ms=percentile_ms(durations, 0.5, weights),
        p95_ms=percentile_ms(durations, 0.95, weights),
        prompt_tokens=round(tally.prompt_tokens),
        completion_tokens=round(tally.completion_tokens),
        cost=tally.cost,
        unpriced_models=sorted(tally.unpriced),
    )


def _shape(collector: Collector, graph_id: str | None) -> Shape | None:
    try:
        return graphs.get_graph(collector, graph_id).shape if graph_id else None
    except NotFound:
        return None
