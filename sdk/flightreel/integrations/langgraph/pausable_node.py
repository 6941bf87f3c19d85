"""Runs a node that a person may stop, edit or answer: in a replay, or live with `debug=True`.

The logic is written once, as coroutines. Under a sync graph nothing in them ever suspends.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from langgraph._internal._runnable import RunnableCallable, RunnableSeq
from langgraph.pregel._write import ChannelWrite

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.spanformat import Kind, Origin
from flightreel.debugging import breakpoints
from flightreel.debugging.state import this_process
from flightreel.integrations.langgraph import edits
from flightreel.integrations.langgraph.task import NOTHING, TaskRun
from flightreel.recording import LiveStep

if TYPE_CHECKING:
    from flightreel.schema.replays import Decision, When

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


class PausableNode:
    def __init__(
        self, run: TaskRun, original: Any, args: tuple[Any, ...], options: dict[str, Any], is_async: bool
    ) -> None:
        self.run = run
        self.marks: dict[str, Any] = {}
        """The attributes that its step will start with."""
        self.stand_in: StandIn | None = None
        self.edited_after = False
        self._original, self._args, self._options = original, args, options
        self._is_async = is_async

    async def conduct(self) -> Ending:
        if restoration := self.run.invocation.restoration:
            from flightreel.integrations.langgraph.replayed_node import ReplayedNode

            return await ReplayedNode(restoration, self).conduct()
        await self.stop_before()
        step = self.run.start(self.marks)
        return await self.complete(step, await self.attempt(step))

    async def wait(self, blocking: Callable[[], Result]) -> Result:
        return await breakpoints.in_thread(blocking) if self._is_async else blocking()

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
            ending = Ending(error=error)
        self.run.end(*ending)
        return ending

    async def stop_before(self) -> None:
        run = self.run
        await self._breakpoint("before", run.shown_input(), run.parent, self.decide_before)

    def decide_before(self, decision: Decision) -> None:
        if decision.action in ("answer", "reject"):
            answer = decision.value if decision.action == "answer" else None
            self.stand_in = StandIn(edits.output_edit(self.run, answer))
            self.marks.update(
                breakpoints.edit_attributes(decision), **{spanformat.ORIGIN: Origin.STUBBED.value}
            )
        elif decision.value is not None and edits.apply(self.run, decision.value):
            self.marks.update(breakpoints.edit_attributes(decision))

    async def _stop_after(self, step: LiveStep, ending: Ending) -> Ending:
        run, output = self.run, NOTHING
        returned = run.result(ending.result)

        def decide(decision: Decision) -> None:
            nonlocal output
            if decision.action == "reject":
                output = None
            elif decision.value is not None and decision.value != values.encode(returned):
                output = edits.output_edit(run, decision.value, returned)
            if output is not NOTHING:
                step.annotate(breakpoints.edit_attributes(decision))

        restoration = run.invocation.restoration
        if restoration and not restoration.session.reached:
            return ending
        await self._breakpoint("after", returned, step, decide)
        if restoration:
            await restoration.interrupts.static(self, "after", returned, step, decide, step.recorded)
        if output is NOTHING:
            return ending
        self.edited_after = True
        # Its routers have seen the old result, so they run again.
        self.stand_in = StandIn(output, run.sent_writes())
        return await self.attempt(step)

    async def _breakpoint(
        self, when: When, value: Any, step: LiveStep, decide: Callable[[Decision], None]
    ) -> None:
        watcher, run = this_process.debugger, self.run
        point = breakpoints.StopPoint(Kind.NODE, run.task.name, when, value, step, run.shown_input())
        if watcher and watcher.stops_at(point):

            def ask(problem: Exception | None) -> Decision | None:
                point.unfit = problem
                return watcher.wait_at(point)

            await self.until_it_fits(ask, decide)

    async def until_it_fits(
        self, ask: Callable[[Exception | None], Decision | None], decide: Callable[[Decision], None]
    ) -> None:
        """An edit that does not fit changes nothing: the person is asked again, and told why."""
        problem: Exception | None = None
        while decision := await self.wait(lambda: ask(problem)):  # noqa: B023
            try:
                return decide(decision)
            except values.InvalidValue as invalid:
                problem = invalid
        return None


def without_timeout(task: Any, **changes: Any) -> Any:
    if getattr(task, "timeout", None):
        changes["timeout"] = None
    return dataclasses.replace(task, **changes)


def supervise(run: TaskRun, original: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    try:
        PausableNode(run, original, args, options, is_async=False).conduct().send(None)
    except StopIteration as done:
        ending: Ending = done.value
    return ending.unwrap()


async def asupervise(run: TaskRun, original: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    return (await PausableNode(run, original, args, options, is_async=True).conduct()).unwrap()
