"""Failures, grouped by graph, node and exception. A run counts once, where its failure began."""

from collections import Counter, defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from pydantic import BaseModel, computed_field
from sqlalchemy import Connection, func, select

from flightreel_collector.collector import Collector
from flightreel_collector.errors import Unavailable
from flightreel_collector.insights import triage
from flightreel_collector.insights.groups import IN_ANY_GROUP, Conditions, Groups, Key
from flightreel_collector.insights.periods import Period, gathered, integers
from flightreel_collector.insights.triage import State, Triage
from flightreel_collector.runs.filters import RECOVERED, RunFilters, Trouble
from flightreel_collector.runs.matching import conditions
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import runs
from flightreel_collector.storage.times import from_nanoseconds

EXAMPLES = 3
_IN_A_STEP = ("error", "died")

# The filters that also narrow where a failure was first seen.
_LASTING = {"name", "graph_id", "service", "environment", "replays", "replay_of"}


class Example(BaseModel):
    run_id: str
    step_id: str | None
    started_at: datetime
    code_version: str | None
    input_preview: str


class FailureGroup(Triage):
    id: str
    graph: str
    service: str | None
    node: str | None
    error_type: str | None
    trouble: Trouble
    """Runs whose process `died` have no exception, and those `marked_wrong` have no node either."""
    score: str | None
    """Of those with a `bad_score`, the test that it meets, such as `helpful<0.5`."""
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
        if self.trouble in _IN_A_STEP:
            labels["failed_node"] = self.node
        if self.trouble == "error":
            labels["error_type"] = self.error_type
        without = ",".join(name for name, value in labels.items() if not value)
        wanted = (
            labels
            | ({"score": self.score} if self.score else {"trouble": self.trouble})
            | {"without": without}
        )
        return {name: value for name, value in wanted.items() if value}


class Failures(BaseModel):
    items: list[FailureGroup]
    """Regressions first, and then the most frequent."""
    groups: int
    """How many there are, beyond the limit too."""
    states: dict[State, int]
    """How many groups are in each state, whichever were asked for."""
    start: datetime
    end: datetime
    """The range that the trends cover."""


@dataclass
class _Found:
    key: Key
    starts: list[int]
    recovered: int


def list_failures(
    collector: Collector,
    filters: RunFilters,
    limit: int = 100,
    buckets: int = 24,
    states: Collection[State] = (),
) -> Failures:
    with suppress(Unavailable):  # a full disk must not hide the list
        triage.catch_up(collector)
    given = filters.model_dump(include=set(RunFilters.model_fields), exclude_none=True)
    ever = RunFilters(**{name: given[name] for name in _LASTING if name in given})
    with collector.db.read() as connection:
        matching = conditions(collector, connection, filters, IN_ANY_GROUP)
        groups, decided = Groups(connection), defaultdict(Triage, triage.states_of(connection))
        recovered = func.count().filter(RECOVERED)
        found = [
            _Found(key, integers(starts), survived)
            for key, (starts, survived) in groups.totals(matching, gathered(runs.c.start_ns), recovered)
        ]
        state = {group.key: decided[group.key.id].state for group in found}
        found = [group for group in found if not states or state[group.key] in states]
        found.sort(key=lambda group: (-len(group.starts), -group.starts[-1], str(group.key)))
        found.sort(key=lambda group: state[group.key] != "regressed")
        shown = found[:limit]
        origins = {group.key: group.starts[0] for group in shown}
        in_scope = matching
        if shown and given.keys() - _LASTING:
            in_scope = conditions(collector, connection, ever)
            troubles = {key.trouble for key in origins}
            earliest = dict(groups.totals(in_scope, func.min(runs.c.start_ns), troubles=troubles))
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
            _group(
                group,
                period,
                latest[group.key][-EXAMPLES:],
                oldest[group.key][0],
                decided[group.key.id],
                groups,
            )
            for group in shown
            if latest[group.key] and oldest[group.key]  # unless retention took them meanwhile
        ],
        groups=len(found),
        states=Counter(state.values()),
        start=period.edge(0),
        end=period.edge(buckets),
    )


def _runs_at(connection: Connection, matching: Conditions, starts: list[int]) -> dict[Key, list[Row]]:
    """By group, oldest first."""
    by_key = defaultdict(list)
    wanted = [runs.c.start_ns.in_(starts), *matching]
    run_ids = connection.scalars(select(runs.c.id).where(*wanted)).all()
    for key, run in Groups(connection, run_ids).runs(wanted):
        by_key[key].append(run)
    return by_key


def _group(
    found: _Found, period: Period, latest: list[Row], oldest: Row, decided: Triage, groups: Groups
) -> FailureGroup:
    key = found.key
    return FailureGroup(
        **dict(decided),
        id=key.id,
        score=key.score and key.score + groups.bad_scores.rule(key.score),
        graph=key.graph or "",
        service=key.service,
        node=key.node,
        error_type=key.error_type,
        trouble=key.trouble,
        message=(latest[-1].error_message or "") if key.trouble == "error" else "",
        count=len(found.starts),
        recovered=found.recovered if key.trouble == "error" else 0,
        trend=period.counts(found.starts),
        first_seen=from_nanoseconds(oldest.start_ns),
        last_seen=from_nanoseconds(found.starts[-1]),
        first_code_version=oldest.code_version,
        last_code_version=latest[-1].code_version,
        examples=[
            Example(
                run_id=run.id,
                step_id=run.cause_step_id if key.trouble in _IN_A_STEP else None,
                started_at=from_nanoseconds(run.start_ns),
                code_version=run.code_version,
                input_preview=run.input_preview or "",
            )
            for run in reversed(latest)
        ],
    )
