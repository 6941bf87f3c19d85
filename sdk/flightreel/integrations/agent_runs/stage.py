"""A node of an agent run: an agent's time in charge, or a guardrail."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from flightreel import replay, spanformat, stops, values
from flightreel.calls import Rejected
from flightreel.integrations.plain.execution import end_by_signal
from flightreel.recording import Step, start_step
from flightreel.replay.errors import RefusedValue
from flightreel.spanformat import Json, Kind, Origin

if TYPE_CHECKING:
    from flightreel import models

ROLE = "flightreel.agent.role"
AGENT, GUARDRAIL = "agent", "guardrail"
Edit = Callable[[Json], None]
"""Applies a person's edit, or raises ValueError."""


class Stage:
    def __init__(self, parent: Step, name: str, role: str, integration: str) -> None:
        self.parent, self.name = parent, name
        self.step: Step
        self._attributes: dict[str, Any] = {spanformat.INTEGRATION: integration, ROLE: role}
        self._input: Any = None
        self._chosen = False

    async def begin(self, shown: Callable[[], Any], edit: Edit, recorded: models.Step | None = None) -> None:
        """`shown` gives the input as it now is. An agent's edited input has been applied by the run."""
        if session := replay.active:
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
        if stops.watcher:
            await self._stop(stops.Spot(Kind.NODE, self.name, "before", shown(), self.parent), edit)
        self._input = shown()
        self.step = start_step(
            Kind.NODE, self.name, self._input, attributes=self._attributes, parent=self.parent
        )
        self.step.recorded = recorded

    async def finish(self, output: Any) -> None:
        if stops.watcher:
            try:
                await self._stop(
                    stops.Spot(Kind.NODE, self.name, "after", output, self.step, self._input), _fixed
                )
            except BaseException as error:
                self.fail(error)
                raise
        self.step.finish(output)
        if self._chosen and replay.active:
            replay.active.target_ended(output)

    def fail(self, error: BaseException) -> None:
        if self.step.ended or end_by_signal(error, self.step):
            return
        self.step.fail(error)
        if self._chosen and replay.active and isinstance(error, Exception):
            replay.active.target_ended(error=error)

    async def around(self, work: Callable[[], Awaitable[Any]], output: Callable[[Any], Any]) -> Any:
        try:
            with self.step:
                result = await work()
        except BaseException as error:
            self.fail(error)
            raise
        await self.finish(output(result))
        return result

    async def _stop(self, spot: stops.Spot, edit: Edit) -> None:
        watcher, session = stops.watcher, replay.active
        if not watcher or (session and not session.reached) or not watcher.stops_at(spot):
            return
        while decision := await stops.in_thread(lambda: watcher.wait_at(spot)):
            if decision.action == "reject":
                raise Rejected(f"{self.name} was rejected.")
            if decision.action != "answer" and decision.value in (None, values.encode(spot.value)):
                return
            try:
                (_fixed if decision.action == "answer" else edit)(decision.value)
            except ValueError as unfit:
                spot.unfit = unfit
            else:
                self._attributes |= stops.edit_attributes(decision)
                return


def _fixed(_edit: Json) -> None:
    raise ValueError("this result cannot be changed here; stop after the model or the tool instead")
