"""What takes the place of asyncpg's records, protocol and prepared statements in a replay."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import asyncpg
from asyncpg.protocol.protocol import _create_record

from flightreel.integrations.data.sql import links, server
from flightreel.integrations.data.sql.driver import (
    POSTGRES_DEFAULTS,
    Postgres,
)


class Places(dict[str, int]):
    """Where each column is in a record. Two may have one name."""

    def __init__(self, names: list[str]) -> None:
        super().__init__((name, at) for at, name in enumerate(names))
        self._names = names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)


def record_of(places: dict[str, int], row: tuple[Any, ...], record_class: Any) -> Any:
    record = _create_record(places, row)
    if record_class in (None, asyncpg.Record):
        return record
    return _Subclassed(record, record_class)


class _Subclassed:
    """asyncpg lets nobody else make a record of the application's own class."""

    def __init__(self, record: Any, record_class: type) -> None:
        self._record, self._class = record, record_class

    def __getattr__(self, name: str) -> Any:
        for own in self._class.__mro__[: self._class.__mro__.index(asyncpg.Record)]:
            if name in vars(own):
                found = vars(own)[name]
                return found.__get__(self, self._class) if hasattr(found, "__get__") else found
        if hasattr(self._record, name) or not hasattr(self._class, "__getattr__"):
            return getattr(self._record, name)
        return self._class.__getattr__(self, name)

    def __getitem__(self, key: Any) -> Any:
        return self._record[key]

    def __iter__(self) -> Any:
        return iter(self._record)

    def __len__(self) -> int:
        return len(self._record)

    def __eq__(self, other: object) -> Any:
        return self._record == getattr(other, "_record", other)

    def __repr__(self) -> str:
        return repr(self._record)


class StandInProtocol:
    """What a connection asks of its protocol before it has a server."""

    link: links.Link

    def __init__(self, record_class: type) -> None:
        self.get_record_class = lambda: record_class

    def get_settings(self) -> Any:
        told = POSTGRES_DEFAULTS | server.facts(Postgres())
        return SimpleNamespace(**told, clear_type_cache=lambda: None)

    def is_connected(self) -> bool:
        return not self.link.closed

    def is_in_transaction(self) -> bool:
        return self.link.in_transaction

    def abort(self) -> None:
        self.link.closed = True

    async def close(self, timeout: Any) -> None:
        self.abort()

    def get_server_pid(self) -> int:
        return 0

    def _is_cancelling(self) -> bool:
        return False

    queries_count = 0


class StandInState:
    """A prepared statement that the server has not seen."""

    closed, refs, name = False, 1, ""

    def __init__(self, query: str, columns: list[list[Any]], record_class: Any) -> None:
        self.query, self.record_class, self._columns = query, record_class, columns

    def attach(self) -> None:
        pass

    detach = mark_closed = attach

    def _get_attributes(self) -> tuple[Any, ...]:
        kinds = asyncpg.types
        return tuple(
            kinds.Attribute(name, kinds.Type(*[*kind, None, None, None, None][:4]))
            for name, *kind in self._columns
        )
