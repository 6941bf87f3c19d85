"""Deletes runs: on request, or when they are too old or take too much room. Always in small batches."""

import time
from collections.abc import Sequence
from datetime import timedelta
from itertools import accumulate

from sqlalchemy import ColumnElement, Connection, func, select, update

from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.conventions.attributes import label
from flightreel_collector.debugger.forgetting import forget_runs
from flightreel_collector.roles import LOCAL_USER, Principal
from flightreel_collector.runs.lookup import find_run
from flightreel_collector.storage import deletions
from flightreel_collector.storage.debugger_tables import suite_runs
from flightreel_collector.storage.scrubbing import Scrubber, rebuild_if_doubled
from flightreel_collector.storage.shrinking import shrink
from flightreel_collector.storage.tables import runs

_BATCH_RUNS = 100
_BATCH_BYTES = 2 << 20
_IN_NO_SUITE = runs.c.id.not_in(select(suite_runs.c.run_id))
_Condition = ColumnElement[bool]


def delete_run(collector: Collector, run_id: str, who: Principal = LOCAL_USER) -> int:
    """Even if it is pinned, and with its replays, which hold its data. Returns how many runs went."""
    with collector.db.read() as connection:
        run_id = find_run(connection, run_id).id
    return _delete_with_replays(collector, who, ("run", run_id))


def delete_thread(collector: Collector, thread_id: str, who: Principal = LOCAL_USER) -> int:
    return _delete_with_replays(collector, who, ("thread", label(thread_id) or ""))


def delete_user(collector: Collector, user_id: str, who: Principal = LOCAL_USER) -> int:
    return _delete_with_replays(collector, who, ("user", label(user_id) or ""))


class Expiry:
    """Applies the retention settings and finishes deletions, one batch for each call."""

    def __init__(self, collector: Collector) -> None:
        self._collector = collector
        self._excess_bytes = 0
        self._measured = 0.0
        self._deleting = False
        self._unmerged_bytes = 0

    def __call__(self) -> bool:
        """Whether there may be more to do."""
        db, was_deleting = self._collector.db, self._deleting
        scrubber = self._collector.shared(Scrubber)
        self._deleting = self._expire()
        if was_deleting and not self._deleting:
            rebuild_if_doubled(db)
            # Until a merge, a deleted word takes twice its room in SQLite's index.
            if db.is_sqlite and self._unmerged_bytes > stored_bytes(self._collector) // 4:
                self._unmerged_bytes = 0
                scrubber.begin(db)
        return scrubber.advance(db) or self._deleting or shrink(db)

    def _expire(self) -> bool:
        settings = self._collector.settings
        if age := settings.retention_age:
            cutoff = max(time.time_ns() - age // timedelta(microseconds=1) * 1000, 0)
            if self._delete_oldest(_BATCH_BYTES, runs.c.created_ns < cutoff, runs.c.seen_ns < cutoff):
                return True
        if settings.retention_bytes is None:
            return False
        # Adding up every run is too slow to repeat for each batch. But other collectors delete too.
        if self._excess_bytes <= 0 or time.monotonic() - self._measured > 1:
            self._excess_bytes = stored_bytes(self._collector) - settings.retention_bytes
            self._measured = time.monotonic()
        return self._excess_bytes > 0 and self._delete_oldest(min(self._excess_bytes, _BATCH_BYTES))

    def _delete_oldest(self, enough_bytes: int, *conditions: _Condition) -> bool:
        with self._collector.db.read() as connection:
            batch = _first_batch(
                connection, enough_bytes, [~runs.c.pinned, _not_replayed(), _IN_NO_SUITE, *conditions]
            )
        if not batch:
            return False
        with self._collector.db.write() as connection:
            # Someone may have pinned or replayed one of them since, or put it in a suite.
            locked = _lock(connection, list(batch), ~runs.c.pinned, *conditions)
            originals = set(connection.scalars(select(runs.c.replay_of).where(runs.c.replay_of.in_(locked))))
            in_suites = connection.scalars(select(suite_runs.c.run_id).where(suite_runs.c.run_id.in_(locked)))
            kept = {*originals, *in_suites}
            _erase(self._collector, connection, [each for each in locked if each not in kept])
        self._excess_bytes -= sum(batch.values())
        self._unmerged_bytes += sum(batch.values())
        return True


def stored_bytes(collector: Collector) -> int:
    """An estimate that falls as soon as runs are deleted, which a database's files do not."""
    with collector.db.read() as connection:
        return int(connection.scalar(select(func.sum(runs.c.stored_bytes))) or 0)


def _not_replayed() -> _Condition:
    replays = runs.alias()
    # DISTINCT lets Citus gather the list first: a replay and its original lie on different shards.
    originals = select(replays.c.replay_of).where(replays.c.replay_of.is_not(None)).distinct()
    return runs.c.id.not_in(originals)


def _first_batch(
    connection: Connection, enough_bytes: int, conditions: Sequence[_Condition]
) -> dict[str, int]:
    """The sizes of the oldest runs that meet the conditions, by id."""
    query = select(runs.c.id, runs.c.stored_bytes).where(*conditions).order_by(runs.c.created_ns)
    rows = connection.execute(query.limit(_BATCH_RUNS)).all()
    before = accumulate((row.stored_bytes for row in rows), initial=0)
    return {
        row.id: row.stored_bytes for row, total in zip(rows, before, strict=False) if total < enough_bytes
    }


def _delete_with_replays(collector: Collector, who: Principal, subject: deletions.Subject) -> int:
    what, name = subject
    chosen = runs.c["id" if what == "run" else f"{what}_id"] == name
    with collector.db.write() as connection:  # first, so that ingest adds no run that the search misses
        deletions.forget_old(connection)
        deletions.remember(collector.db, connection, [subject])
    with collector.db.read() as connection:
        doomed = dict.fromkeys(connection.scalars(select(runs.c.id).where(chosen)))
        pending = list(doomed)
        while pending:
            some, pending = pending[:_BATCH_RUNS], pending[_BATCH_RUNS:]
            replays = connection.scalars(select(runs.c.id).where(runs.c.replay_of.in_(some)))
            new = [each for each in replays if each not in doomed]
            doomed |= dict.fromkeys(new)
            pending += new
    # Replays go first, so that asking again after a failure still finds them through their originals.
    ids, deleted = list(reversed(doomed)), 0
    for start in range(0, len(ids), _BATCH_RUNS):
        with collector.db.write() as connection:
            locked = _lock(connection, ids[start : start + _BATCH_RUNS])
            deletions.remember_runs(collector.db, connection, locked)
            deleted += _erase(collector, connection, locked)
            if not start:
                audit.record(connection, who, Action.RUNS_DELETED, f"{what} {name}", runs=len(ids))
    collector.changes.poke()
    if deleted:
        collector.shared(Scrubber).begin(collector.db)
    return deleted


def _lock(connection: Connection, run_ids: Sequence[str], *conditions: _Condition) -> list[str]:
    """Those that are still there. One by one in ingest's order: Citus has no FOR UPDATE across runs."""
    touch = update(runs).where(*conditions).values(version=runs.c.version + 1)
    return [each for each in sorted(run_ids) if connection.execute(touch.where(runs.c.id == each)).rowcount]


def _erase(collector: Collector, connection: Connection, run_ids: Sequence[str]) -> int:
    deletions.erase(collector.db, connection, run_ids)
    forget_runs(connection, run_ids)
    return len(run_ids)
