"""Commits, rollbacks, and attempts to connect or to prepare. Each is a step only where it tells something."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from flightreel import calls
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Kind, Status
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql import links, live
from flightreel.integrations.data.sql.call import BareCall
from flightreel.integrations.data.sql.callers import Caller, caller
from flightreel.integrations.data.sql.driver import Driver, Steps, once, own_work, sending
from flightreel.recording import LiveStep, current_step

if TYPE_CHECKING:
    from flightreel.schema.runs import Step, StepDetail

_WRITTEN: Slot[set[int]] = Slot()
"""The connections on which a step has written. Only its commits of those are steps."""
_MADE: Slot[int] = Slot()
_RECORDED: Slot[list[Step]] = Slot()


def count(parent: LiveStep, written_on: Any = None) -> None:
    """For each step that this layer starts below `parent`."""
    parent.slots[_MADE] = (parent.slots.get(_MADE) or 0) + 1
    if written_on is not None:
        parent.slots.setdefault(_WRITTEN, set()).add(id(written_on))


def commit(driver: Driver, connection: Any, method: Callable[[], Any]) -> Steps[Any]:
    """`method` is the driver's. It is not called while the connection only stands in."""
    parent, link = current_step(), links.by_connection.get(id(connection))
    written = parent.slots.get(_WRITTEN) if parent and calls.is_intercepted(Kind.DATA) else None
    call = BareCall(driver, "COMMIT", read_only=False) if written and id(connection) in written else None
    if written:
        written.discard(id(connection))
    if call and parent:
        count(parent)
    if link is None:
        return (yield driver.call(call, lambda _: once(method)) if call else method())

    def invoke(_: Any) -> Steps[Any]:
        if link.opener:
            return None
        with own_work():
            return (yield method())

    try:
        session = this_process.replay
        if link.has_written and (link.owed() or (session and session.stopped)):
            yield from link.send(connection, "ROLLBACK")
            if session and not session.stopped:
                detail = "Not every write of the transaction ran, so those that did were rolled back."
                live.note("miss", "COMMIT", detail)
        if call is None or link.has_written:
            if call:
                call.servable = False
            return (yield driver.call(call, invoke) if call else driver.drive(invoke(None)))
        result = yield driver.drive(invoke(None))  # it commits nothing, and ends the server's reading
        yield driver.call(call, lambda _: once(lambda: None))
        return result
    finally:
        link.end()


def rollback(connection: Any, method: Callable[[], Any]) -> Steps[Any]:
    parent, link = current_step(), links.by_connection.get(id(connection))
    if parent and (written := parent.slots.get(_WRITTEN)):
        written.discard(id(connection))
    if link is None:
        return (yield method())
    link.end()
    with own_work():
        return None if link.opener else (yield method())


def attempt(driver: Driver, verb: str, sql: str, method: Callable[[], Any]) -> Steps[Any]:
    """For connecting and preparing, which libraries do when they see fit. Only a failure is a step."""
    if sending.get() is not None or current_step() is None or not calls.is_intercepted(Kind.DATA):
        return (yield method())
    call = BareCall(driver, verb, sql, read_only=True)
    recorded = _next_failure()
    if recorded and (recorded.name, recorded.state.input) == (call.name, call.request):
        yield from _failed(driver, call, lambda: None)
    try:
        return (yield method())
    except Exception as error:
        if caller() is Caller.APPLICATION:
            call.servable = False
            yield from _failed(driver, call, partial(_raise, error))
        raise


def _failed(driver: Driver, call: BareCall, method: Callable[[], Any]) -> Steps[None]:
    if parent := current_step():
        count(parent)
    yield driver.call(call, lambda _: once(method))


def _next_failure() -> StepDetail | None:
    """The statement that the recorded step made after as many as this one has, if it failed."""
    session, parent = this_process.replay, current_step()
    if not (session and session.recording and parent and parent.recorded):
        return None
    if (made := parent.slots.get(_RECORDED)) is None:
        below = session.recording.children(parent.recorded)
        made = parent.slots[_RECORDED] = [step for step in below if step.name.startswith("sql ")]
    at = parent.slots.get(_MADE) or 0
    step = made[at] if at < len(made) else None
    return session.recording.detail(step) if step and step.status is Status.FAILED else None


def _raise(error: Exception) -> None:
    raise error
