"""The four ways to make a call: plain or streamed, sync or async.

While nothing replays and nobody watches, each only records. Otherwise `PausableCall` decides, and its
waits for a person are the only thing that sync and async do differently.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from flightreel.calls.active import ActiveCall
from flightreel.calls.call import Call
from flightreel.calls.callers import called_from
from flightreel.core import faults
from flightreel.core.spanformat import Kind
from flightreel.debugging.drive import adrive, drive
from flightreel.debugging.state import this_process
from flightreel.recording import current_step
from flightreel.recording.context import outside_run

if TYPE_CHECKING:
    from flightreel.calls.pausable import PausableCall

Given = ParamSpec("Given")
Result = TypeVar("Result")


transports: list[str] = []
"""Modules whose requests and subprocesses only carry calls that an adapter sees above them."""


def is_intercepted(kind: Kind) -> bool:
    """False if a call of this kind would go straight through, so that an adapter need not describe it."""
    if outside_run.get() or (transports and kind in (Kind.HTTP, Kind.OTHER) and called_from(*transports)):
        return False
    step = current_step()
    if step is None or step.ended:
        return this_process.guarded()
    if step.kind is not Kind.MODEL or kind is Kind.TOOL:
        return True
    # A model call is recorded once, however many clients it passes through. But if it has a wire, its
    # code runs in a replay, and whatever else that does must be served or held.
    active = step.call
    if kind is Kind.MODEL or not (active and active.call.has_wire):
        return False
    return kind is not Kind.OTHER or active.serving is not None


def describe(build: Callable[Given, Result], *args: Given.args, **kwargs: Given.kwargs) -> Result | None:
    """Build a `Call`. If that fails, a live run goes on unrecorded; a replay must not go on unguarded."""
    try:
        return build(*args, **kwargs)
    except Exception:
        if this_process.guarded():
            raise
        faults.report("describing a call")
        return None


def run(call: Call, invoke: Callable[[Any], Result]) -> Result:
    """`invoke` does the real thing, given the request."""
    active, pausable = _prepare(call)
    if active is None:
        return invoke(call.request)
    result: Any
    if pausable and drive(pausable.before()):
        result = pausable.result
    else:
        try:
            with active.step:
                result = invoke(call.request)
                if pausable and pausable.needs_whole_result():
                    result = call.drain(result)
                elif _followed(active, result):
                    return result  # type: ignore[no-any-return]
        except BaseException as error:
            result = _recovered(active, pausable, error)
    if pausable:
        return drive(pausable.after(result))  # type: ignore[no-any-return]
    active.finish(result)
    return result  # type: ignore[no-any-return]


async def arun(call: Call, invoke: Callable[[Any], Awaitable[Result]]) -> Result:
    call.awaited = True
    active, pausable = _prepare(call)
    if active is None:
        return await invoke(call.request)
    result: Any
    settled = await adrive(pausable.before()) if pausable else False
    if pausable and settled:
        result = pausable.result
    else:
        try:
            with active.step:
                result = await invoke(call.request)
                if pausable and pausable.needs_whole_result():
                    result = await call.adrain(result)
                elif _followed(active, result):
                    return result  # type: ignore[no-any-return]
        except BaseException as error:
            result = _recovered(active, pausable, error)
    if pausable:
        return await adrive(pausable.after(result))  # type: ignore[no-any-return]
    active.finish(result)
    return result  # type: ignore[no-any-return]


def stream(call: Call, open_stream: Callable[[Any], Iterable[Any]]) -> Generator[Any, Any, Any]:
    """Chunks pass as they come, unless a person is to see the whole result first.

    The step is current only while a chunk is being made, never while the caller has it.
    """
    call.streamed = True
    active, pausable = _prepare(call)
    if active is None:
        return (yield from open_stream(call.request))
    if pausable and drive(pausable.before()):
        if pausable.breaks_off:
            yield from call.split(pausable.result)
        yield from call.split(drive(pausable.after(pausable.result)))
        return None
    withheld = bool(pausable and pausable.needs_whole_result())
    chunks: list[Any] = []
    source: Any = None
    try:
        with active.step:
            source = iter(open_stream(call.request))
        advance, sent = _advance, None
        while True:
            try:
                with active.step:
                    chunk = advance(source, sent)
            except StopIteration as end:
                returned = end.value
                break
            active.saw_chunk()
            chunks.append(chunk)
            try:
                advance, sent = _advance, None if withheld else (yield chunk)
            except Exception as thrown:
                advance, sent = _throw, thrown
    except BaseException as error:
        if pausable and not chunks and pausable.recovers(error):
            yield from call.split(drive(pausable.after(pausable.result)))
            return None
        try:
            if hasattr(source, "close"):
                with active.step:
                    source.close()
        finally:
            _fail(active, pausable, error, _joined(call, chunks) if chunks else None)
        raise
    if pausable and withheld:
        yield from call.split(drive(pausable.after(call.join(chunks))))
    elif pausable:
        pausable.finish(_joined(call, chunks))
    else:
        active.finish(_joined(call, chunks))
    return returned


async def astream(call: Call, open_stream: Callable[[Any], AsyncIterable[Any]]) -> AsyncGenerator[Any, None]:
    call.streamed = call.awaited = True
    active, pausable = _prepare(call)
    settled = await adrive(pausable.before()) if pausable else False
    if pausable and settled:
        for chunk in call.split(pausable.result) if pausable.breaks_off else ():
            yield chunk
        for chunk in call.split(await adrive(pausable.after(pausable.result))):
            yield chunk
        return
    withheld = bool(pausable and pausable.needs_whole_result())
    inside: Any = active.step if active else nullcontext()
    chunks: list[Any] = []
    source: Any = None
    try:
        with inside:
            source = aiter(open_stream(call.request))
        while True:
            try:
                with inside:
                    chunk = await anext(source)
            except StopAsyncIteration:
                break
            if active:
                active.saw_chunk()
                chunks.append(chunk)
            if not withheld:
                yield chunk
    except BaseException as error:
        if pausable and not chunks and pausable.recovers(error):
            for chunk in call.split(await adrive(pausable.after(pausable.result))):
                yield chunk
            return
        try:
            if hasattr(source, "aclose"):
                with inside:
                    await source.aclose()
        finally:
            if active:
                _fail(active, pausable, error, _joined(call, chunks) if chunks else None)
        raise
    if pausable and withheld:
        for chunk in call.split(await adrive(pausable.after(call.join(chunks)))):
            yield chunk
    elif pausable:
        pausable.finish(_joined(call, chunks))
    elif active:
        active.finish(_joined(call, chunks))


def _prepare(call: Call) -> tuple[ActiveCall | None, PausableCall | None]:
    if not is_intercepted(call.kind):
        return None, None
    parent = current_step()
    # A thread may still be inside a step of a replay that is over.
    if parent is None or parent.ended or (this_process.standby is not None and this_process.replay is None):
        from flightreel.calls.rules import check_outside_steps

        check_outside_steps(call)
        return None, None
    if _wraps_same_function(parent.call, call):
        return None, None
    active = ActiveCall(call, parent)
    if session := this_process.replay:
        from flightreel.calls.replayed import ReplayedCall

        return active, ReplayedCall(active, session)
    if this_process.debugger and call.kind not in (Kind.HTTP, Kind.DATA):
        from flightreel.calls.pausable import PausableCall

        return active, PausableCall(active)
    active.start()
    return active, None


def _wraps_same_function(outer: ActiveCall | None, call: Call) -> bool:
    """A function under both a framework's tool decorator and ours is one call."""
    if outer is None or outer.call.code is None or call.code is None or outer.call.code is call.code:
        return False
    return inspect.unwrap(outer.call.code) is inspect.unwrap(call.code)


def _followed(active: ActiveCall, result: Any) -> bool:
    with faults.guard("following a response"):
        return active.call.follow(result, active)
    return False


def _joined(call: Call, chunks: list[Any]) -> Any:
    with faults.guard("joining a stream"):
        return call.join(chunks)
    return None


def _recovered(active: ActiveCall, pausable: PausableCall | None, error: BaseException) -> Any:
    """The result that stands in for the error, which is otherwise raised."""
    try:
        if pausable and pausable.recovers(error):
            return pausable.result
    except BaseException as instead:
        _fail(active, pausable, instead)
        raise instead from None
    _fail(active, pausable, error)
    raise


def _fail(
    active: ActiveCall, pausable: PausableCall | None, error: BaseException, partial: Any = None
) -> None:
    (pausable or active).fail(error, partial)


def _advance(source: Any, sent: Any) -> Any:
    return next(source) if sent is None else source.send(sent)


def _throw(source: Any, sent: Any) -> Any:
    if not hasattr(source, "throw"):
        raise sent
    return source.throw(sent)
