"""What becomes of a statement, in a live run and in a replay."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from flightreel import calls, fence, values
from flightreel.calls import names
from flightreel.core import faults
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.data.call import recorded_data
from flightreel.integrations.data.sql import links, live, results, server, transactions
from flightreel.integrations.data.sql.call import WOULD_WRITE, Statement, StatementCall
from flightreel.integrations.data.sql.callers import Caller, caller, is_ping
from flightreel.integrations.data.sql.driver import OURS, Driver, Steps, sending
from flightreel.integrations.data.sql.links import Link, Owed
from flightreel.integrations.data.sql.parameters import copied
from flightreel.integrations.data.sql.results import Followed, Passed, Served
from flightreel.integrations.data.sql.statements import Access
from flightreel.recording import current_step
from flightreel.replay.mode import Mode, mode_within
from flightreel.values.markers import CUT, TYPE

_HAS_SQL: Slot[bool] = Slot()
_MOST_PARAMETER_SETS = 100_000
_QUERIES = (Access.READ, Access.WRITE)
Outcome = Followed | Served | Passed


def is_watching() -> bool:
    """False where a hook has nothing to do, as outside any run."""
    watched = current_step() is not None or this_process.guarded() or bool(links.by_connection)
    return watched and sending.get() is not OURS


def execute(statement: Statement) -> Steps[Any]:
    """Returns what the driver's method would."""
    driver, cursor, access = statement.driver, statement.cursor, statement.meaning.access
    who = caller() if calls.is_intercepted(Kind.DATA) else Caller.FLIGHTREEL
    if access is Access.COMMIT:
        returned = yield from transactions.commit(
            driver, statement.connection, lambda: driver.drive(statement.send())
        )
        return _handed(driver, cursor, Served.empty("COMMIT")) if returned is None else returned
    result: Any
    if who is not Caller.FLIGHTREEL and this_process.guarded():
        link = Link.of(driver, statement.connection)
        try:
            result = yield from _replayed(statement, link, who)
        finally:
            _note_import_without_run(statement, link)
    elif who is Caller.APPLICATION and access in _QUERIES and not _pings(statement):
        result = yield from _recorded(statement)
    else:
        if waiting := links.waiting(statement.connection):
            yield from waiting.connect(statement.connection, writing=access is not Access.READ)
        result = yield from _unrecorded(statement)
    return _handed(driver, cursor, result)


def _note_import_without_run(statement: Statement, link: Link) -> None:
    """A runner first imports the application for no run. With one, it would get the recorded tables."""
    if this_process.replay or this_process.upcoming or _pings(statement):
        return
    if link.opener and statement.meaning.access in (Access.READ, Access.SERVER):
        this_process.import_lacked_store = True
    elif statement.meaning.access is Access.READ and server.is_startup_read(statement.sql):
        this_process.import_needs_run = True


def _handed(driver: Driver, cursor: Any, result: Outcome) -> Any:
    if isinstance(result, Served):
        results.attach(cursor, result)
        return driver.present(cursor, result)
    if isinstance(result, Passed):
        return result.returned
    returned, result.returned = result.returned, None
    return returned


def _pings(statement: Statement) -> bool:
    return statement.sql == "SELECT 1" and is_ping()


def _unrecorded(statement: Statement) -> Steps[Outcome]:
    returned = yield from statement.send()
    meaning = statement.meaning
    starts = (
        meaning.access is Access.READ and current_step() is None and server.is_startup_read(statement.sql)
    )
    pragma = meaning.access is Access.SETTING and meaning.verb == "PRAGMA"
    if not (meaning.access is Access.SERVER or pragma or starts):
        return Passed(returned)
    result = Followed(statement, returned, about_server=True)
    if result.is_open:
        results.attach(statement.cursor, result)
    if result.keys or starts:
        server.remember(statement.driver, server.question(statement.sql, statement.parameters), result)
    if starts and caller() is Caller.APPLICATION:
        server.carry_in_every_run(statement.driver, statement.connection, result)
    return result


