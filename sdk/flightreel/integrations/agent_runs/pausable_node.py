"""A node of an agent run: an agent's time in charge, or a guardrail."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.calls import Rejected
from flightreel.core import spanformat
from flightreel.core.errors import RefusedValue
from flightreel.core.spanformat import Json, Kind, Origin
from flightreel.debugging import breakpoints
from flightreel.debugging.state import this_process
from flightreel.integrations.registry import end_by_signal
from flightreel.recording import LiveStep, start_step

if TYPE_CHECKING:
    from flightreel.schema import runs

ROLE = "flightreel.agent.role"
AGENT, GUARDRAIL = "agent", "guardrail"
Edit = Callable[[Json], None]
"""Applies a person's edit, or raises ValueError."""


class PausableNode:
    def __init__(self, parent: LiveStep, name: str, role: str, integration: str) -> None:
        self.parent, self.name = parent, name
        self.step: LiveStep
        self._attributes: dict[str, Any] = {spanformat.INTEGRATION: integration, ROLE: role}
        self._input: Any = None
        self._chosen = False

    async def begin(self, shown: Callable[[], Any], edit: Edit, recorded: runs.Step | None = None) -> None:
        """`shown` gives the input as it now is. An agent's edited input has been applied by the run."""
        if session := this_process.replay:
            session.raise_if_stopped()
            recorded = recorded or session.counterpart(self.parent, Kind.NODE, self.name)
            mocked = session.recording is None and session.mock_path == [self.name]
            self._chosen = not session.reached and (mocked or session.is_target(recorded))
            edited = self._chosen and not mocked and session.request.input is not None
            self._attributes |= session.attributes(recorded, Origin.EXECUTED, edited=edited)
            if self._chosen:
                session.reached = True
                try:
                    if session.request.output is not None:
                        raise ValueError("only a model's reply or a tool's result can be replaced")
                    if edited and self._attributes[ROLE] != AGENT:
                        edit(session.request.input)
                except ValueError as unfit:
                    session.stop(RefusedValue(f"The edit does not fit {self.name}", unfit))
        if this_process.debugger:
            await self._stop(
                breakpoints.StopPoint(Kind.NODE, self.name, "before", shown(), self.parent), edit
            )
        self._input = shown()
        self.step = start_step(
            Kind.NODE, self.name, self._input, attributes=self._attributes, parent=self.parent
        )
        self.step.recorded = recorded

    async def finish(self, output: Any) -> None:
        if this_process.debugger:
            try:
                await self._stop(
                    breakpoints.StopPoint(Kind.NODE, self.name, "after", output, self.step, self._input),
                    _fixed,
                )
            except BaseException as error:
                self.fail(error)
                raise
        self.step.finish(output)
        if self._chosen and this_process.replay:
            this_process.replay.target_ended(output)

    def fail(self, error: BaseException) -> None:
        if self.step.ended or end_by_signal(error, self.step):
            return
        self.step.fail(error)
        if self._chosen and this_process.replay and isinstance(error, Exception):
            this_process.replay.target_ended(error=error)

    async def around(self, work: Callable[[], Awaitable[Any]], output: Callable[[Any], Any]) -> Any:
        try:
            with self.step:
                result = await work()
        except BaseException as error:
            self.fail(error)
            raise
        await self.finish(output(result))
        return result

    async def _stop(self, point: breakpoints.StopPoint, edit: Edit) -> None:
        watcher, session = this_process.debugger, this_process.replay
        if not watcher or (session and not session.reached) or not watcher.stops_at(point):
            return
        while decision := await breakpoints.in_thread(lambda: watcher.wait_at(point)):
            if decision.action == "reject":
                raise Rejected(f"{self.name} was rejected.")
            if decision.action != "answer" and decision.value in (None, values.encode(point.value)):
                return
            try:
                (_fixed if decision.action == "answer" else edit)(decision.value)
            except ValueError as unfit:
                point.unfit = unfit
            else:
                self._attributes |= breakpoints.edit_attributes(decision)
                return


def _fixed(_edit: Json) -> None:
    raise ValueError("this result cannot be changed here; stop after the model or the tool instead")
