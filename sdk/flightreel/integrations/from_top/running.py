"""The three ways to run a framework's step. Each is given the real thing, as a function of the arguments."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, TypeVar

from flightreel.core import faults
from flightreel.core.spanformat import Kind
from flightreel.debugging.drive import Waits, adrive, drive
from flightreel.debugging.state import this_process
from flightreel.integrations.from_top.execution import DESCRIBED, StepExecution, runs_itself
from flightreel.integrations.from_top.step import FrameworkStep
from flightreel.integrations.plain.function import Arguments
from flightreel.integrations.plain.wrappers import Unmanaged
from flightreel.recording import current_step, enabled
from flightreel.recording.context import outside_run

Described = TypeVar("Described", bound=FrameworkStep)


def enclosing() -> FrameworkStep | None:
    """The step whose own code is running. None inside one of its calls."""
    step = current_step()
    return step.slots.get(DESCRIBED) if step else None


def nearest(cls: type[Described]) -> Described | None:
    """The innermost step of this class that encloses the running code, through calls too."""
    step = current_step()
    while step:
        if isinstance(found := step.slots.get(DESCRIBED), cls):
            return found
        step = step.parent
    return None


def run(described: FrameworkStep, invoke: Callable[[Arguments], Any]) -> Any:
    execution = _begin(described)
    if execution is None:
        return invoke(described.arguments)
    if execution.watched:
        drive(execution.before())
    try:
        with execution.step:
            result = invoke(execution.arguments) if execution.body is runs_itself else _stand_in(execution)
    except BaseException as error:
        execution.fail(error)
        raise
    return drive(_end(execution, result))


async def arun(described: FrameworkStep, invoke: Callable[[Arguments], Awaitable[Any]]) -> Any:
    execution = _begin(described)
    if execution is None:
        return await invoke(described.arguments)
    if execution.watched:
        await adrive(execution.before())
    try:
        with execution.step:
            runs = execution.body is runs_itself
            result = await invoke(execution.arguments) if runs else _stand_in(execution)
    except BaseException as error:
        execution.fail(error)
        raise
    return await adrive(_end(execution, result))


async def astream(
    described: FrameworkStep, open_stream: Callable[[Arguments], AsyncGenerator[Any, None]]
) -> AsyncGenerator[Any, None]:
    """Items pass as they come, but for those that make up a result which a person is to see first.

    The step is current while an item is being made, never while the caller has it.
    """
    execution = _begin(described)
    if execution is None:
        async with aclosing(open_stream(described.arguments)) as items:
            async for item in items:
                yield item
        return
    if execution.watched:
        await adrive(execution.before())
    step, source, item = execution.step, None, None
    kept: list[Any] = []
    withheld: list[Any] = []
    try:
        if execution.body is runs_itself:
            with step:
                source = Unmanaged(open_stream(execution.arguments))
            withholds = execution.stops_after()
            while True:
                try:
                    with step:
                        item = await source.asend(None)
                except StopAsyncIteration:
                    break
                if described.keeps(item):
                    if execution.watched and not kept and described.speaks_in_turn:
                        await adrive(execution.wait_for_turn())
                    kept.append(item)
                    withholds = withholds or described.is_last(item)
                    if withholds:
                        withheld.append(item)
                        continue
                yield item
            result = described.join(kept)
        else:
            result = _stand_in(execution)
    except BaseException as error:
        try:
            if source:
                with step:
                    await source.aclose()
        finally:
            if not (isinstance(error, GeneratorExit) and _ends_well(execution, item, kept)):
                execution.fail(error)
        raise
    final = await adrive(_end(execution, result))
    for item in withheld if source and final is result else described.split(final):
        yield item


def _ends_well(execution: StepExecution, last: Any, kept: list[Any]) -> bool:
    described = execution.described
    with faults.guard("reading a framework's result"):
        if not described.may_stop_at(last):
            return False
        result = described.join(kept)
        _close(execution, described.waits_for(result), described.failure(result), described.to_output(result))
        return True
    return False


def _begin(described: FrameworkStep) -> StepExecution | None:
    if described.kind is Kind.GRAPH:
        this_process.before_graph()
    if not enabled() or outside_run.get():
        return None
    parent = current_step()
    if parent is None and described.kind is not Kind.GRAPH:
        return None
    if session := this_process.replay:
        from flightreel.integrations.from_top.watched import ReplayedStep

        return ReplayedStep(described, parent, session)
    with faults.guard("starting to record a framework's step"):
        if this_process.debugger and parent:
            from flightreel.integrations.from_top.watched import PausableStep

            return PausableStep(described, parent)
        execution = StepExecution(described, parent)
        execution.start()
        return execution
    return None


def _stand_in(execution: StepExecution) -> Any:
    return execution.described.to_result(execution.body(), None)


def _end(execution: StepExecution, result: Any) -> Waits[Any]:
    described = execution.described
    output = asked = failure = None
    try:
        with faults.guard("reading a framework's result"):
            asked, failure = described.waits_for(result), described.failure(result)
            output = None if asked else described.to_output(result)
        if execution.watched and not (asked or failure):
            shown, output = output, (yield from execution.after(output))
            if output is not shown:
                result = described.to_result(output, result)
        with faults.guard("reading a framework's result"):
            if described.servable and not (asked or failure):
                execution.kept = described.exit(result)
    except BaseException as error:
        execution.fail(error)
        raise
    _close(execution, asked, failure, output)
    return result


def _close(execution: StepExecution, asked: Any, failure: Exception | None, output: Any) -> None:
    if failure:
        execution.fail(failure)
    elif asked:
        execution.pause(asked)
    else:
        execution.finish(output)
