"""A node of an agent run: an agent's time in charge, or a guardrail."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.errors import RefusedValue
from flightreel.core.spanformat import Json, Kind, Origin
from flightreel.debugging.drive import Waits, adrive, drive
from flightreel.debugging.state import this_process
from flightreel.integrations.node_control import NodeControl
from flightreel.integrations.registry import end_by_signal
from flightreel.recording import LiveStep, start_step
from flightreel.values.merge import merged

if TYPE_CHECKING:
    from flightreel.replay.session import Session
    from flightreel.schema import runs
    from flightreel.schema.replays import Decision

ROLE = "flightreel.agent.role"
AGENT, GUARDRAIL = "agent", "guardrail"
Edit = Callable[[Json], None]
"""Applies a person's edit, or raises ValueError."""
_FIXED = "this result cannot be changed here; stop after the model or the tool instead"


class PausableNode(NodeControl):
    def __init__(
        self, parent: LiveStep, name: str, role: str, integration: str, shown: Callable[[], Any], edit: Edit
    ) -> None:
        """`shown` gives the input as it now is."""
        super().__init__(name)
        self.parent = parent
        self.step: LiveStep
        self.marks = {spanformat.INTEGRATION: integration, ROLE: role}
        self.takes_text = False
        """Whether a text can be its answer. Its model is then made to say that, which ends the run."""
        self.answer: Decision | None = None
        """What its next model call is to be given."""
        self._shown, self._edit = shown, edit
        self._input: Any = None
        self._error: Exception | None = None
        self._takes_edit = False

    def begin(self, recorded: runs.Step | None = None) -> Waits[None]:
        if session := this_process.replay:
            session.raise_if_stopped()
            recorded = recorded or session.counterpart(self.parent, Kind.NODE, self.name)
            self._replay(session, recorded)
        yield from self.stop_before(self.parent)
        self._input = self._shown()
        self.step = start_step(Kind.NODE, self.name, self._input, attributes=self.marks, parent=self.parent)
        self.step.recorded = recorded
        if self._error:
            self.fail(self._error)
            raise self._error

    def finish(self, output: Any, *, editable: bool = False) -> Waits[Any]:
        """Returns the output, which a person may have replaced if it is `editable`."""
        self._takes_edit = editable
        try:
            output = yield from self.stop_after(self.step, output)
        except BaseException as error:
            self.fail(error)
            raise
        self.step.finish(output)
        self.ended(output)
        return output

    def fail(self, error: BaseException) -> None:
        if not (self.step.ended or end_by_signal(error, self.step)):
            self.step.fail(error)
            self.ended(error=error)

    def run(self, work: Callable[[], Any], output: Callable[[Any], Any]) -> Any:
        """Do `work` as this node. `output` gives what is recorded of its result."""
        drive(self.begin())
        try:
            with self.step:
                result = work()
        except BaseException as error:
            self.fail(error)
            raise
        drive(self.finish(output(result)))
        return result

    async def arun(self, work: Callable[[], Awaitable[Any]], output: Callable[[Any], Any]) -> Any:
        await adrive(self.begin())
        try:
            with self.step:
                result = await work()
        except BaseException as error:
            self.fail(error)
            raise
        await adrive(self.finish(output(result)))
        return result

    def shown_input(self) -> Any:
        return self._shown() if self._input is None else self._input

    def apply_edit(self, edit: Json) -> bool:
        self._edit(edit)
        return True

    def answer_with(self, answer: Json) -> None:
        if not self.takes_text:
            raise ValueError(_FIXED)
        if not isinstance(answer, str):
            raise ValueError("this agent's result is text")

    def decide_before(self, decision: Decision) -> None:
        super().decide_before(decision)
        self.answer = decision if decision.action == "answer" else None

    def fail_with(self, error: Exception) -> None:
        self._error = error

    def edit_output(self, edit: Json, output: Any) -> Any:
        if not self._takes_edit:
            raise ValueError(_FIXED)
        return merged(values.decode_as(edit, type(output), recorded=values.encode(output)), output)

    def _replay(self, session: Session, recorded: runs.Step | None) -> None:
        mocked = session.recording is None and session.mock_path == [self.name]
        if not session.reached and (mocked or session.is_target(recorded)):
            self.choose()
        edited = self.chosen and not mocked and session.request.input is not None
        self.marks |= session.attributes(recorded, Origin.EXECUTED, edited=edited)
        if edited and self.marks[ROLE] != AGENT:  # an agent's edit has been applied by its run
            try:
                self._edit(session.request.input)
            except ValueError as unfit:
                session.stop(RefusedValue(f"The edit does not fit {self.name}", unfit))
