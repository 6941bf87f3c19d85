"""Writes scores. Each first waits under the id that it names, and moves to its run once that is here."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import orjson
from sqlalchemy import Connection, Table, delete, func, insert, select, update

from flightreel.core import scores as limits
from flightreel.schema.scores import Score
from flightreel_collector.storage import deletions
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.direct import look_up
from flightreel_collector.storage.feedback_tables import early_scores
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import aliases, runs, scores, triage_queue
from flightreel_collector.storage.times import from_nanoseconds, to_nanoseconds

APPLICATION = "application"
"""The author of what the SDK sends, with whichever key."""
EARLY_DAYS = 30
FULL = f"a run holds at most {limits.MOST} scores"

_RACE_SECONDS = 120
_PER_QUERY = 1000
_FIELDS = ("name", "author", "number", "label", "comment", "created_ns", "received_ns")


def run_named(connection: Connection, key: str) -> str | None:
    """The run with this id, or else the latest with this external id."""
    return runs_named(connection, [key]).get(key)


def runs_named(connection: Connection, keys: Collection[str]) -> dict[str, str]:
    aliased = select(aliases.c.key, runs.c.id).join(runs, runs.c.id == aliases.c.run_id)
    aliased = aliased.where(aliases.c.key.in_(keys), runs.c.step_count > 0, ~runs.c.is_replay)
    found = {row.key: row.id for row in connection.execute(aliased.order_by(runs.c.start_ns, runs.c.id))}
    own = connection.scalars(select(runs.c.id).where(runs.c.id.in_(keys), runs.c.step_count > 0))
    return found | {run_id: run_id for run_id in own}


def accept(db: Database, given: Sequence[tuple[str, Score]]) -> int:
    """Takes scores by their runs' keys, and returns for how many there was no room. Safe to repeat."""
    refused = 0
    with db.write() as connection:
        keys = {key for key, _ in given}
        subjects: list[deletions.Subject] = [each for key in keys for each in (("run", key), ("alias", key))]
        gone = {key for _, key in deletions.times_of(connection, subjects)}
        for key, score in sorted(given, key=lambda pair: (pair[0], pair[1].name)):
            if key not in gone or run_named(connection, key):
                refused += not _put(db, connection, early_scores, key, columns_of(score))
    return refused + settle(db, keys)


def waiting_among(connection: Connection, keys: Sequence[str]) -> list[str]:
    query = "SELECT DISTINCT key FROM early_scores WHERE key IN ({})"
    return [key for (key,) in look_up(connection, query, keys)]


def settle(db: Database, keys: Collection[str]) -> int:
    """Moves scores to the runs that have arrived, and returns for how many there was no room."""
    refused, ordered = 0, sorted(keys)
    for start in range(0, len(ordered), _PER_QUERY):
        by_run = defaultdict(list)
        with db.read() as connection:
            for key, run_id in runs_named(connection, ordered[start : start + _PER_QUERY]).items():
                by_run[run_id].append(key)
        if not by_run:
            continue
        with db.write() as connection:
            for run_id, own in sorted(by_run.items()):  # the order in which ingest locks
                lock = update(runs).where(runs.c.id == run_id).values(version=runs.c.version + 1)
                if connection.execute(lock).rowcount:
                    taken = delete(early_scores).where(early_scores.c.key.in_(own))
                    rows = connection.execute(taken.returning(*early_scores.c[_FIELDS])).mappings().all()
                    refused += add(db, connection, run_id, rows)
    return refused


def tidy(db: Database, seconds: int = _RACE_SECONDS) -> None:
    """Settles what arrived just as its run did, when neither saw the other, and drops what waited in vain."""
    now_ns, received = time.time_ns(), early_scores.c.received_ns
    expired = received < now_ns - EARLY_DAYS * 86_400 * 10**9
    with db.read() as connection:
        keys = set(connection.scalars(select(early_scores.c.key).where(received > now_ns - seconds * 10**9)))
        any_expired = connection.scalar(select(received).where(expired).limit(1))
    settle(db, keys)
    if any_expired:
        with db.write() as connection:
            connection.execute(delete(early_scores).where(expired))


def add(db: Database, connection: Connection, run_id: str, rows: Iterable[Mapping[Any, Any]]) -> int:
    """Call it with the run locked. Returns for how many there was no room."""
    arrived = {"received_ns": time.time_ns()}
    refused = sum(not _put(db, connection, scores, run_id, {**row, **arrived}) for row in rows)
    note_change(connection, run_id)
    return refused


def note_change(connection: Connection, run_id: str) -> None:
    """Copies the values to the run's row, where lists read them, and has the run's failures looked at."""
    brief = [score.model_dump(include={"name", "value"}) for score in of_run(connection, run_id)]
    change = update(runs).where(runs.c.id == run_id)
    change = change.values(scores=orjson.dumps(brief).decode(), version=runs.c.version + 1)
    version = connection.scalar(change.returning(runs.c.version))
    connection.execute(insert(triage_queue).values(run_id=run_id, version=version))


def of_run(connection: Connection, run_id: str) -> list[Score]:
    query = select(scores).where(scores.c.run_id == run_id).order_by(scores.c.name, scores.c.author)
    return [to_score(row) for row in connection.execute(query)]


def columns_of(score: Score) -> dict[str, Any]:
    value = score.value
    return {
        "name": score.name,
        "author": score.author,
        "number": None if isinstance(value, str) else float(value),
        "label": None if isinstance(value, float) else limits.written(value),
        "comment": score.comment or None,
        "created_ns": to_nanoseconds(score.created_at),
        "received_ns": time.time_ns(),
    }


def to_score(row: Row) -> Score:
    value = row.label if row.number is None else row.number if row.label is None else bool(row.number)
    return Score(**row._mapping, value=value, created_at=from_nanoseconds(row.created_ns))


def _put(db: Database, connection: Connection, table: Table, owner: str, columns: Mapping[str, Any]) -> bool:
    """The later of two scores stands, in whichever order they come. False if there is no room."""
    owner_column = table.primary_key.columns[0]
    another = (table.c.name != columns["name"]) | (table.c.author != columns["author"])
    if (connection.scalar(select(func.count()).where(owner_column == owner, another)) or 0) >= limits.MOST:
        return False
    statement = db.insert(table).values({owner_column.name: owner, **columns})
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=list(table.primary_key),
            set_=dict(columns),
            where=table.c.created_ns < columns["created_ns"],
        )
    )
    return True
