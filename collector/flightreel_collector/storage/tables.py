"""The tables of run data. Each has the run's id first in its key, so that Citus can distribute it.

Ids are lower-case hex, and times are nanoseconds since the epoch.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Double, Index, Integer, LargeBinary, false, text
from sqlmodel import Field, SQLModel

from flightreel_collector.storage.columns import Label

_ORDER = ("start_ns", "id")
_STARTED = "start_ns IS NOT NULL"
_FILTERED = (
    *("is_replay", "status", "failed_steps", "duration_ns", "prompt_tokens", "completion_tokens", "serial"),
    *("name", "service", "environment", "code_version", "graph_id", "pinned", "marked_wrong", "error_type"),
    *("step_count", "cause_node"),
)
HASHED = ("name", "service", "environment", "code_version", "graph_id", "error_type", "cause_node")
"""Postgres indexes the hashes of these labels, since together they may not fit an entry."""
_FILTERED_ON_POSTGRES = (
    *("is_replay", "pinned", "marked_wrong", "duration_ns", text("(prompt_tokens + completion_tokens)")),
    *(text(f"hashtext({name})") for name in HASHED),
)
USAGE_AMOUNTS = (
    *("calls", "prompt_tokens", "completion_tokens", "cached_tokens"),
    *("cache_write_tokens", "cache_write_1h_tokens", "input_audio_tokens", "output_audio_tokens"),
    "web_searches",
)
USAGE_LABELS = ("start_ns", "serial", "is_replay", "status", "name", "service", "environment", "user_id")
_USAGE_COVERED = (
    "start_ns",
    "is_replay",
    "serial",
    "status",
    "service",
    "environment",
    *USAGE_AMOUNTS,
)


def _key(column_type: Any = Label) -> Any:
    return Field(primary_key=True, sa_type=column_type, sa_column_kwargs={"autoincrement": False})


def _label() -> Any:
    return Field(sa_type=Label)


def _number() -> Any:
    return Field(sa_type=BigInteger, sa_column_kwargs={"server_default": text("0")})


def _flag() -> Any:
    return Field(sa_type=Boolean, sa_column_kwargs={"server_default": false()})


def _partial(name: str, *columns: Any, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


class RunRow(SQLModel, table=True):
    """What a run's steps add up to. It has no start, and is shown nowhere, until a step arrives."""

    __tablename__ = "runs"
    __table_args__ = (
        # A filter is tested in the index, without a visit to the row.
        _partial("runs_by_start", *_ORDER, *_FILTERED_ON_POSTGRES, where=_STARTED).ddl_if(
            dialect="postgresql"
        ),
        _partial("runs_to_filter", *_ORDER, *_FILTERED, where=_STARTED).ddl_if(dialect="sqlite"),
        _partial("runs_by_thread", "thread_id", "start_ns", where="thread_id IS NOT NULL"),
        _partial("runs_by_user", "user_id", "start_ns", where="user_id IS NOT NULL"),
        _partial("runs_by_original", "replay_of", where="replay_of IS NOT NULL"),
        _partial("runs_by_caller", "caller", where="caller IS NOT NULL"),
        _partial("runs_by_serial", "serial", where="serial IS NOT NULL"),
        _partial("runs_in_trouble", "start_ns", where="failed_steps > 0 OR marked_wrong"),
        _partial("runs_open", "start_ns", where="status IN ('running', 'unfinished')").ddl_if(
            dialect="sqlite"
        ),
        _partial("runs_not_ok", "status", "start_ns", where="status <> 'ok'").ddl_if(dialect="postgresql"),
        Index("runs_by_arrival", "created_ns"),
    )

    id: str = _key()
    start_ns: int | None = Field(sa_type=BigInteger)
    duration_ns: int = _number()
    status: str | None = _label()
    """`running` stays until more arrives: read it through `services.filters.RUN_STATUS`."""
    is_replay: bool = _flag()
    pinned: bool = _flag()
    marked_wrong: bool = _flag()
    resumes: bool = _flag()
    step_count: int = _number()
    failed_steps: int = _number()
    prompt_tokens: int = _number()
    completion_tokens: int = _number()
    created_ns: int = _number()
    """When its first span arrived, by the collector's clock."""
    seen_ns: int = _number()
    """When its latest span or heartbeat arrived."""
    version: int = _number()
    """Grows with every batch."""
    stored_bytes: int = _number()
    """About how much room it takes, rows and index included."""
    serial: int | None = Field(sa_type=BigInteger)
    """Its row in SQLite's search index."""
    name: str | None = _label()
    service: str | None = _label()
    environment: str | None = _label()
    code_version: str | None = _label()
    graph_id: str | None = _label()
    thread_id: str | None = _label()
    user_id: str | None = _label()
    replay_id: str | None = _label()
    replay_of: str | None = _label()

    # Where the failure began: the innermost step of the chain of failed steps that ended last.
    # In a run that is open and has no failed step, the step that it has reached.
    cause_step_id: str | None = _label()
    cause_name: str | None = _label()
    cause_node: str | None = _label()
    """The node that holds that step, or where none does, the step's own name."""
    error_type: str | None = _label()
    error_message: str | None = _label()

    tags: str | None = _label()
    """A JSON array."""
    input_preview: str | None = _label()
    ranks: str | None = _label()
    """JSON: which steps supplied the columns above, so that arrival order does not matter."""
    external_ids: str | None = _label()
    """A JSON array. They are looked up in `aliases`."""
    caller: str | None = _label()
    """TRACE-SPAN: where in another run, or in the application's own trace, it was started."""
    scores: str | None = _label()
    """JSON: the names and values of its rows in `scores`, for lists."""