def _recorded(statement: Statement) -> Steps[Outcome]:
    def invoke(_: Any) -> Steps[Followed]:
        statement.parameters = given
        try:
            return Followed(statement, (yield from statement.send()))
        finally:
            if drawn is not None and (step := current_step()):
                statement.parameters = drawn
                with faults.guard("recording a statement's parameters"):
                    step.replace_input(StatementCall(statement).request)

    drawn: list[Any] | None
    given, drawn = statement.parameters, None
    if statement.many and isinstance(given, Iterator):  # it is the driver that draws from it
        statement.parameters = drawn = []
        given = _watched(given, drawn)
    if (call := calls.describe(_described, statement)) is None:
        statement.parameters = given
        return Passed((yield from statement.send()))
    return (yield statement.driver.call(call, invoke))  # type: ignore[no-any-return]


def _watched(sets: Iterator[Any], drawn: list[Any]) -> Iterator[Any]:
    for each in sets:
        if len(drawn) <= _MOST_PARAMETER_SETS:
            drawn.append(copied(each) if len(drawn) < _MOST_PARAMETER_SETS else values.Encoded({TYPE: CUT}))
        yield each


def _described(statement: Statement, *, writes: bool = False, kind: Kind = Kind.DATA) -> StatementCall:
    call = StatementCall(statement, writes=writes, kind=kind)
    if kind is Kind.DATA and (parent := current_step()):
        call.entry = server.entry(statement.driver, statement.connection, parent)
        transactions.count(parent, statement.connection if statement.meaning.access is Access.WRITE else None)
    return call


def _replayed(statement: Statement, link: Link, who: Caller) -> Steps[Outcome]:
    driver, connection, meaning = statement.driver, statement.connection, statement.meaning
    if statement.many and isinstance(statement.parameters, Iterator):
        statement.parameters = list(map(copied, statement.parameters))
    if link.closed:
        return (yield from _unrecorded(statement))  # the driver says so
    if (yield from driver.begin(connection, meaning.verb)):
        link.in_transaction = True
    if _pings(statement):
        return Served.answer(1, statement.sql, meaning.verb, 1)
    if meaning.access not in _QUERIES:
        return (yield from _unseen(statement, link))
    if current_step() is None and (known := server.answer(driver, statement.sql, statement.parameters)):
        link.saw_recorded_tables = True
        return known
    if current_step() is None and link.saw_recorded_tables and meaning.verb == "CREATE":
        return Served.empty(meaning.verb)  # the recorded process found it missing, and has created it
    kind = Kind.DATA if who is Caller.APPLICATION and _is_recorded(link) else Kind.OTHER
    if who is Caller.FRAMEWORK and meaning.access is Access.READ:
        live.label(statement.sql, meaning.verb)
        with calls.unrecorded(), fence.passing():
            result = yield from live.read(statement, link)
        if result is not WOULD_WRITE:
            return result  # type: ignore[no-any-return]
    return (yield from _query(statement, link, kind))


def _query(statement: Statement, link: Link, kind: Kind, *, servable: bool = True) -> Steps[Outcome]:
    driver, parent = statement.driver, current_step()
    writes = statement.meaning.access is Access.WRITE or not live.can_only_read(statement, link)
    ran = False

    def invoke(call: StatementCall, _: Any) -> Steps[Any]:
        nonlocal ran
        ran = True
        if call.read_only:
            return (yield from live.read(statement, link))
        return (yield from live.write(statement, link, parent))

    again = replace(statement, cursor=None)
    try:
        call = _described(statement, writes=writes, kind=kind)
        # What the server now holds for this transaction is not what the recording saw.
        call.servable = servable and not link.has_written
        call.why_unrecorded = _why_unrecorded(link)
        result = yield driver.call(call, partial(invoke, call))
        if result is WOULD_WRITE:
            call, writes, ran = _described(statement, writes=True, kind=kind), True, False
            call.servable = False
            result = yield driver.call(call, partial(invoke, call))
    except calls.Rejected:
        if writes and link.in_transaction and not ran:
            link.transaction.append(Owed(again.sql, again.parameters, again.many, [], withheld=True))
        raise
    if isinstance(result, Served) and not ran:
        if link.in_transaction and (statement.meaning.access is Access.WRITE or (writes and result.answered)):
            link.transaction.append(
                Owed(again.sql, again.parameters, again.many, result.generated(), result.answered)
            )
        result.rest = partial(_rest, again, link, kind)
    return result  # type: ignore[no-any-return]


