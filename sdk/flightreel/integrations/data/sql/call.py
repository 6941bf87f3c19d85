"""A statement as a call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from flightreel import calls, values
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.data.call import DataCall
from flightreel.integrations.data.sql import inserts, parameters, results
from flightreel.integrations.data.sql.driver import Driver, Steps, sending
from flightreel.integrations.data.sql.results import Followed, Served
from flightreel.integrations.data.sql.statements import Access, Meaning, classify
from flightreel.values.markers import MASKED

WOULD_WRITE = {"refused": "The server would not run it as a read, because it writes."}


@dataclass(slots=True)
class Statement:
    driver: Driver
    connection: Any
    cursor: Any
    sql: str
    parameters: Any
    execute: Callable[[Any, str, Any], Any]
    """The driver's own method, given the cursor, the text and the parameters."""
    many: bool = False
    detail: dict[str, Any] | None = None
    """What else decides its result."""

    @property
    def meaning(self) -> Meaning:
        return classify(self.sql, self.driver.system)

    def send(self) -> Steps[Any]:
        token = sending.set(self.cursor)
        try:
            return (yield self.execute(self.cursor, self.sql, self.parameters))
        finally:
            sending.reset(token)


class StatementCall(DataCall):
    """Its result is `Followed`, `Served` or `WOULD_WRITE`."""

    def __init__(self, statement: Statement, *, writes: bool = False, kind: Kind = Kind.DATA) -> None:
        sql, meaning = statement.sql, statement.meaning
        request = {
            "statement": sql,
            "parameters": parameters.shown(
                inserts.with_columns(statement), statement.parameters, many=statement.many
            ),
        }
        if statement.detail:
            request |= statement.detail
        read_only = meaning.access is Access.READ and not writes
        name = f"sql {meaning.verb}"
        super().__init__(name, request, system=statement.driver.system, read_only=read_only, kind=kind)
        self.statement = statement
        self.servable = True
        self._writes = not read_only
        self._verb = meaning.verb
        self._exit: dict[str, Any] = {}

    def brief(self) -> str:
        return f"{brief(self.statement.sql)}:"

    def to_record(self, value: Any) -> Any:
        """Statements share nothing that would be worth keeping once."""
        return value if isinstance(value, values.Encoded) else values.Encoded(values.encode(value))

    def to_output(self, result: Any) -> Any:
        if isinstance(result, Followed):
            self._exit = result.exit()
            return values.Encoded(result.output(writes=self._writes))
        if isinstance(result, Served):
            self._exit = {name: values.Encoded(json) for name, json in result.exit.items()}
            return values.Encoded(result.output)
        return result

    def exit(self) -> dict[str, Any] | None:
        return self._exit

    def failure(self, result: Any) -> Exception | None:
        if isinstance(result, Served) and "fetch_error" in result.exit:
            return values.decode(result.exit["fetch_error"])  # type: ignore[no-any-return]
        return result.error if isinstance(result, Followed) else None

    def follow(self, result: Any, active: calls.ActiveCall) -> bool:
        if not (isinstance(result, Followed) and result.is_open):
            return False
        cursor, self.statement.cursor = self.statement.cursor, None  # so that the application can drop it
        result.on_end = active.body_read
        results.attach(cursor, result)
        active.step.linger(result.end)
        return True

    def drain(self, result: Any) -> Any:
        return self.statement.driver.drive(self._drained(result))

    async def adrain(self, result: Any) -> Any:
        return await self.drain(result)

    def _drained(self, result: Any) -> Steps[Any]:
        if isinstance(result, Followed) and result.is_open:
            return (yield from read_whole(self.statement, result, writes=self._writes))
        return result

    def can_serve(self, output: Json) -> bool:
        # Two parameters that could not be recorded look alike, whatever they hold.
        lost = any(kind != MASKED for _, kind in values.lossy_paths(values.encode(self.request)))
        return self.servable and not lost and output != WOULD_WRITE and super().can_serve(output)

    def to_request(self, edit: Json) -> Any:
        if not (
            isinstance(edit, dict)
            and edit.keys() == self.request.keys()
            and isinstance(edit["statement"], str)
        ):
            raise ValueError(f"the edit must be an object with {', '.join(self.request)}")
        if (
            self.read_only
            and classify(edit["statement"], self.statement.driver.system).access is not Access.READ
        ):
            raise ValueError("a read cannot be edited into a write")
        request = super().to_request(edit)
        if request["statement"] != self.statement.sql:
            self.statement.sql = request["statement"]
        if edit["parameters"] != values.encode(self.request["parameters"]):
            many, spelled = self.statement.many, inserts.with_columns(self.statement)
            self.statement.parameters = parameters.given(spelled, request["parameters"], many=many)
        return request

    def repeat(self, exit: dict[str, Json]) -> None:
        self._exit = exit

    def to_result(self, output: Json) -> Served:
        return Served.recorded(output, self._exit) if "cursor" in self._exit else self.from_answer(output)

    def from_answer(self, answer: Json) -> Served:
        statement = self.statement
        times = len(statement.parameters) if statement.many else 1
        return Served.answer(answer, statement.sql, self._verb, times)


def brief(sql: str) -> str:
    return values.mask_text(" ".join(sql.split()))[:200]


def read_whole(statement: Statement, result: Followed, *, writes: bool) -> Steps[Served]:
    """In a replay, for a result that cannot wait on the server until it is read."""
    driver, cursor = statement.driver, statement.cursor
    token = sending.set(cursor)
    try:
        rows = list((yield driver.fetch(cursor, cursor.fetchall)))
    finally:
        sending.reset(token)
    result.take(cursor, rows, exhausted=True)
    exit = {"cursor": result.exit()["cursor"].json}
    return Served(result.facts, list(map(driver.values, rows)), result.output(writes=writes), exit)


class BareCall(DataCall):
    """A commit, or an attempt to connect or to prepare: all that it tells is whether it failed."""

    def __init__(self, driver: Driver, verb: str, sql: str = "", *, read_only: bool) -> None:
        super().__init__(f"sql {verb}", {"statement": sql or verb}, system=driver.system, read_only=read_only)
        self.servable = True

    def is_invalid(self) -> bool:
        """It runs unasked: whatever it could do has been through the rules already."""
        return True

    def to_output(self, result: Any) -> None:
        return None

    def can_serve(self, output: Json) -> bool:
        return self.servable
