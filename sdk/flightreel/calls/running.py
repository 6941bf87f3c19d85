"""The four ways to make a call: plain or streamed, sync or async.

While nothing replays and nobody watches, each only records. Otherwise `Steering` decides, and its
waits for a person are the only thing that sync and async do differently.
"""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from flightreel import faults, replay, stops
from flightreel.calls.call import Call
from flightreel.calls.callers import called_from
from flightreel.calls.flight import Flight
from flightreel.recording import current_step
from flightreel.spanformat import Kind
from flightreel.waits import await_, wait

if TYPE_CHECKING:
    from flightreel.calls.steering import Steering

Given = ParamSpec("Given")
Result = TypeVar("Result")


_aside = ContextVar("flightreel_aside", default=False)

transports: list[str] = []
"""Modules whose requests and subprocesses only carry calls that an adapter sees above them."""


@contextmanager
def aside() -> Iterator[None]:
    """Calls made within are not the run's: they are not recorded, served or held."""
    token = _aside.set(True)
    try:
        yield
    finally:
        _aside.reset(token)


def watching(kind: Kind) -> bool:
    """False if a call of this kind would go straight through, so that an adapter need not describe it."""
    if _aside.get() or (transports and kind in (Kind.HTTP, Kind.OTHER) and called_from(*transports)):
        return False
    step = current_step()
    if step is None or step.ended:
        return replay.guarded()
    # A model call is recorded once, however many clients it passes through.
    return step.kind is not Kind.MODEL or kind is Kind.TOOL


def describe(build: Callable[Given, Result], *args: Given.args, **kwargs: Given.kwargs) -> Result | None:
    """Build a `Call`. If that fails, a live run goes on unrecorded; a replay must not go on unguarded."""
    try:
        return build(*args, **kwargs)
    except Exception:
        if replay.guarded():
            raise
        faults.report("describing a call")
        return None


def run(call: Call, invoke: Callable[[Any], Result]) -> Result:
    """`invoke` does the real thing, given the request."""
    flight, steering = _prepare(call)
    if flight is None:
        return invoke(call.request)
    result: Any
    if steering and wait(steering.before()):
        result = steering.result
    else:
        try:
            with flight.step:
                result = invoke(call.request)
                if steering and steering.needs_whole_result():
                    result = call.drain(result)
                elif _followed(flight, result):
                    return result  # type: ignore[no-any-return]
        except BaseException as error:
            _crash(flight, steering, error)
            raise
    if steering:
        return wait(steering.after(result))  # type: ignore[no-any-return]
    flight.land(result)
    return result  # type: ignore[no-any-return]


async def arun(call: Call, invoke: Callable[[Any], Awaitable[Result]]) -> Result:
    flight, steering = _prepare(call)
    if flight is None:
        return await invoke(call.request)
    result: Any
    settled = await await_(steering.before()) if steering else False
    if steering and settled:
        result = steering.result
    else:
        try:
            with flight.step:
                result = await invoke(call.request)
                if steering and steering.needs_whole_result():
                    result = await call.adrain(result)
                elif _followed(flight, result):
                    return result  # type: ignore[no-any-return]
        except BaseException as error:
            _crash(flight, steering, error)
            raise
    if steering:
        return await await_(steering.after(result))  # type: ignore[no-any-return]
    flight.land(result)
    return result  # type: ignore[no-any-return]


