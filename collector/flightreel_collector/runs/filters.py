"""The filters of a list of runs, and those of them that a run's own row can answer."""

import time
from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StringConstraints, field_validator, model_validator
from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Double,
    bindparam,
    case,
    exists,
    func,
    literal,
    literal_column,
    select,
    text,
)
from sqlalchemy.types import TypeEngine

from flightreel.core.external_ids import key_of
from flightreel.core.spanformat import SILENT_SECONDS, Kind, Status
from flightreel_collector.conventions.attributes import label
from flightreel_collector.runs.score_tests import scored
from flightreel_collector.storage.columns import SameLabel
from flightreel_collector.storage.debugger_tables import graphs, pauses, suite_runs
from flightreel_collector.storage.tables import HASHED, aliases, runs, steps
from flightreel_collector.storage.times import to_nanoseconds

_Text = Annotated[str, StringConstraints(max_length=1000)] | None
_Amount = Annotated[float, Field(ge=0, le=1e12)] | None
_Count = Annotated[int, Field(ge=0, le=10**15)] | None
_TROUBLE = "(error|died|marked_wrong|failed_or_recovered)"
_OPTIONAL = "(name|service|failed_node|error_type)"

Trouble = Literal["error", "died", "marked_wrong", "bad_score"]


class RunFilters(BaseModel):
    """A run must meet all that are given. An empty value is the same as none."""

    q: _Text = Field(default=None, description='Words, "a phrase", a prefix*, or the id of a run or step.')
    status: Status | Literal["recovered"] | None = Field(
        default=None, description="`recovered` is `ok` with a failed step."
    )
    name: _Text = None
    node: _Text = Field(default=None, description="It visited this node, or all of `one|other`.")
    tool: _Text = Field(default=None, description="It called this tool.")
    argument: _Text = Field(
        default=None, description="It called a tool, or `tool`, with `value` or `key=value`."
    )
    model: _Text = None
    service: _Text = None
    environment: _Text = None
    code_version: _Text = None
    graph_id: _Text = None
    module: _Text = Field(default=None, description="The module that builds its graph.")
    suite: _Text = None
    thread: _Text = None
    user: _Text = None
    tag: _Text = None
    external_id: _Text = None
    score: _Text = Field(
        default=None, description="It has a score such as `helpful<0.5`, `tone=rude`, or all of `one|other`."
    )
    error_type: _Text = Field(default=None, description="The class of the exception that caused its failure.")
    failed_node: _Text = Field(
        default=None, description="The node in which its failure began, or its process died."
    )
    erring_node: _Text = Field(default=None, description="A visit of this node failed, wherever that began.")
    trouble: Annotated[str, StringConstraints(pattern=rf"^{_TROUBLE}(,{_TROUBLE})*$")] | None = Field(
        default=None, description="Its kind of failure group, or those that the chart of errors counts."
    )
    without: Annotated[str, StringConstraints(pattern=rf"^{_OPTIONAL}(,{_OPTIONAL})*$")] | None = Field(
        default=None, description="Those of `name`, `service`, `failed_node` and `error_type` that it lacks."
    )
    since: datetime | None = Field(
        default=None, description="It started then or later. UTC unless a zone is given."
    )
    until: datetime | None = Field(default=None, description="It started before then.")
    min_duration_ms: _Amount = None
    max_duration_ms: _Amount = None
    min_tokens: _Count = None
    max_tokens: _Count = None
    pinned: bool | None = None
    wrong: bool | None = Field(default=None, description="Someone marked it as wrong.")
    replays: Literal["exclude", "include", "only"] = "exclude"
    replay_of: _Text = Field(default=None, description="The replays of this run, whatever `replays` says.")

    @field_validator("status", mode="before")
    @classmethod
    def _known_status(cls, given: Any) -> Any:
        if given not in (known := [*Status, "recovered"]):
            raise ValueError(f"Choose one of {', '.join(known)}")
        return given

    @field_validator("score")
    @classmethod
    def _readable_score(cls, given: str) -> str:
        scored(given)
        return given

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None and value != ""}


def _clock(read: Callable[[], float], of_type: TypeEngine[Any]) -> ColumnElement[Any]:
    """Read at each execution, so that a statement is built only once."""
    return bindparam(None, callable_=read, type_=of_type)


_NOW = _clock(lambda: time.time(), Double())
WAITING_PAUSE = (
    ~pauses.c.closed
    & (pauses.c.alive_until > _NOW)
    & (pauses.c.expires_at.is_(None) | (pauses.c.expires_at > _NOW))
)
_SILENT = runs.c.seen_ns < _clock(lambda: time.time_ns() - SILENT_SECONDS * 10**9, BigInteger())

