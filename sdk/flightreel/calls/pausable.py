"""Takes one call through breakpoints and gates."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.calls.active import ActiveCall
from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind, Origin
from flightreel.debugging import breakpoints
from flightreel.debugging.state import this_process
from flightreel.schema.replays import Decision, When

if TYPE_CHECKING:
    from flightreel.debugging.drive import Waits


class PausableCall:
    """A call in a live run that someone may stop. `ReplayedCall` adds the replay rules."""

    def __init__(self, active: ActiveCall) -> None:
        self.active = active
        active.pausable = self
        self.call = active.call
        self.result: Any = None
        self.breaks_off: Exception | None = None
        """The error that follows the chunks of a served stream."""
        self._ran = True
        self._marks: dict[str, Any] = {}
        self._stop_after: bool | None = None

    def before(self) -> Waits[bool]:
        """Start the step. True if the call is not to run, `result` standing in for it."""
        decision = yield from self._stop("before", self.call.request)
        self.active.start(self._marks)
        try:
            return self._settle(decision)
        except BaseException as error:
            self.fail(error)
            raise

    def recovers(self, error: BaseException) -> bool:
        """True if the call has not failed after all, `result` standing in for it."""
        return False

    def needs_whole_result(self) -> bool:
        return self._stops_after()

    def _stops_after(self) -> bool:
        """Asked once: a result that has begun to flow can no longer be withheld."""
        if self._stop_after is None:
            debugger = this_process.debugger
            self._stop_after = bool(
                self._can_stop() and debugger and debugger.stops_at(self._point("after", None))
            )
        return self._stop_after

    def after(self, result: Any) -> Waits[Any]:
        """End the step, with the result as a person may have edited it."""
        try:
            if self.breaks_off:
                raise self.breaks_off
            if self._stops_after():
                decision = yield from self._stop("after", self.call.to_output(result))
                if decision and decision.action == "reject":
                    result = self.call.rejected(f"The result of {self.call.name} was rejected.")
                elif decision and decision.value is not None:
                    result = self.result
                self.active.replaced = bool(
                    decision and (decision.action == "reject" or decision.value is not None)
                )
                self.active.step.annotate(self._marks)
        except BaseException as error:
            self.fail(error, result)
            raise
        self.finish(result)
        return result

    def finish(self, result: Any) -> None:
        self.active.finish(result, spent=self._ran)

    def fail(self, error: BaseException, partial: Any = None) -> None:
        self.active.fail(error, partial, spent=self._ran)

    def _stop(self, when: When, value: Any) -> Waits[Decision | None]:
        """Wait at a breakpoint or gate, if there is one, and apply what was decided."""
        if when == "before" and (decided := self.call.decided):
            return self._apply(decided, when, value)
        debugger, point = this_process.debugger, self._point(when, value)
        if not (debugger and self._can_stop() and (when == "after" or debugger.stops_at(point))):
            return None
        return (
            yield from breakpoints.decide_at(debugger, point, partial(self._apply, when=when, shown=value))
        )

    def _apply(self, decision: Decision, when: When, shown: Any) -> Decision:
        """Raises if the value does not fit. A value that changes nothing is taken off the decision."""
        if decision.action == "reject":
            return decision
        if decision.action == "rehearse" and not this_process.replay:
            raise ValueError("only a replay can rehearse a tool")
        answers = decision.action == "answer" and when == "before"
        if not answers and decision.value in (None, values.encode(shown)):
            return decision.model_copy(update={"value": None})
        if answers or when == "after":
            self._check(values.decode(decision.value))
            self.result = self.call.from_answer(decision.value)
        else:
            self._edit(decision.value)
        self._marks.update(breakpoints.edit_attributes(decision))
        return decision

    def _edit(self, edit: Json) -> None:
        request = self.call.to_request(edit)
        self._check(request)
        self.call.request = request

    def _check(self, value: Any) -> None:
        """A live application must never be handed a marker in place of its real value."""
        if found := values.stand_ins(value):
            raise ValueError(f"{found[0][0] or 'it'} holds a {found[0][1]} value")

    def _settle(self, decision: Decision | None) -> bool:
        """Whether a person has answered or rejected the call."""
        if decision is None or decision.action not in ("answer", "reject"):
            return False
        self._ran = False
        self.active.step.annotate(
            {spanformat.ORIGIN: Origin.STUBBED.value, **breakpoints.edit_attributes(decision)}
        )
        if decision.action == "reject":
            reason = breakpoints.reason(decision)
            self.result = self.call.rejected(
                f"The call to {self.call.name} was rejected and did not run.{reason}"
            )
        return True

    def _can_stop(self) -> bool:
        return self.call.kind in (Kind.MODEL, Kind.TOOL)

    def _point(self, when: When, value: Any) -> breakpoints.StopPoint:
        call = self.call
        if when == "before":
            return breakpoints.StopPoint(call.kind, call.name, when, value, self.active.parent)
        return breakpoints.StopPoint(call.kind, call.name, when, value, self.active.step, call.request)
