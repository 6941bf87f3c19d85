"""A connection in a replay. It reaches its server only when a live call needs it.

Until then, and for every served write, it keeps what the server has not been told.
"""

from __future__ import annotations

import re
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from flightreel.core import settings
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.driver import Driver, Steps, own_work

by_connection: dict[int, Link] = {}

Action = Callable[[Any], Any]
"""Is given the connection."""
Opener = Callable[[Any, bool], Any]
"""Connects in place, for a write or not. It returns False if the stand-in serves as well."""

_SAVEPOINT = re.compile(r"(SAVEPOINT|RELEASE|ROLLBACK(?: WORK| TRANSACTION)? TO)(?: SAVEPOINT)? _?(\w+)")


@dataclass(eq=False)
class Said:
    """A statement of the open transaction that is not a write."""

    sql: str
    parameters: Any = None
    savepoint: str = ""


@dataclass(eq=False)
class Owed:
    """A write of the open transaction that has not reached the server."""

    sql: str
    parameters: Any
    many: bool
    generated: list[Any]
    withheld: bool = False
    """A person answered or rejected it, so it never will."""


@dataclass(eq=False)
class Link:
    driver: Driver
    opener: Opener | None = None
    """None once it is connected."""
    early: bool = False
    """It was opened before `init()`, so that a live run may not have recorded it."""
    saw_recorded_tables: bool = False
    """At import, it was told which tables the recorded process had found."""
    closed: bool = False
    in_transaction: bool = False
    has_written: bool = False
    """A write of the open transaction has reached the server."""
    transaction: list[Said | Owed] = field(default_factory=list)
    stale: list[Any] = field(default_factory=list)
    """Keys that were served, and that the server generated differently when their writes ran after all."""
    deferred: dict[Any, Action] = field(default_factory=dict)
    schema: dict[str, None] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    """The driver's own, while the connection only stands in."""
    _lock: Any = None
    owner: Any = None

    @classmethod
    def of(cls, driver: Driver, connection: Any) -> Link:
        key = id(connection)
        if key not in by_connection:
            link = by_connection[key] = cls(driver)
            link.owner = weakref.ref(connection, lambda _: by_connection.pop(key, None))
        return by_connection[key]

    @classmethod
    def lazy(cls, driver: Driver, connection: Any, opener: Opener | None) -> Link:
        link = cls.of(driver, connection)
        link.opener = opener
        link.early = this_process.replay is None and settings.current().options is None
        return link

    @property
    def lock(self) -> Any:
        """Threads and tasks may share a connection, and one live call is several statements."""
        if self._lock is None:
            import asyncio

            self._lock = asyncio.Lock() if self.driver.is_async else threading.RLock()
        return self._lock

    def defer(self, key: Any, action: Action) -> None:
        """A later action with the same key replaces it."""
        self.deferred.pop(key, None)
        self.deferred[key] = action

    def note(self, sql: str, words: str, parameters: Any = None) -> None:
        """Follow a statement that is about the transaction."""
        savepoint = _SAVEPOINT.match(words)
        if not savepoint and words.startswith(("ROLLBACK", "ABORT")):
            self.end()
        elif not savepoint or savepoint[1] == "SAVEPOINT":
            self.in_transaction |= not words.startswith("SE")  # neither SET nor SELECT set_config
            if self.in_transaction:
                self.transaction.append(Said(sql, parameters, savepoint[2] if savepoint else ""))
        elif marks := [at for at, each in enumerate(self.transaction) if _savepoint(each) == savepoint[2]]:
            later = self.transaction[marks[-1] :]
            kept = (
                [each for each in later if not _savepoint(each)] if savepoint[1] == "RELEASE" else later[:1]
            )
            self.transaction[marks[-1] :] = kept

    def end(self) -> None:
        self.in_transaction = self.has_written = False
        self.transaction, self.stale = [], []

    def owed(self) -> list[Owed]:
        return [each for each in self.transaction if isinstance(each, Owed)]

    def connect(self, connection: Any, *, writing: bool = False) -> Steps[None]:
        if self.closed:
            return
        if opener := self.opener:
            self.opener = None
            try:
                with own_work():
                    stands_in = (yield opener(connection, writing)) is False
            except BaseException:
                self.opener = opener
                raise
            if stands_in:
                yield from self.send(connection, *self.schema)
                self.opener = opener
                return
            with own_work():
                for action in self.deferred.values():
                    yield action(connection)
            self.deferred.clear()
            yield from self.restate(connection)
        if writing and self.schema:
            schema, self.schema = self.schema, {}
            yield from self.send(connection, *schema)
            if self.driver.ddl_commits:
                yield from self.restate(connection)

    def restate(self, connection: Any) -> Steps[None]:
        """Open the application's transaction on the server."""
        for each in self.transaction:
            if isinstance(each, Said):
                yield from self.send(connection, each.sql, parameters=each.parameters)

    def send(self, connection: Any, *statements: str, parameters: Any = None) -> Steps[None]:
        with own_work():
            for sql in statements:
                yield from self.driver.send(connection, sql, parameters)


def waiting(connection: Any) -> Link | None:
    """Its link, if it only stands in for a connection so far."""
    link = by_connection.get(id(connection))
    return link if link and link.opener else None


def _savepoint(entry: Said | Owed) -> str:
    return entry.savepoint if isinstance(entry, Said) else ""