RUN_STATUS: ColumnElement[str] = case(
    (runs.c.status != Status.RUNNING.value, runs.c.status),
    (runs.c.id.in_(select(pauses.c.run_id).where(WAITING_PAUSE)), literal(Status.PAUSED.value)),
    (_SILENT, literal(Status.UNFINISHED.value)),
    else_=runs.c.status,
)
"""A run's status now. What is stored cannot know that it waits for a person, or has fallen silent."""

# Spelled as their indexes are, so that both databases use those.
IS_OPEN = runs.c.status.in_([literal_column("'running'"), literal_column("'unfinished'")])
_IN_TROUBLE = text("(failed_steps > 0 OR marked_wrong)")
DIED = IS_OPEN & (Status.UNFINISHED.value == RUN_STATUS)
FAILED = (runs.c.status == Status.FAILED) | DIED
RECOVERED = (runs.c.status == Status.OK) & (runs.c.failed_steps > 0)
TROUBLES: dict[str, tuple[Any, ...]] = {
    "error": (_IN_TROUBLE, runs.c.failed_steps > 0),
    "died": (DIED, runs.c.failed_steps == 0),
    "marked_wrong": (_IN_TROUBLE, runs.c.marked_wrong),
    "failed_or_recovered": (FAILED | RECOVERED,),
}
"""A page counts by these, and its links list by them."""


def row_conditions(filters: RunFilters) -> list[ColumnElement[bool]]:
    found: list[ColumnElement[bool]] = [runs.c.start_ns.is_not(None)]
    labels = {
        runs.c.name: filters.name,
        runs.c.service: filters.service,
        runs.c.environment: filters.environment,
        runs.c.code_version: filters.code_version,
        runs.c.graph_id: filters.graph_id,
        runs.c.thread_id: filters.thread,
        runs.c.user_id: filters.user,
        runs.c.error_type: filters.error_type,
        runs.c.cause_node: filters.failed_node,
        runs.c.replay_of: filters.replay_of and filters.replay_of.lower(),
    }
    for column, value in labels.items():
        if value:
            wanted = literal(label(value), column.type)
            found.append(SameLabel(column, wanted) if column.name in HASHED else column == wanted)
    if filters.external_id:
        found.append(
            runs.c.id.in_(select(aliases.c.run_id).where(aliases.c.key == key_of(filters.external_id)))
        )
    if filters.score:
        found += scored(filters.score)
    if filters.module:
        found.append(runs.c.graph_id.in_(select(graphs.c.id).where(graphs.c.module == label(filters.module))))
    if filters.suite:
        found.append(
            runs.c.id.in_(select(suite_runs.c.run_id).where(suite_runs.c.suite == label(filters.suite)))
        )
    if filters.failed_node:
        found.append((runs.c.failed_steps > 0) | DIED)
    for name in set(filters.erring_node.split("|")) if filters.erring_node else ():
        visit = (steps.c.kind == Kind.NODE.value) & (steps.c.name == label(name))
        failed = exists().where(steps.c.run_id == runs.c.id, visit, steps.c.status == Status.FAILED.value)
        found += runs.c.failed_steps > 0, failed.correlate_except(steps)
    for name in set(filters.trouble.split(",")) if filters.trouble else ():
        found += TROUBLES[name]
    for name in set(filters.without.split(",")) if filters.without else ():
        found.append(func.coalesce(runs.c["cause_node" if name == "failed_node" else name], "") == "")
    flags = {runs.c.pinned: filters.pinned, runs.c.marked_wrong: filters.wrong}
    if filters.replays != "include" and not filters.replay_of:
        flags[runs.c.is_replay] = filters.replays == "only"
    found += [column if wanted else ~column for column, wanted in flags.items() if wanted is not None]
    if filters.status == "recovered":
        found.append(RECOVERED)
    elif filters.status:
        stored = sorted({str(filters.status), Status.RUNNING.value})  # what an index can test
        found += runs.c.status.in_(stored), RUN_STATUS.in_([str(filters.status)])
    if filters.since:
        found.append(runs.c.start_ns >= to_nanoseconds(filters.since))
    if filters.until:
        found.append(runs.c.start_ns < to_nanoseconds(filters.until))
    found += _within(runs.c.duration_ns, filters.min_duration_ms, filters.max_duration_ms, 10**6)
    found += _within(runs.c.prompt_tokens + runs.c.completion_tokens, filters.min_tokens, filters.max_tokens)
    return found


def _within(
    value: ColumnElement[int], least: float | None, most: float | None, unit: int = 1
) -> list[ColumnElement[bool]]:
    bounds = [] if least is None else [value >= round(least * unit)]
    return bounds if most is None else [*bounds, value <= round(most * unit)]
