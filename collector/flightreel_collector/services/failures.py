"""Failures, grouped by graph, node and exception. A run counts once, where its failure began."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel
from sqlalchemy import ColumnElement, Connection, Row, func, literal_column, null, select, text

from flightreel.spanformat import Status
from flightreel_collector.collector import Collector
from flightreel_collector.services import search
from flightreel_collector.services.filters import RunFilters, moment
from flightreel_collector.services.periods import Period, gathered, integers
from flightreel_collector.storage.tables import runs

EXAMPLES = 3

# The filters that also narrow where a failure was first seen.
_LASTING = {"name", "graph_id", "service", "environment", "replays", "replay_of"}

# Spelled as the index is, so that both databases use it.
_IN_TROUBLE = text("(failed_steps > 0 OR marked_wrong)")


class Example(BaseModel):
    run_id: str
    step_id: str | None
    started_at: datetime
    code_version: str | None
    input_preview: str


class FailureGroup(BaseModel):
    graph: str
    service: str | None
    node: str | None
    error_type: str | None
    marked_wrong: bool
    """True for the group of a graph's runs that people marked wrong; it has no node or exception."""
    message: str
    """Of the latest failure."""
    count: int
    recovered: int
    """How many of them were ok in the end."""
    trend: list[int]
    first_seen: datetime
    """Among all the runs that are kept, before the time range too."""
    last_seen: datetime
    first_code_version: str | None
    """The version that introduced it."""
    last_code_version: str | None
    examples: list[Example]
    """The latest."""


class Failures(BaseModel):
    items: list[FailureGroup]
    """The most frequent first."""
    groups: int
    """How many there are, beyond the limit too."""
    start: datetime
    end: datetime
    """The range that the trends cover."""


class _Key(NamedTuple):
    graph: str | None
    service: str | None
    node: str | None
    error_type: str | None
    marked_wrong: bool


@dataclass
class _Found:
    key: _Key
    starts: list[int]
    recovered: int


def list_failures(collector: Collector, filters: RunFilters, limit: int = 100, buckets: int = 24) -> Failures:
    given = filters.model_dump(include=set(RunFilters.model_fields), exclude_none=True)
    ever = RunFilters(**{name: given[name] for name in _LASTING if name in given})
    with collector.db.read() as connection:
        matching = search.conditions(collector, connection, filters)
        recovered = func.count().filter(runs.c.status == Status.OK, runs.c.failed_steps > 0)
        found = [
            _Found(key, integers(starts), survived)
            for key, (starts, survived) in _grouped(
                connection, matching, gathered(runs.c.start_ns), recovered
            )
        ]
        found.sort(key=lambda group: (-len(group.starts), -group.starts[-1], str(group.key)))
        shown = found[:limit]
        origins = {group.key: group.starts[0] for group in shown}
        in_scope = matching
        if shown and given.keys() - _LASTING:
            in_scope = search.conditions(collector, connection, ever)
            earliest = dict(_grouped(connection, in_scope, func.min(runs.c.start_ns)))
            origins = {key: earliest.get(key, [start])[0] for key, start in origins.items()}
        latest = _runs_at(connection, matching, [ns for group in shown for ns in group.starts[-EXAMPLES:]])
        oldest = _runs_at(connection, in_scope, list(origins.values()))

    period = Period.of(
        filters,
        min((group.starts[0] for group in found), default=None),
        max((group.starts[-1] for group in found), default=None),
        buckets,
    )
    return Failures(
        items=[
            _group(group, period, latest[group.key][-EXAMPLES:], oldest[group.key][0])
            for group in shown
            if latest[group.key] and oldest[group.key]  # unless retention took them meanwhile
        ],
        groups=len(found),
        start=period.edge(0),
        end=period.edge(buckets),
    )


def _grouped(
    connection: Connection, matching: Sequence[ColumnElement[bool]], *aggregates: ColumnElement[Any]
) -> list[tuple[_Key, Sequence[Any]]]:
    graph = runs.c.name, runs.c.service
    cause = runs.c.cause_node, runs.c.error_type
    scope: list[Any] = [_IN_TROUBLE, *matching]
    failed = select(*graph, *cause, literal_column("0"), *aggregates).where(*scope, runs.c.failed_steps > 0)
    wrong = select(*graph, null(), null(), literal_column("1"), *aggregates).where(
        *scope, runs.c.marked_wrong
    )
    return [
        (_Key(name, service, node, error_type, bool(marked)), figures)
        for query in (failed.group_by(*graph, *cause), wrong.group_by(*graph))
        for name, service, node, error_type, marked, *figures in connection.execute(query)
    ]


def _runs_at(
    connection: Connection, matching: Sequence[ColumnElement[bool]], starts: list[int]
) -> dict[_Key, list[Row[Any]]]:
    """By group, oldest first."""
    by_key: dict[_Key, list[Row[Any]]] = defaultdict(list)
    query = select(runs).where(_IN_TROUBLE, runs.c.start_ns.in_(starts), *matching)
    for run in connection.execute(query.order_by(runs.c.start_ns, runs.c.id)):
        if run.failed_steps:
            by_key[_Key(run.name, run.service, run.cause_node, run.error_type, False)].append(run)
        if run.marked_wrong:
            by_key[_Key(run.name, run.service, None, None, True)].append(run)
    return by_key


def _group(found: _Found, period: Period, latest: list[Row[Any]], oldest: Row[Any]) -> FailureGroup:
    key, trend = found.key, [0] * period.buckets
    for start in found.starts:
        trend[period.index(start)] += 1
    return FailureGroup(
        graph=key.graph or "",
        service=key.service,
        node=key.node,
        error_type=key.error_type,
        marked_wrong=key.marked_wrong,
        message="" if key.marked_wrong else latest[-1].error_message or "",
        count=len(found.starts),
        recovered=0 if key.marked_wrong else found.recovered,
        trend=trend,
        first_seen=moment(oldest.start_ns),
        last_seen=moment(found.starts[-1]),
        first_code_version=oldest.code_version,
        last_code_version=latest[-1].code_version,
        examples=[
            Example(
                run_id=run.id,
                step_id=None if key.marked_wrong else run.cause_step_id,
                started_at=moment(run.start_ns),
                code_version=run.code_version,
                input_preview=run.input_preview or "",
            )
            for run in reversed(latest)
        ],
    )
