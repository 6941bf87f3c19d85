"""Runs a node that a person may stop, edit or answer: in a replay, or live with `debug=True`.

These are coroutines, because they await the node itself. Under a sync graph they never suspend.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from langgraph._internal._runnable import RunnableCallable, RunnableSeq
from langgraph.pregel._write import ChannelWrite

from flightreel.core.spanformat import Json
from flightreel.debugging.drive import Waits, adrive, drive
from flightreel.integrations.langgraph import edits
from flightreel.integrations.langgraph.task import TaskRun
from flightreel.integrations.node_control import NodeControl
from flightreel.recording import LiveStep

if TYPE_CHECKING:
    from flightreel.schema.replays import Decision

Result = TypeVar("Result")
Writes = Sequence[Sequence[Any]]


class Ending(NamedTuple):
    result: Any = None
    error: BaseException | None = None

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.result


class StandIn(NamedTuple):
    """What a node gives without running."""

    output: Any = None
    sent: Writes = ()
    routed: Writes | None = None
    """None lets its routers decide."""
    error: BaseException | None = None
    through_edges: bool = True


class PausableNode(NodeControl):
    def __init__(
        self, run: TaskRun, original: Any, args: tuple[Any, ...], options: dict[str, Any], is_async: bool
    ) -> None:
        super().__init__(run.task.name)
        self.run = run
        self.stand_in: StandIn | None = None
        self.beside_chosen = False
        """In a replay, whether it shares the chosen step's superstep."""
        self._original, self._args, self._options = original, args, options
        self._is_async = is_async

    async def conduct(self) -> Ending:
        if restoration := self.run.invocation.restoration:
            return await restoration.conduct(self)
        await self.wait(self.stop_before(self.run.parent))
        step = self.run.start(self.marks)
        return await self.complete(step, await self.attempt(step))

    async def wait(self, waits: Waits[Result]) -> Result:
        return await adrive(waits) if self._is_async else drive(waits)

    async def attempt(self, step: LiveStep) -> Ending:
        task, args = self.run.task, self._args
        if self.stand_in:
            task, args = self._standing_in(self.stand_in), (None, *args[1:])
        try:
            with step:
                result = self._original(task, *args, **self._options)
                return Ending(await result if self._is_async else result)
        except BaseException as error:
            return Ending(error=error)

    def _standing_in(self, stand_in: StandIn) -> Any:
        """The task with its function replaced. Its result still takes today's edges."""
        task = self.run.task

        def body(_: Any) -> Any:
            task.writes.extend(map(tuple, stand_in.sent))
            if stand_in.error:
                raise stand_in.error
            return stand_in.output

        def route(output: Any) -> Any:
            task.writes.extend(map(tuple, stand_in.routed or ()))
            return output

        writers = [
            writer
            for writer in (self.run.writers if stand_in.through_edges else ())
            if stand_in.routed is None or isinstance(writer, ChannelWrite)
        ]
        first, last = (RunnableCallable(part, trace=False, recurse=False) for part in (body, route))
        return without_timeout(task, proc=RunnableSeq(first, *writers, last), retry_policy=())

    async def complete(self, step: LiveStep, ending: Ending) -> Ending:
        """Stop after the node if asked to, then end its step."""
        try:
            if ending.error is None:
                ending = await self._stop_after(step, ending)
        except BaseException as error:
            self.run.task.writes.clear()  # or a resumed thread would take them for the node's result
            ending = Ending(error=error)
        self.run.end(*ending)
        return ending

    async def _stop_after(self, step: LiveStep, ending: Ending) -> Ending:
        run, restoration = self.run, self.run.invocation.restoration
        output = run.result(ending.result)
        if restoration and not restoration.session.reached:
            return ending

        def decide(decision: Decision) -> None:
            nonlocal output
            output = self.decide_after(decision, step, output)

        output = await self.wait(self.stop_after(step, output))
        if restoration:
            await self.wait(restoration.interrupts.static(run, "after", output, step, decide, step.recorded))
        if not self.output_edited:
            return ending
        # Its routers have seen the old result, so they run again.
        self.stand_in = StandIn(output, run.sent_writes())
        return await self.attempt(step)

    def can_stop(self) -> bool:
        return self.beside_chosen or super().can_stop()

    def shown_input(self) -> Any:
        return self.run.shown_input()

    def apply_edit(self, edit: Json) -> bool:
        return edits.apply(self.run, edit)

    def answer_with(self, answer: Json) -> None:
        self.stand_in = StandIn(edits.output_edit(self.run, answer))

    def fail_with(self, error: Exception) -> None:
        self.stand_in = StandIn(error=error)

    def edit_output(self, edit: Json, output: Any) -> Any:
        return edits.output_edit(self.run, edit, output)


def without_timeout(task: Any, **changes: Any) -> Any:
    if getattr(task, "timeout", None):
        changes["timeout"] = None
    return dataclasses.replace(task, **changes)


def run_pausable(run: TaskRun, original: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    try:
        PausableNode(run, original, args, options, is_async=False).conduct().send(None)
    except StopIteration as done:
        ending: Ending = done.value
    return ending.unwrap()


async def arun_pausable(run: TaskRun, original: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return (await PausableNode(run, original, args, options, is_async=True).conduct()).unwrap()