class StepRow(SQLModel, table=True):
    """A step without its payloads. While it is open, the row stands for its start record."""

    __tablename__ = "steps"
    __table_args__ = ({"sqlite_with_rowid": False},)

    run_id: str = _key()
    id: str = _key()
    parent_id: str | None = _label()
    name: str = _label()
    kind: str = _label()
    status: str = _label()
    """`running` if open: it then reads `unfinished` once its run is no longer running."""
    start_ns: int = Field(sa_type=BigInteger)
    end_ns: int | None = Field(sa_type=BigInteger)
    frame: int
    byte_offset: int
    error_type: str | None = _label()
    error_message: str | None = _label()
    model: str | None = _label()
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    response_id: str | None = _label()
    duplicate: bool
    """Another step reports the same model call, so sums leave this one out."""
    superstep: int | None
    key: str | None = _label()
    origin: str | None = _label()
    edited: bool
    held: bool
    replays_step: str | None = _label()
    provider: str | None = _label()
    host: str | None = _label()
    extra_usage: str | None = _label()
    """JSON: the counts that have prices of their own, such as tokens written to a cache."""


class FrameRow(SQLModel, table=True):
    """Spans of one run, compressed together. See `storage.frames`."""

    __tablename__ = "frames"

    run_id: str = _key()
    number: int = _key(Integer)
    base: int | None
    data: bytes = Field(sa_type=LargeBinary)


class LargeValueRow(SQLModel, table=True):
    __tablename__ = "large_values"
    __table_args__ = ({"sqlite_with_rowid": False},)

    run_id: str = _key()
    hash: str = _key()
    frame: int
    byte_offset: int


class DropRow(SQLModel, table=True):
    """A producer's report, on one of its spans, of steps that it had to drop."""

    __tablename__ = "drops"

    run_id: str = _key()
    span_id: str = _key()
    service: str | None = _label()
    steps: int
    time_ns: int = Field(sa_type=BigInteger)


class NoteRow(SQLModel, table=True):
    __tablename__ = "notes"

    run_id: str = _key()
    id: str = _key()
    step_id: str = _label()
    author: str = _label()
    body: str = _label()
    created_ns: int = Field(sa_type=BigInteger)


class AliasRow(SQLModel, table=True):
    __tablename__ = "aliases"
    __table_args__ = (Index("aliases_by_key", "key"), {"sqlite_with_rowid": False})

    run_id: str = _key()
    key: str = _key()
    """Of an external id."""


class ScoreRow(SQLModel, table=True):
    """A truth has both a number, 0 or 1, and a label."""

    __tablename__ = "scores"

    run_id: str = _key()
    name: str = _key()
    author: str = _key()
    number: float | None = Field(sa_type=Double)
    label: str | None = _label()
    comment: str | None = _label()
    created_ns: int = Field(sa_type=BigInteger)
    received_ns: int = Field(index=True, sa_type=BigInteger)


class UsageRow(SQLModel, table=True):
    """Model calls of one run that are priced alike. See `storage.usage`."""

    __tablename__ = "usage"
    __table_args__ = (
        Index("usage_by_start", "start_ns").ddl_if(dialect="postgresql"),
        # SQLite groups by sorting, unless an index has the order already.
        Index("usage_by_tariff", "tariff", "name", "day", *_USAGE_COVERED).ddl_if(dialect="sqlite"),
        Index("usage_by_user", "user_id", "tariff", "day", "name", *_USAGE_COVERED).ddl_if(dialect="sqlite"),
    )

    run_id: str = _key()
    number: int = _key(Integer)
    tariff: str = _label()
    day: int

    calls: int = Field(sa_type=BigInteger)
    prompt_tokens: int = Field(sa_type=BigInteger)
    completion_tokens: int = Field(sa_type=BigInteger)
    cached_tokens: int = Field(sa_type=BigInteger)
    cache_write_tokens: int = Field(sa_type=BigInteger)
    cache_write_1h_tokens: int = Field(sa_type=BigInteger)
    input_audio_tokens: int = Field(sa_type=BigInteger)
    output_audio_tokens: int = Field(sa_type=BigInteger)
    web_searches: int = Field(sa_type=BigInteger)

    # Copies of the run's columns, which spare the usual filters a join.
    start_ns: int = Field(sa_type=BigInteger)
    serial: int | None = Field(sa_type=BigInteger)
    is_replay: bool
    status: str | None = _label()
    name: str | None = _label()
    service: str | None = _label()
    environment: str | None = _label()
    user_id: str | None = _label()


class TriageRow(SQLModel, table=True):
    """A run that has failed or was judged, until `insights.triage` has looked at it."""

    __tablename__ = "triage_queue"
    __table_args__ = ({"sqlite_with_rowid": False},)

    run_id: str = _key()
    version: int = _key(BigInteger)


runs = SQLModel.metadata.tables["runs"]
steps = SQLModel.metadata.tables["steps"]
frames = SQLModel.metadata.tables["frames"]
large_values = SQLModel.metadata.tables["large_values"]
drops = SQLModel.metadata.tables["drops"]
notes = SQLModel.metadata.tables["notes"]
aliases = SQLModel.metadata.tables["aliases"]
scores = SQLModel.metadata.tables["scores"]
usage = SQLModel.metadata.tables["usage"]
triage_queue = SQLModel.metadata.tables["triage_queue"]

PARTS_OF_A_RUN = (steps, frames, large_values, drops, notes, aliases, scores, usage, triage_queue)
"""With `runs` and the search index, all that is distributed by run, and deleted with it."""
