"""Statements that reach a server in a replay: reads that cannot write, and writes in whole transactions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from typing import Any

from flightreel import calls, values
from flightreel.calls import names
from flightreel.core.errors import NotRecorded, Refused
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql import links
from flightreel.integrations.data.sql.call import WOULD_WRITE, Statement, StatementCall, brief, read_whole
from flightreel.integrations.data.sql.callers import Caller, caller
from flightreel.integrations.data.sql.driver import Driver, Steps, own_work, sending
from flightreel.integrations.data.sql.links import Link, Owed, Said
from flightreel.integrations.data.sql.results import Followed, Served
from flightreel.integrations.data.sql.statements import Access, classify
from flightreel.recording import LiveStep, current_step
from flightreel.replay.mode import Mode, mode_within

_TWO_PHASE = ("PREPARE", "COMMIT", "ROLLBACK")
"""Drivers refuse these inside a transaction."""


def connect(link: Link, connection: Any, *, writing: bool = False) -> Steps[None]:
    """For what is not a call, and so has not been through the rules."""
    session = this_process.replay
    if link.opener and session and session.offline and not link.driver.embedded:
        session.stop(
            NotRecorded(
                "The recording does not hold what the database is asked, and nothing may go live here."
            )
        )
    yield link.lock.acquire()
    try:
        yield from link.connect(connection, writing=writing)
    finally:
        link.lock.release()


def can_only_read(statement: Statement, link: Link) -> bool:
    return not statement.meaning.calls_function or _guard(statement, link) is not None


def _guard(statement: Statement, link: Link) -> tuple[list[str], list[str]] | None:
    state = {"in_transaction": link.in_transaction, "has_written": link.has_written}
    return statement.driver.read_only(statement.connection, **state)


def read(statement: Statement, link: Link) -> Steps[Any]:
    """Returns its result, or WOULD_WRITE."""
    driver, connection, session = statement.driver, statement.connection, this_process.replay
    allowed = session.request.allow if session else this_process.standby or ()
    free = mode_within(current_step()) is Mode.LIVE and not names.naming(StatementCall(statement), allowed)
    before, after = ([], []) if free else _guard(statement, link) or ([], [])
    yield link.lock.acquire()
    try:
        yield from link.connect(connection)
        yield from link.send(connection, *before)
        try:
            result: Any = Followed(statement, (yield from statement.send()))
            if before and result.streams:
                result = yield from read_whole(statement, result, writes=False)
        except Exception as error:
            if not (before and driver.refused_write(error)):
                # A failed statement leaves the application's own transaction as the server left it.
                if not link.in_transaction or "ROLLBACK" in after:
                    with suppress(Exception):
                        yield from _leave(link, connection, after)
                raise
            result = WOULD_WRITE
        yield from _leave(link, connection, after)
        return result
    finally:
        link.lock.release()


def _leave(link: Link, connection: Any, after: list[str]) -> Steps[None]:
    yield from link.send(connection, *after)
    if "ROLLBACK" in after:
        yield from link.restate(connection)


def write(statement: Statement, link: Link, parent: LiveStep | None) -> Steps[Followed]:
    connection = statement.connection
    yield link.lock.acquire()
    try:
        yield from link.connect(connection, writing=True)
    finally:
        link.lock.release()
    yield from _catch_up(link, connection, parent)
    _check_keys(link, statement.sql, statement.parameters)
    yield link.lock.acquire()
    try:
        returned = yield from statement.send()
    finally:
        link.lock.release()
    link.has_written = link.in_transaction
    return Followed(statement, returned)


def _catch_up(link: Link, connection: Any, parent: LiveStep | None) -> Steps[None]:
    """The served writes of a transaction must run too, if one of its writes does. Each is its own call."""
    if not (owed := link.owed()) or any(each.withheld for each in owed):
        return
    while parent and mode_within(parent) is Mode.LIVE:  # an approval around this write is not theirs
        parent = parent.parent
    for each in link.transaction[link.transaction.index(owed[0]) :]:
        if isinstance(each, Said):
            if each.savepoint:
                yield from link.send(connection, each.sql)
            continue
        each.withheld = True  # unless it turns out to run
        with parent or nullcontext():
            if not (yield from _repeat(link, connection, each)):
                return
        link.transaction.remove(each)


def _repeat(link: Link, connection: Any, owed: Owed) -> Steps[bool]:
    why = {"repeated_because": "It was served, but a later write of its transaction is to run."}
    statement = Statement(
        link.driver, connection, None, owed.sql, owed.parameters, lambda *_: None, owed.many, why
    )
    call = StatementCall(statement, writes=True)
    call.servable = False

    def invoke(_: Any) -> Steps[None]:
        _check_keys(link, statement.sql, statement.parameters)
        with own_work():
            generated = yield from link.driver.send(
                connection, statement.sql, statement.parameters, owed.many
            )
        link.has_written = True
        inserts = "INSERT" in statement.meaning.verb
        pairs = list(zip(owed.generated, generated, strict=False))[0 if inserts else 1 :]
        link.stale += [then for then, now in pairs if then and then != now]

    return not isinstance((yield link.driver.call(call, invoke)), Served)


def _check_keys(link: Link, sql: str, parameters: Any) -> None:
    for value in _leaves(parameters) if link.stale else ():
        if any(type(value) is type(key) and value == key for key in link.stale) and this_process.replay:
            this_process.replay.stop(
                Refused(
                    f"sql {classify(sql, link.driver.system).verb} would use the recorded key "
                    f"{values.mask_text(repr(value))}, "
                    "but the server generated another when the write that made it ran again. "
                    "Nothing was committed. To run the whole transaction live, allow a tool around it."
                )
            )


def _leaves(parameters: Any) -> Iterator[Any]:
    if isinstance(parameters, Mapping | list | tuple):
        for each in parameters.values() if isinstance(parameters, Mapping) else parameters:
            yield from _leaves(each)
    else:
        yield parameters


def label(sql: str, verb: str) -> None:
    """For a live read that is no step."""
    session, step = this_process.replay, current_step()
    if session and session.offline:
        session.stop(
            NotRecorded(f"sql {verb} is not answered by the recording, and nothing may go live here.")
        )
    if session and step and mode_within(step) is Mode.NODE:
        note("live_read", verb, brief(sql))


def note(kind: Any, verb: str, detail: str) -> None:
    from flightreel.schema.replays import Caveat  # a live run must not pay for pydantic

    if session := this_process.replay:
        step = current_step()
        session.note(Caveat(kind=kind, name=f"sql {verb}", detail=detail, step_id=step.id if step else None))


def admit(driver: Driver, connection: Any, sql: str) -> Steps[None]:
    """Before what a driver does without a cursor's rows, such as COPY. No recording holds that."""
    link = links.by_connection.get(id(connection))
    meaning = classify(sql, driver.system)
    writes = meaning.access is not Access.READ or (meaning.calls_function and not driver.embedded)
    if sending.get() is not None:
        return
    if this_process.guarded() and calls.is_intercepted(Kind.OTHER) and caller() is not Caller.FLIGHTREEL:
        link = Link.of(driver, connection)
        if meaning.verb not in _TWO_PHASE and (yield from driver.begin(connection, meaning.verb)):
            link.in_transaction = True
        if writes:
            from flightreel.integrations.effects.effect import Effect

            yield driver.call(
                Effect(f"sql {meaning.verb}", {"statement": sql}, also=["sql"], fixed=True), _nothing
            )
        else:
            label(sql, meaning.verb)
    if link:
        yield from connect(link, connection, writing=writes)
        if writes:
            yield from _catch_up(link, connection, current_step())
            link.has_written = link.in_transaction


def _nothing(_: Any) -> Steps[None]:
    yield None


def is_replaying() -> bool:
    return (this_process.guarded() or bool(links.by_connection)) and sending.get() is None
