"""From what someone typed to a run's row, and from the row to a `Run`."""

import re
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, Row, select

from flightreel.models import Run
from flightreel.payloads import error_text
from flightreel_collector.errors import Conflict, NotFound
from flightreel_collector.services.filters import moment, run_status
from flightreel_collector.services.search import id_starts
from flightreel_collector.storage.tables import runs

_PREFIX = re.compile(r"[0-9a-f]{1,32}")
_AS_STORED = (
    *("id", "name", "step_count", "failed_steps", "prompt_tokens", "completion_tokens", "thread_id"),
    *("replay_of", "replay_id", "resumes", "service", "environment", "code_version", "graph_id"),
    *("user_id", "pinned", "marked_wrong", "cause_step_id"),
)
_CONVERTED = ("start_ns", "duration_ns", "tags", "input_preview", "error_type", "error_message")


def run_columns() -> list[ColumnElement[Any]]:
    """What `to_run` needs."""
    return [*runs.c[*_AS_STORED, *_CONVERTED], run_status().label("status")]


def to_run(row: Row[*tuple[Any, ...]]) -> Run:
    values = row._mapping
    return Run(
        **{name: values[name] for name in _AS_STORED},
        status=row.status,
        started_at=moment(row.start_ns),
        duration_ms=row.duration_ns / 1e6,
        tags=orjson.loads(row.tags or "[]"),
        input_preview=row.input_preview or "",
        error_preview=error_text(row.error_type, row.error_message) or "",
    )


def find_run(connection: Connection, id_or_prefix: str) -> Row[*tuple[Any, ...]]:
    prefix = id_or_prefix.strip().lower()
    if not _PREFIX.fullmatch(prefix):
        raise NotFound(f"There is no run {id_or_prefix[:80]!r}: a run's id is 32 hex digits.")
    named = runs.c.id == prefix if len(prefix) == 32 else id_starts(prefix)
    rows = connection.execute(select(*run_columns()).where(named, runs.c.step_count > 0).limit(2)).all()
    if not rows:
        raise NotFound(f"There is no run {prefix}. It may have expired, or not have arrived yet.")
    if len(rows) > 1:
        raise Conflict(f"Several runs start with {prefix}, such as {rows[0].id} and {rows[1].id}.")
    return rows[0]
