"""What the SQL layer needs to know about one library. The defaults are the DB-API's."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from flightreel import calls, fence
from flightreel.core.context_variables import ContextVar

if TYPE_CHECKING:
    from flightreel.integrations.data.sql.call import Statement
    from flightreel.integrations.data.sql.results import Served

Value = TypeVar("Value")
Steps: TypeAlias = Generator[Any, Any, Value]
"""Logic for sync and async drivers alike. It yields what a driver returns, and is sent that, awaited."""
Row: TypeAlias = Sequence[Any]
Facts: TypeAlias = dict[str, Any]
"""What a cursor says about its result: `description`, `rowcount`, and whatever else its driver has."""

OURS = object()
sending: ContextVar[Any] = ContextVar("flightreel.sql.sending", default=None)
"""The cursor whose statement is on its way, or OURS. Hooks further in let that pass."""


@contextmanager
def own_work() -> Iterator[None]:
    """For what this layer itself says to a server."""
    token = sending.set(OURS)
    try:
        with calls.unrecorded(), fence.passing():
            yield
    finally:
        sending.reset(token)


def once(method: Callable[[], Any]) -> Steps[Any]:
    return (yield method())


def run(steps: Steps[Value]) -> Value:
    value = None
    try:
        while True:
            value = steps.send(value)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]


async def arun(steps: Steps[Value]) -> Value:
    resume: Callable[[Any], Any] = steps.send
    value: Any = None
    while True:
        try:
            value = resume(value)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        try:
            resume, value = steps.send, await value if isawaitable(value) else value
        except BaseException as error:
            resume, value = steps.throw, error


class Driver:
    system = ""
    """As OpenTelemetry names it."""
    is_async = False
    ddl_commits = False
    """A CREATE ends the open transaction."""
    embedded = False
    """It has no server, and none of its reads can write."""
    needs_init_first = False
    """Its classes cannot be changed, so a connection that is older than `init()` is not recorded."""
    attributes: tuple[str, ...] = ("rowcount",)
    """What its cursors tell besides their description."""

    def drive(self, steps: Steps[Any]) -> Any:
        return arun(steps) if self.is_async else run(steps)

    def call(self, call: calls.Call, invoke: Callable[[Any], Steps[Any]]) -> Any:
        if self.is_async:
            return calls.arun(call, lambda request: arun(invoke(request)))
        return calls.run(call, lambda request: run(invoke(request)))

    # Statements

    def connection(self, cursor: Any) -> Any:
        """None if its statements cannot leave the process."""
        return cursor.connection

    def text(self, cursor: Any, query: Any) -> str:
        return query.decode(errors="replace") if isinstance(query, bytes | bytearray) else str(query)

    def opening(self, query: Any) -> str:
        """How a query that is not text begins, if that is cheap to tell."""
        return ""

    def send(self, connection: Any, sql: str, parameters: Any = None, many: bool = False) -> Steps[list[Any]]:
        """Run a statement on a cursor of ours. Returns the values that it generated."""
        cursor = self.cursor(connection)
        yield (cursor.executemany if many else cursor.execute)(sql, *[parameters] * (parameters is not None))
        rows = (yield cursor.fetchall()) if cursor.description else []
        return [getattr(cursor, "lastrowid", None), *(value for row in rows for value in row)]

    def cursor(self, connection: Any) -> Any:
        """One that gives tuples."""
        return connection.cursor()

    def columns(self, connection: Any, table: str) -> list[str]:
        """Of an embedded database: those that an INSERT fills if it lists none."""
        return []

    def inputs(self, statement: Statement) -> dict[str, Any] | None:
        """What a statement takes from the process besides its parameters."""
        return None

    # Results

    def facts(self, cursor: Any) -> Facts:
        facts = {name: getattr(cursor, name, None) for name in self.attributes}
        description = cursor.description
        facts["description"] = description and [list(column) for column in description]
        return facts

    def streams(self, cursor: Any) -> bool:
        """Whether rows are made as they are fetched, so that `rowcount` does not say how many there are."""
        return False

    def unrecordable(self, cursor: Any) -> str:
        """A sentence on why its rows cannot be recorded, if so."""
        return ""

    def fetch(self, cursor: Any, read: Callable[[], Any]) -> Any:
        """Call `read` with the application's row factory switched off."""
        return read()

    def at_once(self, cursor: Any) -> list[Row] | None:
        """The rows, if the application is handed them all without fetching."""
        return None

    def row_maker(self, cursor: Any, served: Served | None) -> Callable[[Any], Any] | None:
        """What turns a row's values into the row that the application gets, unless that is a tuple."""
        return None

    def values(self, row: Any) -> Row:
        return row  # type: ignore[no-any-return]

    def batch(self, cursor: Any, rows: list[Any], method: str) -> Any:
        return rows

    def check_rows(self, cursor: Any, served: Served) -> None:
        """Raise, if the driver does, when a statement that gives no rows is fetched from."""

    def present(self, cursor: Any, served: Served) -> Any:
        """Make the cursor look as it did. Returns what `execute` returns."""
        return cursor

    # Connections

    def server(self, connection: Any) -> dict[str, Any]:
        """What a connection knows about its server without asking."""
        return {}

    def begin(self, connection: Any, verb: str) -> Steps[bool]:
        """Whether the driver would begin a transaction by itself for this statement."""
        yield None
        return False

    def read_only(
        self, connection: Any, *, in_transaction: bool, has_written: bool
    ) -> tuple[list[str], list[str]] | None:
        """The statements that go before and after a read to keep it from writing, or None if none can."""
        return [], []

    def refused_write(self, error: Exception) -> bool:
        return False


class WithRowFactory(Driver):
    """Its cursors give tuples while their `row_factory` is None."""

    def fetch(self, cursor: Any, read: Callable[[], Any]) -> Any:
        factory, cursor.row_factory = cursor.row_factory, None
        try:
            return read()
        finally:
            cursor.row_factory = factory


class Postgres(Driver):
    system = "postgresql"

    def read_only(
        self, connection: Any, *, in_transaction: bool, has_written: bool
    ) -> tuple[list[str], list[str]] | None:
        if not in_transaction:
            return ["BEGIN READ ONLY"], ["ROLLBACK"]
        return (
            ["SAVEPOINT flightreel; SET LOCAL transaction_read_only = on"],
            ["ROLLBACK TO flightreel; RELEASE flightreel"],
        )

    def refused_write(self, error: Exception) -> bool:
        return "25006" in (getattr(error, "sqlstate", None), getattr(error, "pgcode", None))


POSTGRES_DEFAULTS = {
    "server_version": "17.0",
    "TimeZone": "UTC",
    "client_encoding": "UTF8",
    "DateStyle": "ISO, MDY",
    "standard_conforming_strings": "on",
}
"""What a Postgres server tells each new connection, for a recording that does not say."""


def postgres_version(text: str) -> int:
    """`15.4 (Debian)` is 150004."""
    major, _, minor = text.split()[0].partition(".")
    return int("".join(filter(str.isdigit, major[:2]))) * 10_000 + (int(minor) if minor.isdigit() else 0)
