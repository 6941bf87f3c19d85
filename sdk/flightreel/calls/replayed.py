"""The replay rules for one call: match it, then serve, run or hold it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.calls import backoff, causes, names, rules, telling, wire, wire_serving
from flightreel.calls.active import ENTRY_STATE, ActiveCall
from flightreel.calls.call import CALL_ID
from flightreel.calls.case import Case
from flightreel.calls.matching import RecordedCalls
from flightreel.calls.pausable import PausableCall
from flightreel.calls.probe import Match
from flightreel.calls.turns import Turn, Turns
from flightreel.core import spanformat
from flightreel.core.errors import Refused, RefusedValue
from flightreel.core.spanformat import CALL_KINDS, Json, Kind, Origin, Status
from flightreel.debugging.breakpoints import UNFIT
from flightreel.debugging.drive import Until
from flightreel.replay import clock, ids
from flightreel.replay.mode import Mode, mode_within
from flightreel.replay.session import Session
from flightreel.schema.call_rules import Way
from flightreel.schema.replays import Decision
from flightreel.schema.runs import StepDetail

if TYPE_CHECKING:
    from flightreel.debugging.drive import Waits
    from flightreel.recording import LiveStep


class ReplayedCall(PausableCall):
    def __init__(self, active: ActiveCall, session: Session) -> None:
        super().__init__(active)
        self._session = session
        recorded_calls = RecordedCalls.of(session) if self.call.kind in CALL_KINDS else None
        active.mode = mode_within(_caller(active))
        self._case = Case(session, self.call, active.mode, recorded_calls)
        self._turn: Turn | None = None

    def before(self) -> Waits[bool]:
        session, call = self._session, self.call
        session.raise_if_stopped()
        backoff.forget()
        self._find()
        counterpart = self._case.match.recorded
        encloses = session.encloses_target(counterpart)
        self._asked = call.name, self._case.match.request
        self._case.chosen = (call.chosen or session.is_target(counterpart)) and not session.reached
        if self._case.recorded_calls and self._case.recorded_calls.interrupted == self._asked:
            self._case.chosen, self._case.recorded_calls.interrupted = True, None
        if self._case.chosen:
            session.begin_chosen()
            if session.request.input is not None:
                self._supplied("The edited input", self._edit, session.request.input)
                self._marks[spanformat.EDITED] = True
        # A hold asks what a breakpoint would, and says what is at stake.
        asked_anyway = session.stops_at(self._point("before", None)) and self._case.will_be_held()
        decision = None if asked_anyway else (yield from self._stop("before", call.request))
        if spanformat.EDITED in self._marks:
            self._find(self._case.match)
        if not (self._case.chosen or encloses):
            counterpart = self._case.match.recorded
        self.active.start(session.attributes(counterpart, Origin.EXECUTED) | self._marks)
        self.active.step.recorded = counterpart
        if counterpart:
            self._turn = Turns.of(session).turn(counterpart)
            self._turn.begin()
        try:
            if self._settle(decision) or (not encloses and (yield from self._answer())):
                self._ran = False
                return self.active.serving is None
            self._end_turn()  # nobody waits for a live call
            return (yield from self._run_or_hold())
        except BaseException as error:
            self.fail(error)
            raise

    def recovers(self, error: BaseException) -> bool:
        """The framework failed before its request, as without credentials, or wants another form."""
        serving, recorded = self.active.serving, self._case.match.recorded
        if not (serving and recorded and self._session.stopped is None):
            return False
        if not isinstance(error, wire.Rebuild):
            if not (isinstance(error, Exception) and serving.untouched and self._case.match.equal):
                return False
            telling.note(
                self._case,
                self.active.step,
                "lossy",
                f"Its client raised {type(error).__name__} before sending anything, so the recorded reply "
                "was served without comparing the request on the wire.",
            )
        self.active.serving, self.active.requests = None, []
        self._take_result(recorded)
        return True

    def needs_whole_result(self) -> bool:
        return super().needs_whole_result() or (self._case.chosen and self._session.request.scope == "node")

    def finish(self, result: Any) -> None:
        super().finish(result)
        self._end_turn()
        self._catch_up()
        if self._case.chosen:
            self._session.end_chosen(self.call.to_output(result), self.call.failure(result))

    def fail(self, error: BaseException, partial: Any = None) -> None:
        super().fail(error, partial)
        self._end_turn()
        self._catch_up()
        if self._case.chosen and self._case.recorded_calls and self.active.signalled:
            self._case.recorded_calls.interrupted = self._asked
        elif self._case.chosen and isinstance(error, Exception):
            self._session.end_chosen(error=error)

    def _find(self, instead_of: Match | None = None) -> None:
        if self._case.recorded_calls:
            self._case.match = self._case.recorded_calls.find(self.active, instead_of)
        else:
            self._case.match = Match(
                values.encode(self.call.request), None, obstacle="No recording can answer it."
            )
        if self.call.why_unrecorded and not self._case.match.recorded:
            self._case.match.obstacle = self.call.why_unrecorded

    def _answer(self) -> Waits[bool]:
        """Give the call a result without running it, if the request or the recording has one."""
        request, match = self._session.request, self._case.match
        if self._case.chosen and request.output is not None:
            self.active.step.annotate({spanformat.EDITED: True})
            return self._stub("The replaced result", request.output)
        if match.recorded and match.recorded.id in request.stubs:
            answer = request.stubs[match.recorded.id]
            answer = self._readdressed(match.recorded) if answer is None else answer
            return self._stub(f"The stub for step {match.recorded.id}", answer, match.recorded.id)
        stub = names.naming(self.call, request.stubs)
        if stub is not None and (not match.equal or (self._session.reached and not request.recording_first)):
            return self._stub(f"The stub for {stub}", request.stubs[stub], stub)
        if not (match.equal and match.recorded and self._case.may_serve(match.recorded)):
            return False
        return (yield from self._serve(match.recorded))

    def _stub(self, what: str, answer: Json, stub: str | None = None) -> bool:
        self.result = self._supplied(what, self.call.from_answer, answer, stub)
        self.active.step.annotate({spanformat.ORIGIN: Origin.STUBBED.value})
        return True

    def _serve(self, recorded: StepDetail) -> Waits[bool]:
        call, step, output = self.call, self.active.step, recorded.state.output
        step.annotate({spanformat.ORIGIN: Origin.RECORDED.value})
        if recorded.status is Status.PAUSED:
            call.pause_again(output)
            return self._unserved("The recorded call paused, and has no result.")
        if self._case.recorded_calls:
            self._case.recorded_calls.withdraw_offer(recorded)
        if serving := wire_serving.of(
            call, self._case.match, self._case.recorded_calls, self._go_live, self._turn
        ):
            self.active.serving = serving
        elif recorded.status is Status.CANCELLED and output is None:
            if not any(each.status is Status.CANCELLED for each in self._session.path):
                yield Until.past(((recorded.end_ns or 0) - recorded.start_ns) / 1e9)  # for its time-out
            return self._unserved("The recorded call never finished.")
        elif self._turn and output is not None and call.takes_turn(self._turn):
            self._turn = None
        elif self._turn:
            yield from self._turn.wait()
        if not serving:
            self._take_result(recorded)
        self._session.note_lost(call.name, "result", values.lossy_paths(output), step.id)
        for doubt in filter(None, (call.doubt(output), call.mismatch(recorded.entry))):
            telling.note(self._case, self.active.step, "lossy", doubt)
        return True

    def _take_result(self, recorded: StepDetail) -> None:
        call, output = self.call, recorded.state.output
        if error := self._fitting("The recorded error", causes.restored, recorded.exit):
            if output is None or not (call.streamed or call.breaks_off(error)):
                backoff.served_failure(rate_limited=getattr(error, "__dict__", {}).get("status_code") == 429)
                raise error
            self.breaks_off = error if call.streamed else None
        self._fitting("The recorded result", call.repeat, recorded.exit)
        if call.kind is not Kind.MODEL:
            then = [recorded.state.input, recorded.entry.get(ENTRY_STATE)]
            output = ids.translate(
                self._readdressed(recorded), then, [self._case.match.request, self._case.match.state]
            )
        self.result = self._fitting("The recorded result", call.to_result, output)

    def _unserved(self, why: str) -> bool:
        self.active.step.annotate({spanformat.ORIGIN: Origin.EXECUTED.value})
        self._case.match.equal, self._case.match.obstacle = False, why
        return False

    def _go_live(self, why: str) -> bool:
        """For a call whose request turns out, on the wire, not to be the recorded one."""
        session, call = self._session, self.call
        self._unserved(why)
        self._end_turn()
        if session.offline:
            session.stop(rules.not_recorded(call, why))
        if rules.way(call, session.request.allow, self._case.around) is Way.HELD or rules.stand_ins(call):
            self.active.replaced = True  # its request becomes a step of its own
            return False
        self.active.serving, self.active.mode, self._ran = None, Mode.LIVE, True
        telling.note_live(self._case, self.active.step, why)
        return True

    def _end_turn(self) -> None:
        if self._turn:
            self._turn.done()

    def _readdressed(self, recorded: StepDetail) -> Json:
        """The recorded output, as an answer to the tool call that the model made today."""
        then, now = recorded.attributes.get(CALL_ID), self.call.attributes.get(CALL_ID)
        return ids.translate(recorded.state.output, {"id": then}, {"id": now})

    def _run_or_hold(self) -> Waits[bool]:
        session, call, match = self._session, self.call, self._case.match
        if call.runs_graph or call.is_invalid():
            return False
        why = "It is the chosen step." if self._case.chosen and match.equal else match.explain()
        if session.offline:
            if not self._case.is_rehearsed_in_test():
                session.stop(rules.not_recorded(call, why))
            return self._rehearse()
        if self._case.is_rehearsed_anyway():
            return self._rehearse()
        way = rules.way(
            call, session.request.allow, self._case.around, rehearsable=self._case.is_rehearsable()
        )
        if way is Way.REHEARSED:
            return self._rehearse()
        withheld = rules.stand_ins(call)
        if way is Way.HELD or withheld:
            hosted = rules.at_provider(call, session.request.allow) if way is Way.HELD else ""
            decision = yield from self._hold([hosted, withheld, why])
            if self._settle(decision):
                return True
            if decision.action == "rehearse":
                return self._rehearse()
        self.active.mode = rules.MODES.get(way, Mode.LIVE)
        if self._case.around is Mode.NODE or (
            self._case.around is Mode.READ and self.active.mode is Mode.LIVE
        ):
            telling.note_live(self._case, self.active.step, why)
        return False

    def _rehearse(self) -> bool:
        self.active.mode = Mode.NODE
        self.active.step.annotate({spanformat.REHEARSED: True})
        return False

    def _hold(self, reasons: list[str]) -> Waits[Decision]:
        call, step, recorded = self.call, self.active.step, self._case.match.recorded
        step.annotate({spanformat.HELD: True})
        question = telling.held(self._case, step, reasons, self._readdressed(recorded) if recorded else None)

        def apply(decision: Decision) -> Decision:
            if decision.action == "rehearse" and not question.can_rehearse:
                raise ValueError("only a tool whose code is in this process can be rehearsed")
            decision = self._apply(decision, "before", call.request)
            if decision.action in ("continue", "step", "rehearse") and decision.value is not None:
                step.replace_input(call.request)
            step.annotate(self._marks)
            return decision

        return self._session.decide(question, step, apply)

    def _catch_up(self) -> None:
        """The caller's clock goes on from where the recorded call ended, however long this one took."""
        recorded = self.active.step.recorded
        own = (
            recorded and self.active.parent.recorded and recorded.parent_id == self.active.parent.recorded.id
        )
        clock.resume(self.active.parent, recorded.end_ns if recorded and own else None)

    def _edit(self, edit: Json) -> None:
        super()._edit(edit)
        if self._case.recorded_calls:
            self._case.recorded_calls.learn(edit)

    def _check(self, value: Any) -> None:
        """A replay has markers all over. The rules hold a live call that contains one."""

    def _can_stop(self) -> bool:
        """Calls on the way to the chosen step are only scaffolding."""
        return super()._can_stop() and (self._session.reached or not self._session.target)

    def _supplied(self, what: str, convert: Any, value: Json, stub: str | None = None) -> Any:
        try:
            return convert(value)
        except UNFIT as error:
            self._session.stop(RefusedValue(f"{what} does not fit {self.call.name}", error, stub))

    def _fitting(self, what: str, convert: Any, value: Json) -> Any:
        try:
            return convert(value)
        except UNFIT as error:
            self._session.stop(Refused(f"{what} does not fit {self.call.name}: {error}"))


def _caller(active: ActiveCall) -> LiveStep | None:
    """A client may run tools in the course of a model call. That the model is live says nothing of them."""
    step: LiveStep | None = active.parent
    while step and step.kind is Kind.MODEL:
        step = step.parent
    return step
