"""What takes the place of libpq's connections and results in a replay."""

from functools import partial
from typing import Any

import psycopg
from psycopg import pq

from flightreel.integrations.data.sql import cursors, links, server, transactions
from flightreel.integrations.data.sql.callers import connects_lazily
from flightreel.integrations.data.sql.driver import (
    POSTGRES_DEFAULTS,
    Facts,
    Postgres,
    Steps,
    postgres_version,
)

_TUPLES, _COMMAND = pq.ExecStatus.TUPLES_OK, pq.ExecStatus.COMMAND_OK
_PGconn: Any = pq.PGconn


class ServedResult:
    """What row factories and `description` read of a libpq result."""

    def __init__(self, facts: Facts, encoding: str) -> None:
        self._columns, self._encoding = facts["description"] or [], encoding
        self.status = _COMMAND if facts["description"] is None else _TUPLES
        self.nfields, self.ntuples = len(self._columns), facts["rowcount"]
        self.command_status = (facts.get("statusmessage") or "").encode() or None

    def fname(self, at: int) -> bytes:
        return self._columns[at][0].encode(self._encoding)  # type: ignore[no-any-return]

    def ftype(self, at: int) -> int:
        return self._columns[at][1]  # type: ignore[no-any-return]

    def fmod(self, at: int) -> int:
        return self._columns[at][2] or -1

    def fsize(self, at: int) -> int:
        return self._columns[at][3] or -1


class StandIn(_PGconn):  # type: ignore[misc]
    """A libpq connection that has no server yet, or that passes on to the real one once there is."""

    link: links.Link
    real: Any = None
    pipeline_status = backend_pid = socket = 0
    host = hostaddr = port = db = user = options = error_message = b""
    info: Any = ()

    @classmethod
    def make(cls) -> Any:
        made = _PGconn.__new__(cls)
        made._pgconn_ptr = None  # for psycopg's implementation in Python
        return made

    @property
    def status(self) -> int:
        if self.real:
            return self.real.status  # type: ignore[no-any-return]
        owner = self.link.owner()
        return pq.ConnStatus.OK if owner and not owner._closed else pq.ConnStatus.BAD

    @property
    def transaction_status(self) -> int:
        if self.real:
            return self.real.transaction_status  # type: ignore[no-any-return]
        return pq.TransactionStatus.INTRANS if self.link.in_transaction else pq.TransactionStatus.IDLE

    @property
    def server_version(self) -> int:
        return postgres_version(self.parameter_status(b"server_version").decode())

    def parameter_status(self, name: bytes) -> Any:
        value = (POSTGRES_DEFAULTS | server.facts(self.link.driver)).get(name.decode())
        return value and value.encode()

    def __del__(self) -> None:
        """There is nothing to finish."""


def connecting(driver: Postgres) -> cursors.Wrapper:
    def stand_in(method: Any, cls: Any, conninfo: str, kwargs: dict[str, Any]) -> Any:
        pgconn = StandIn.make()
        connection = cls(pgconn)
        pgconn.link = links.Link.lazy(driver, connection, partial(_open, driver, method, conninfo, kwargs))
        connection._autocommit = bool(kwargs.get("autocommit"))
        connection.row_factory = kwargs.get("row_factory") or connection.row_factory
        connection.cursor_factory = kwargs.get("cursor_factory") or connection.cursor_factory
        connection.prepare_threshold = kwargs.get("prepare_threshold", connection.prepare_threshold)
        if context := kwargs.get("context"):
            connection._adapters = psycopg.adapt.AdaptersMap(context.adapters)
        return connection

    def connect(method: Any, cls: Any, /, conninfo: str = "", **kwargs: Any) -> Any:
        lazily = connects_lazily()
        opening = (
            partial(stand_in, method, cls, conninfo, kwargs)
            if lazily
            else partial(method, cls, conninfo, **kwargs)
        )
        return driver.drive(transactions.attempt(driver, "CONNECT", "", opening))

    return connect


def _open(driver: Postgres, connect: Any, conninfo: str, kwargs: Any, connection: Any, writing: bool) -> Any:
    def steps() -> Steps[None]:
        donor = yield connect(type(connection), conninfo, **kwargs)
        stand_in, real = connection.pgconn, donor.pgconn
        real.notice_handler, real.notify_handler = stand_in.notice_handler, stand_in.notify_handler
        connection.pgconn = stand_in.real = real
        del donor.pgconn

    return driver.drive(steps())