def stream(call: Call, open_stream: Callable[[Any], Iterable[Any]]) -> Generator[Any, Any, Any]:
    """Chunks pass as they come, unless a person is to see the whole result first.

    The step is current only while a chunk is being made, never while the caller has it.
    """
    call.streamed = True
    flight, steering = _prepare(call)
    if flight is None:
        return (yield from open_stream(call.request))
    if steering and wait(steering.before()):
        if steering.breaks_off:
            yield from call.split(steering.result)
        yield from call.split(wait(steering.after(steering.result)))
        return None
    withheld = bool(steering and steering.needs_whole_result())
    chunks: list[Any] = []
    source: Any = None
    try:
        with flight.step:
            source = iter(open_stream(call.request))
        advance, sent = _advance, None
        while True:
            try:
                with flight.step:
                    chunk = advance(source, sent)
            except StopIteration as end:
                returned = end.value
                break
            flight.saw_chunk()
            chunks.append(chunk)
            try:
                advance, sent = _advance, None if withheld else (yield chunk)
            except Exception as thrown:
                advance, sent = _throw, thrown
    except BaseException as error:
        try:
            if hasattr(source, "close"):
                with flight.step:
                    source.close()
        finally:
            _crash(flight, steering, error, _joined(call, chunks) if chunks else None)
        raise
    if steering and withheld:
        yield from call.split(wait(steering.after(call.join(chunks))))
    elif steering:
        steering.land(_joined(call, chunks))
    else:
        flight.land(_joined(call, chunks))
    return returned


async def astream(call: Call, open_stream: Callable[[Any], AsyncIterable[Any]]) -> AsyncGenerator[Any, None]:
    call.streamed = True
    flight, steering = _prepare(call)
    settled = await await_(steering.before()) if steering else False
    if steering and settled:
        for chunk in call.split(steering.result) if steering.breaks_off else ():
            yield chunk
        for chunk in call.split(await await_(steering.after(steering.result))):
            yield chunk
        return
    withheld = bool(steering and steering.needs_whole_result())
    inside: Any = flight.step if flight else nullcontext()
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
            if flight:
                flight.saw_chunk()
                chunks.append(chunk)
            if not withheld:
                yield chunk
    except BaseException as error:
        try:
            if hasattr(source, "aclose"):
                await source.aclose()
        finally:
            if flight:
                _crash(flight, steering, error, _joined(call, chunks) if chunks else None)
        raise
    if steering and withheld:
        for chunk in call.split(await await_(steering.after(call.join(chunks)))):
            yield chunk
    elif steering:
        steering.land(_joined(call, chunks))
    elif flight:
        flight.land(_joined(call, chunks))


def _prepare(call: Call) -> tuple[Flight | None, Steering | None]:
    if not watching(call.kind):
        return None, None
    parent = current_step()
    # A thread may still be inside a step of a replay that is over.
    if parent is None or parent.ended or (replay.standby is not None and replay.active is None):
        from flightreel.calls.rules import check_outside_steps

        check_outside_steps(call)
        return None, None
    if _wraps_same_function(Flight.of(parent), call):
        return None, None
    flight = Flight(call, parent)
    if session := replay.active:
        from flightreel.calls.replaying import Replaying

        return flight, Replaying(flight, session)
    if stops.watcher and call.kind is not Kind.HTTP:
        from flightreel.calls.steering import Steering

        return flight, Steering(flight)
    flight.take_off()
    return flight, None


def _wraps_same_function(outer: Flight | None, call: Call) -> bool:
    """A function under both a framework's tool decorator and ours is one call."""
    if outer is None or outer.call.code is None or call.code is None or outer.call.code is call.code:
        return False
    return inspect.unwrap(outer.call.code) is inspect.unwrap(call.code)


def _followed(flight: Flight, result: Any) -> bool:
    with faults.guard("following a response"):
        return flight.call.follow(result, flight)
    return False


def _joined(call: Call, chunks: list[Any]) -> Any:
    with faults.guard("joining a stream"):
        return call.join(chunks)
    return None


def _crash(flight: Flight, steering: Steering | None, error: BaseException, partial: Any = None) -> None:
    (steering or flight).crash(error, partial)


def _advance(source: Any, sent: Any) -> Any:
    return next(source) if sent is None else source.send(sent)


def _throw(source: Any, sent: Any) -> Any:
    if not hasattr(source, "throw"):
        raise sent
    return source.throw(sent)
