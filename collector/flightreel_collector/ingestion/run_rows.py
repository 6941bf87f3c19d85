"""Locks the rows of a request's runs, and writes them back."""

from collections.abc import Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from flightreel_collector.ingestion.header import COLUMNS
from flightreel_collector.storage.direct import Direct, Target

Columns = Mapping[str, Any]

_RUNS_PER_LOCK = 1000
_LOCKED = ("id", "version", "created_ns", *COLUMNS)
_LOCK = f"""
    INSERT INTO runs (id, version, created_ns) VALUES {{}}
    ON CONFLICT (id) DO UPDATE SET version = runs.version + 1
    RETURNING {", ".join(_LOCKED)}"""

_PROGRESS = (
    *("duration_ns", "step_count", "prompt_tokens", "completion_tokens", "seen_ns", "stored_bytes", "ranks"),
    *("cause_step_id", "cause_name", "cause_node"),
)
"""All that most steps change. SQLite writes the index of every column that is set, changed or not."""
_the_rest = itemgetter(*(name for name in COLUMNS if name not in _PROGRESS))


def _setting(names: Sequence[str]) -> Target:
    """Unlike an UPDATE, it takes many rows, and a kept plan of it never reads the whole table."""
    changes = ", ".join(f"{name} = excluded.{name}" for name in names)
    return Target("runs", ("id", *names), f"ON CONFLICT (id) DO UPDATE SET {changes}")


_SET_PROGRESS, _SET_ALL = _setting(_PROGRESS), _setting(COLUMNS)


def lock(direct: Direct, run_ids: Iterable[str], now_ns: int) -> list[dict[str, Any]]:
    """Creates or locks each run's row. All writers go in the order of the ids, so none deadlocks."""
    ordered, rows = sorted(run_ids), []
    for start in range(0, len(ordered), _RUNS_PER_LOCK):
        portion = ordered[start : start + _RUNS_PER_LOCK]
        values = [part for run_id in portion for part in (run_id, now_ns)]
        rows += direct.query(_LOCK.format(", ".join(["(?, 1, ?)"] * len(portion))), values)
    return [dict(zip(_LOCKED, row, strict=True)) for row in rows]


def update(direct: Direct, runs: Sequence[tuple[Columns, Columns]]) -> None:
    """Takes each run as `lock` gave it, and its new columns."""
    # A new run has been given its serial since, which is not stored yet.
    progress_only = all(old["version"] > 1 and _the_rest(old) == _the_rest(new) for old, new in runs)
    target = _SET_PROGRESS if progress_only else _SET_ALL
    values = itemgetter(*target.columns[1:])
    direct.add(target, [(before["id"], *values(after)) for before, after in runs])
