"""The wrapper for each flavour of function. It is of the same flavour, as frameworks check."""

import functools
import sys
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import nullcontext
from typing import Any

from flightreel.core import faults
from flightreel.core.spanformat import Kind
from flightreel.debugging.drive import adrive, drive
from flightreel.debugging.state import this_process
from flightreel.integrations.plain.execution import LANE, Execution
from flightreel.integrations.plain.function import Arguments, Function
from flightreel.integrations.progress import progress
from flightreel.recording import current_step, enabled


def wrap(function: Function) -> Callable[..., Any]:
    if function.is_generator:
        make = _async_generator if function.is_async else _generator
    else:
        make = _coroutine if function.is_async else _plain
    return adopt(function, make(function))


def adopt(function: Function, wrapper: Any) -> Callable[..., Any]:
    function.wrapper = functools.update_wrapper(wrapper, function.fn)
    wrapper.flightreel_function = function
    return function.wrapper


def _begin(function: Function, args: tuple[Any, ...], kwargs: Arguments) -> Execution | None:
    if function.kind is Kind.GRAPH:
        this_process.before_graph()
    if not enabled():
        return None
    parent = current_step()
    if function.kind is Kind.NODE:
        if parent is None:
            faults.warn_once(
                "%s is not recorded, because no graph called it. Add @flightreel.graph to its caller.",
                function.name,
            )
            return None
        if parent.kind is Kind.NODE and parent.name == function.name and LANE not in parent.slots:
            return None  # a framework runs it as a node of its own, and has recorded that
    if session := this_process.replay:
        from flightreel.integrations.plain.replayed_node import ReplayedNode

        return ReplayedNode(function, args, kwargs, parent, session)
    if this_process.debugger and parent:
        from flightreel.integrations.plain.pausable_node import PausableNode

        return PausableNode(function, args, kwargs, parent)
    execution = Execution(function, args, kwargs, parent)
    execution.start()
    return execution


def _resumable(function: Function, body: Callable[..., Any]) -> Callable[..., Any]:
    """In a graph that is an agent's tool, a node that ended before an interrupt does not run again."""
    kept = progress.get()
    if kept is None or function.kind is not Kind.NODE:
        return body
    return functools.partial(kept.arun if function.is_async else kept.run, function.name, body)


def _plain(function: Function) -> Callable[..., Any]:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        run = _begin(function, args, kwargs)
        if run is None:
            return _resumable(function, function.fn)(*args, **kwargs)
        if run.watched:
            drive(run.before())
        try:
            with run.step:
                result = _resumable(function, run.body)(*run.args, **run.kwargs)
            if run.watched:
                result = drive(run.after(result))
        except BaseException as error:
            run.fail(error)
            raise
        run.finish(result)
        return result

    return wrapper


def _coroutine(function: Function) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        run = _begin(function, args, kwargs)
        if run is None:
            return await _resumable(function, function.fn)(*args, **kwargs)
        if run.watched:
            await adrive(run.before())
        try:
            with run.step:
                result = await _resumable(function, run.body)(*run.args, **run.kwargs)
            if run.watched:
                result = await adrive(run.after(result))
        except BaseException as error:
            run.fail(error)
            raise
        run.finish(result)
        return result

    return wrapper


def _generator(function: Function) -> Callable[..., Any]:
    """The step is current while an item is being made, never while the caller has it."""

    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        run = _begin(function, args, kwargs)
        if run is None:
            return (yield from function.fn(*args, **kwargs))
        if run.watched:
            drive(run.before())
        try:
            source = run.body(*run.args, **run.kwargs)
            if run.stops_after():
                with run.step:
                    items = list(source)
                source = (item for item in drive(run.after(items)))
            advance, sent = source.send, None
            while True:
                try:
                    with run.step:
                        item = advance(sent)
                except StopIteration as end:
                    returned = end.value
                    break
                run.saw(item)
                try:
                    advance, sent = source.send, (yield item)
                except BaseException as thrown:
                    advance, sent = source.throw, thrown
        except BaseException as error:
            run.fail(error)
            raise
        run.finish(returned)
        return returned

    return wrapper


def _async_generator(function: Function) -> Callable[..., Any]:
    return forwarding(function.fn, function)


def forwarding(open_stream: Callable[..., Any], function: Function | None = None) -> Callable[..., Any]:
    """The `yield from` that async generators lack. With `function`, it is recorded as a step."""

    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        run = _begin(function, args, kwargs) if function else None
        if run and run.watched:
            await adrive(run.before())
        inside: Any = run.step if run else nullcontext()
        try:
            source = Unmanaged(run.body(*run.args, **run.kwargs) if run else open_stream(*args, **kwargs))
            if run and run.stops_after():
                with inside:
                    items = [item async for item in source.generator]
                source = Unmanaged(_each(await adrive(run.after(items))))
            advance: Callable[[Any], Any] = source.asend
            sent = None
            while True:
                try:
                    with inside:
                        item = await advance(sent)
                except StopAsyncIteration:
                    break
                if run:
                    run.saw(item)
                try:
                    advance, sent = source.asend, (yield item)
                except BaseException as thrown:
                    advance, sent = source.generator.athrow, thrown
        except BaseException as error:
            if run:
                run.fail(error)
            raise
        if run:
            run.finish(None)

    return wrapper


class Unmanaged:
    """An async generator that only its wrapper closes. A loop that shuts down would close both at once."""

    def __init__(self, generator: AsyncGenerator[Any, Any]) -> None:
        self.generator = generator
        self._started = False

    def __aiter__(self) -> "Unmanaged":
        return self

    def __anext__(self) -> Any:
        return self.asend(None)

    def aclose(self) -> Any:
        return self.generator.aclose()

    def asend(self, value: Any) -> Any:
        if self._started:
            return self.generator.asend(value)
        self._started, hooks = True, sys.get_asyncgen_hooks()
        sys.set_asyncgen_hooks(None, lambda _: None)
        try:
            return self.generator.asend(value)
        finally:
            sys.set_asyncgen_hooks(*hooks)


async def _each(items: list[Any]) -> AsyncGenerator[Any, None]:
    for item in items:
        yield item
