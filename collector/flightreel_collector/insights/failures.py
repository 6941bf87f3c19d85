"""Failures, grouped by graph, node and exception. A run counts once, where its failure began."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, computed_field
from sqlalchemy import ColumnElement, Connection, Row, func, select

from flightreel_collector.collector import Collector
from flightreel_collector.insights.periods import Period, gathered, integers
from flightreel_collector.runs import search
from flightreel_collector.runs.filters import RECOVERED, TROUBLES, RunFilters, Trouble
from flightreel_collector.storage.tables import runs
from flightreel_collector.storage.times import from_nanoseconds

EXAMPLES = 3

# The filters that also narrow where a failure was first seen.
_LASTING = {"name", "graph_id", "service", "environment", "replays", "replay_of"}

# For each trouble: which runs have it, and the columns that tell its groups apart.
_TROUBLES: dict[Trouble, tuple[Sequence[Any], Sequence[str]]] = {
    "error": (TROUBLES["error"], ("cause_node", "error_type")),
    "died": (TROUBLES["died"], ("cause_node",)),
    "marked_wrong": (TROUBLES["marked_wrong"], ()),
}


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
    trouble: Trouble
    """Runs whose process `died` have no exception, and those `marked_wrong` have no node either."""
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

    @computed_field  # type: ignore[prop-decorator]
    @property
    def filters(self) -> dict[str, str]:
        """With those that were given, these select exactly its runs."""
        labels = {"name": self.graph, "service": self.service}
        if self.trouble != "marked_wrong":
            labels["failed_node"] = self.node
        if self.trouble == "error":
            labels["error_type"] = self.error_type
        without = ",".join(name for name, value in labels.items() if not value)
        wanted = labels | {"trouble": self.trouble, "without": without}
        return {name: value for name, value in wanted.items() if value}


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
    trouble: Trouble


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
        recovered = func.count().filter(RECOVERED)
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
    found: list[tuple[_Key, Sequence[Any]]] = []
    for trouble, (having, causes) in _TROUBLES.items():
        columns = runs.c["name", "service", *causes]
        query = select(*columns, *aggregates).where(*having, *matching).group_by(*columns)
        found += [(_key(row, trouble), row[len(columns) :]) for row in connection.execute(query)]
    return found


def _key(row: Row[*tuple[Any, ...]], trouble: Trouble) -> _Key:
    cause = {name: row._mapping[name] for name in _TROUBLES[trouble][1]}
    return _Key(row.name, row.service, cause.get("cause_node"), cause.get("error_type"), trouble)


def _runs_at(
    connection: Connection, matching: Sequence[ColumnElement[bool]], starts: list[int]
) -> dict[_Key, list[Row[Any]]]:
    """By group, oldest first."""
    by_key: dict[_Key, list[Row[Any]]] = defaultdict(list)
    query = select(runs).where(runs.c.start_ns.in_(starts), *matching).order_by(runs.c.start_ns, runs.c.id)
    for trouble, (having, _) in _TROUBLES.items():
        for run in connection.execute(query.where(*having)):
            by_key[_key(run, trouble)].append(run)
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
        trouble=key.trouble,
        message=(latest[-1].error_message or "") if key.trouble == "error" else "",
        count=len(found.starts),
        recovered=found.recovered if key.trouble == "error" else 0,
        trend=trend,
        first_seen=from_nanoseconds(oldest.start_ns),
        last_seen=from_nanoseconds(found.starts[-1]),
        first_code_version=oldest.code_version,
        last_code_version=latest[-1].code_version,
        examples=[
            Example(
                run_id=run.id,
                step_id=None if key.trouble == "marked_wrong" else run.cause_step_id,
                started_at=from_nanoseconds(run.start_ns),
                code_version=run.code_version,
                input_preview=run.input_preview or "",
            )
            for run in reversed(latest)
        ],
    )
