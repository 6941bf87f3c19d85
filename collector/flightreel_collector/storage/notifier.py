"""Waiting for the database to change, without holding a connection or a thread per waiter.

One thread polls for everyone. It asks each probe that has waiters one question, about all of their
keys, and wakes those whose answer differs from the last. Writers record nothing for it, so a write
through another collector is seen at the next poll; `poke` only brings that poll forward.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncGenerator, Callable, Hashable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from anyio import to_thread
from sqlalchemy import Connection, select

from flightreel_collector.errors import Unavailable
from flightreel_collector.storage.database import Database
from flightreel_collector.storage.tables import runs

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

QUIET_SECONDS = 10
_GATHER_SECONDS = 0.005
_UNREAD = object()
_UNREADABLE = object()


@dataclass(frozen=True)
class Probe:
    read: Callable[[Connection, list[str]], Mapping[str, object]]
    """Gives, for each key, a value that differs whenever its waiters should look again."""
    every: float
    """Seconds between polls."""
    gap: float = 0.002
    """Seconds between polls at the least, however often it is poked."""


Topic = tuple[Probe, str]


class _Waiter:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.woken = asyncio.Event()


def _wake(waiters: set[_Waiter]) -> None:
    """All in one turn of their loop, so that they can look together."""

    def set_all(events: list[asyncio.Event]) -> None:
        for event in events:
            event.set()

    for loop in {waiter.loop for waiter in waiters}:
        with suppress(RuntimeError):  # it has closed
            loop.call_soon_threadsafe(set_all, [waiter.woken for waiter in waiters if waiter.loop is loop])


@dataclass
class _Watched:
    waiters: set[_Waiter] = field(default_factory=set)
    seen: object = _UNREAD


@dataclass
class _Schedule:
    keys: dict[str, _Watched] = field(default_factory=dict)
    polled: float = 0.0
    poked: bool = False

    def due(self, probe: Probe) -> float:
        return self.polled + (probe.gap if self.poked else probe.every)


class Changes:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._lock = threading.Condition()
        self._schedules: dict[Probe, _Schedule] = {}
        self._gathering: dict[Hashable, asyncio.Task[Any]] = {}
        self._polling = False
        self._closed = False

    async def watch(self, *topics: Topic, quiet: float = QUIET_SECONDS) -> AsyncGenerator[bool, None]:
        """Yields True at once and after each change, and False after `quiet` seconds without one."""
        waiter = self._subscribe(topics)
        try:
            while not self._closed:
                with suppress(TimeoutError):
                    async with asyncio.timeout(quiet):
                        await waiter.woken.wait()
                changed = waiter.woken.is_set()
                waiter.woken.clear()
                if not self._closed:
                    yield changed
        finally:
            self._unsubscribe(waiter, topics)

    async def wait(self, check: Callable[[], Result | None], *topics: Topic, timeout: float) -> Result | None:
        """The first result of `check` that is not None. It runs in a thread, again after each change."""
        if not timeout:
            return await to_thread.run_sync(check)
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout), aclosing(self.watch(*topics)) as changes:
                async for _ in changes:
                    if (result := await to_thread.run_sync(check)) is not None:
                        return result
        if self._closed:
            raise Unavailable("This collector is stopping.")
        return None

    async def look_together(self, look: Callable[..., Result], *arguments: Hashable) -> Result:
        """Calls `look` in a thread, once for all the waiters that a change has woken.

        Only a call that has not begun is joined, so no waiter gets an answer older than its question.
        """
        key = (asyncio.get_running_loop(), look, arguments)

        async def gather_and_look() -> Result:
            try:
                await asyncio.sleep(_GATHER_SECONDS)
            finally:
                del self._gathering[key]
            return await to_thread.run_sync(look, *arguments)

        if key not in self._gathering:
            self._gathering[key] = asyncio.create_task(gather_and_look())
        result: Result = await asyncio.shield(self._gathering[key])
        return result

    def poke(self, *probes: Probe) -> None:
        """Says that this process has just written what `probes` read; without any, spans."""
        with self._lock:
            for probe in probes or _SPAN_PROBES:
                schedule = self._schedules.get(probe)
                if schedule and not schedule.poked:
                    schedule.poked = True
                    self._lock.notify()

    def close(self) -> None:
        """Ends every wait, so that the server can stop."""
        with self._lock:
            self._closed = True
            for schedule in self._schedules.values():
                for watched in schedule.keys.values():
                    _wake(watched.waiters)

    def _subscribe(self, topics: tuple[Topic, ...]) -> _Waiter:
        waiter = _Waiter()
        with self._lock:
            for probe, key in topics:
                watched = self._schedules.setdefault(probe, _Schedule()).keys.setdefault(key, _Watched())
                watched.waiters.add(waiter)
                # A waiter looks only after the poll has, so no change can fall between the two.
                if watched.seen is _UNREAD:
                    self.poke(probe)
                else:
                    waiter.woken.set()
            if not self._polling:
                self._polling = True
                threading.Thread(target=self._poll, name="flightreel-changes", daemon=True).start()
        return waiter

    def _unsubscribe(self, waiter: _Waiter, topics: tuple[Topic, ...]) -> None:
        with self._lock:
            for probe, key in set(topics):
                keys = self._schedules[probe].keys
                keys[key].waiters.discard(waiter)
                if not keys[key].waiters:
                    del keys[key]
                if not keys:
                    del self._schedules[probe]

    def _poll(self) -> None:
        while turn := self._next_turn():
            probe, keys = turn
            answers = self._read(probe, list(keys))
            with self._lock:
                for key, watched in keys.items():
                    if (answer := answers.get(key)) != watched.seen:
                        watched.seen = answer
                        _wake(watched.waiters)

    def _next_turn(self) -> tuple[Probe, dict[str, _Watched]] | None:
        with self._lock:
            while self._schedules and not self._closed:
                probe, schedule = min(self._schedules.items(), key=lambda item: item[1].due(item[0]))
                now = time.monotonic()
                if schedule.due(probe) <= now:
                    schedule.polled, schedule.poked = now, False
                    return probe, dict(schedule.keys)
                self._lock.wait(schedule.due(probe) - now)
            self._polling = False
            return None

    def _read(self, probe: Probe, keys: list[str]) -> Mapping[str, object]:
        try:
            with self._db.read() as connection:
                return probe.read(connection, keys)
        except Unavailable:
            pass
        except Exception:
            logger.exception("Could not poll for changes")
        return dict.fromkeys(keys, _UNREADABLE)


def new_runs() -> Topic:
    return _NEWEST, ""


def run(run_id: str) -> Topic:
    """Changes whenever spans of the run arrive, its first too."""
    return _VERSIONS, run_id


def _read_newest(connection: Connection, _: list[str]) -> dict[str, object]:
    # A run is listed only from its first step, which may come after its first span.
    latest = (
        select(runs.c.id).where(runs.c.start_ns.is_not(None)).order_by(runs.c.created_ns.desc()).limit(20)
    )
    return {"": set(connection.scalars(latest))}


def _read_versions(connection: Connection, ids: list[str]) -> dict[str, object]:
    rows = connection.execute(select(runs.c.id, runs.c.version).where(runs.c.id.in_(ids)))
    return {row.id: row.version for row in rows}


_NEWEST = Probe(_read_newest, every=0.5, gap=0.25)
_VERSIONS = Probe(_read_versions, every=0.2, gap=0.04)
_SPAN_PROBES = (_NEWEST, _VERSIONS)