def _rest(statement: Statement, link: Link, kind: Kind, cursor: Any, skipped: int) -> Steps[None]:
    """Today's code reads further than the recorded run did, so the statement is made again."""
    statement = replace(statement, cursor=cursor, detail={"after_row": skipped})
    results.detach(id(cursor))
    _handed(statement.driver, cursor, (yield from _query(statement, link, kind)))
    if skipped:
        yield cursor.fetchmany(skipped)


def _is_recorded(link: Link) -> bool:
    """Whether the original run would hold this connection's statements. If not, none is compared."""
    session = this_process.replay
    if session is None or session.recording is None:
        return True
    if _HAS_SQL not in session.slots:
        steps = session.recording.with_continuations()
        session.slots[_HAS_SQL] = any(
            step.kind is Kind.DATA and step.name.startswith("sql ") for step in steps
        )
    return session.slots[_HAS_SQL] or (bool(recorded_data(session)) and not link.early)


def _why_unrecorded(link: Link) -> str:
    session = this_process.replay
    if session is None or session.recording is None:
        return ""
    if not recorded_data(session):
        return "flightreel 0.1 recorded this run, and kept no SQL. Record a new run."
    if link.early and link.driver.needs_init_first:
        return (
            "A connection that is opened before flightreel.init() is not recorded. "
            "Call init() first, and record a new run."
        )
    return ""


def _unseen(statement: Statement, link: Link) -> Steps[Outcome]:
    """A statement that is never a step, because a library decides when to make it."""
    driver, connection, meaning = statement.driver, statement.connection, statement.meaning
    sql, parameters = statement.sql, statement.parameters
    asked = server.question(sql, parameters)
    if meaning.access is Access.SCHEMA:
        allowed = this_process.replay.request.allow if this_process.replay else this_process.standby or ()
        if not (
            link.has_written
            or mode_within(current_step()) is Mode.LIVE
            or names.naming(StatementCall(statement), allowed)
        ):
            link.schema[sql] = None  # where the recorded run worked, it changes nothing
            return Served.empty(meaning.verb)
    elif meaning.access is Access.TRANSACTION or (
        meaning.verb == "SELECT" and meaning.access is Access.SETTING and link.in_transaction
    ):
        link.note(sql, meaning.words or meaning.verb, parameters)
        if meaning.verb == "SELECT" and link.opener and "true" not in f"{sql}{parameters}".lower():
            link.defer(asked, partial(_set, driver, sql, parameters))
    elif meaning.access is Access.SETTING and link.opener and meaning.verb:
        link.defer(asked, partial(_set, driver, sql, parameters))
    if link.opener:
        if known := server.answer(driver, sql, parameters):
            return known
        if meaning.access not in (Access.SERVER, Access.SCHEMA):
            return (
                Served.answer([[None]], sql, "SELECT", 1)
                if meaning.verb == "SELECT"
                else Served.empty(meaning.verb)
            )
    yield from live.connect(link, connection, writing=meaning.access is Access.SCHEMA)
    with calls.unrecorded(), fence.passing():
        return (yield from _unrecorded(statement))


def _set(driver: Driver, sql: str, parameters: Any, connection: Any) -> Any:
    def steps() -> Steps[None]:
        yield from driver.send(connection, sql, parameters)
        if (yield from driver.begin(connection, "SET")):
            yield connection.commit()  # or the next rollback would undo it

    return driver.drive(steps())
