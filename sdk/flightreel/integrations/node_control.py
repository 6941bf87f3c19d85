"""The rules for a node that a person may stop, in a replay or live with `debug=True`.

| Decision           | Before the node                     | After it                    |
|--------------------|-------------------------------------|-----------------------------|
| `continue`, `step` | A value edits its input             | A value replaces its result |
| `answer`           | It gives the value without running  | The same                    |
| `reject`           | It fails with `Rejected`, unrun     | It fails with `Rejected`    |

A value that does not fit changes nothing, and the person is asked again.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.calls import Rejected
from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind, Origin
from flightreel.debugging import breakpoints
from flightreel.debugging.state import this_process
from flightreel.values.diff import same

if TYPE_CHECKING:
    from flightreel.debugging.drive import Waits
    from flightreel.recording import LiveStep
    from flightreel.schema.replays import Decision, When


class NodeControl(ABC):
    """A framework calls `stop_before`, starts the step with `marks`, calls `stop_after`, and ends it.

    The methods that take a person's value raise `ValueError` if it does not fit, and then change nothing.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.marks: dict[str, Any] = {}
        """The attributes that its step starts with."""
        self.chosen = False
        """Whether it is the step that the replay starts from."""
        self.output_edited = False
        self._stops_after: bool | None = None

    @abstractmethod
    def shown_input(self) -> Any:
        """Its live input, as it now is."""

    @abstractmethod
    def apply_edit(self, edit: Json) -> bool:
        """Change its input. Returns whether anything changed."""

    @abstractmethod
    def answer_with(self, answer: Json) -> None:
        """Have it give this result without running."""

    @abstractmethod
    def fail_with(self, error: Exception) -> None:
        """Have it raise this without running."""

    @abstractmethod
    def edit_output(self, edit: Json, output: Any) -> Any:
        """The live result that takes the place of `output`."""

    def can_stop(self) -> bool:
        """In a replay, what only leads up to the chosen step is never stopped."""
        return this_process.replay is None or this_process.replay.reached

    def choose(self) -> None:
        assert this_process.replay
        self.chosen = True
        this_process.replay.begin_chosen()

    def ended(self, output: Any = None, error: BaseException | None = None) -> None:
        """Call once its step has ended, unless it paused. In scope `node`, the chosen one does not return."""
        if self.chosen and this_process.replay and isinstance(error, Exception | None):
            this_process.replay.end_chosen(output, error)

    def stop_before(self, parent: LiveStep) -> Waits[None]:
        if (debugger := this_process.debugger) and self.can_stop():
            point = self._point("before", self.shown_input(), parent)
            if debugger.stops_at(point):
                yield from breakpoints.decide_at(debugger, point, self.decide_before)

    def will_stop_after(self, step: LiveStep) -> bool:
        """Asked once: a result that has begun to flow can no longer be withheld."""
        if self._stops_after is None:
            debugger = this_process.debugger
            self._stops_after = bool(
                debugger and self.can_stop() and debugger.stops_at(self._point("after", None, step))
            )
        return self._stops_after

    def stop_after(self, step: LiveStep, output: Any) -> Waits[Any]:
        """The result as a person may have edited it. Call it while the step is open."""

        def decide(decision: Decision) -> None:
            nonlocal output
            output = self.decide_after(decision, step, output)

        if (debugger := this_process.debugger) and self.will_stop_after(step):
            yield from breakpoints.decide_at(debugger, self._point("after", output, step), decide)
        return output

    def decide_before(self, decision: Decision) -> None:
        if decision.action == "answer":
            self.answer_with(decision.value)
        elif decision.action == "reject":
            self.fail_with(
                Rejected(f"{self.name} was rejected and did not run.{breakpoints.reason(decision)}")
            )
        elif not (_changes(decision, self.shown_input()) and self.apply_edit(decision.value)):
            return
        self.marks |= breakpoints.edit_attributes(decision)
        if decision.action in ("answer", "reject"):
            self.marks[spanformat.ORIGIN] = Origin.STUBBED.value

    def decide_after(self, decision: Decision, step: LiveStep, output: Any) -> Any:
        if decision.action == "reject":
            step.annotate(breakpoints.edit_attributes(decision))
            raise Rejected(f"The result of {self.name} was rejected.{breakpoints.reason(decision)}")
        if _changes(decision, output):
            output, self.output_edited = self.edit_output(decision.value, output), True
            step.annotate(breakpoints.edit_attributes(decision))
        return output

    def _point(self, when: When, value: Any, step: LiveStep) -> breakpoints.StopPoint:
        return breakpoints.StopPoint(Kind.NODE, self.name, when, value, step, self.shown_input())


def _changes(decision: Decision, shown: Any) -> bool:
    return decision.value is not None and not same(decision.value, values.encode(shown))
