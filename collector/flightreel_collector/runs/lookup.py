"""From what someone typed to a run's row, and from the row to a `Run`."""

import re
from collections.abc import Sequence
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Row, bindparam, select

from flightreel.core.external_ids import key_of
from flightreel.core.spanformat import Status
from flightreel.schema.payloads import error_text
from flightreel.schema.runs import Run
from flightreel_collector.errors import Conflict, NotFound
from flightreel_collector.runs.filters import RUN_STATUS
from flightreel_collector.storage.scores import run_named
from flightreel_collector.storage.tables import runs
from flightreel_collector.storage.times import from_nanoseconds

_PREFIX = re.compile(r"[0-9a-f]{1,32}")
_AS_STORED = (
    *("id", "name", "step_count", "failed_steps", "prompt_tokens", "completion_tokens", "thread_id"),
    *("replay_of", "replay_id", "resumes", "service", "environment", "code_version", "graph_id"),
    *("user_id", "pinned", "marked_wrong"),
)
_CONVERTED = (
    "start_ns",
    "duration_ns",
    "tags",
    "input_preview",
    "error_type",
    "error_message",
    "cause_step_id",
    "external_ids",
    "scores",
    "caller",
)
_COLUMNS = (*runs.c[*_AS_STORED, *_CONVERTED], RUN_STATUS.label("status"))
_BY_ID = select(*_COLUMNS).where(runs.c.id == bindparam("first"), runs.c.step_count > 0)
_BY_PREFIX = (
    select(*_COLUMNS)
    .where(runs.c.id >= bindparam("first"), runs.c.id <= bindparam("last"), runs.c.step_count > 0)
    .limit(2)
)


def run_columns() -> Sequence[ColumnElement[Any]]:
    """What `to_run` needs."""
    return _COLUMNS


def to_run(row: Row[*tuple[Any, ...]]) -> Run:
    values = row._mapping
    return Run(
        **{name: values[name] for name in _AS_STORED},
        status=row.status,
        started_at=from_nanoseconds(row.start_ns),
        duration_ms=row.duration_ns / 1e6,
        tags=orjson.loads(row.tags or "[]"),
        external_ids=orjson.loads(row.external_ids or "[]"),
        scores=orjson.loads(row.scores or "[]"),
        input_preview=row.input_preview or "",
        error_preview=error_text(row.error_type, row.error_message) or "",
        cause_step_id=row.cause_step_id if row.failed_steps or row.status == Status.UNFINISHED else None,
    )


def find_run(connection: Connection, reference: str) -> Row[*tuple[Any, ...]]:
    """By its id, an external id or a prefix of its id. Of runs that share an external id, the latest."""
    key, prefix = key_of(reference), reference.strip().lower()
    if row := connection.execute(_BY_ID, {"first": key}).first():
        return row
    if (named := run_named(connection, key)) and (
        row := connection.execute(_BY_ID, {"first": named}).first()
    ):
        return row
    if not _PREFIX.fullmatch(prefix):
        raise NotFound(
            f"There is no run {reference[:80]!r}: a run's id is 32 hex digits, and none has this external id."
        )
    rows = connection.execute(_BY_PREFIX, {"first": prefix, "last": prefix.ljust(32, "f")}).all()
    if not rows:
        raise NotFound(f"There is no run {prefix}. It may have expired, or not have arrived yet.")
    if len(rows) > 1:
        raise Conflict(f"Several runs start with {prefix}, such as {rows[0].id} and {rows[1].id}.")
    return rows[0]
