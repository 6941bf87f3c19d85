"""A waiting pause as a card: what waits, and what a person can do about it."""

from dataclasses import dataclass

from flightreel.core.spanformat import CALL_KINDS, Json, Kind
from flightreel.schema.replays import Decision, Pause
from flightreel.values.diff import Change, diff
from flightreel_web.views.problems import FieldProblem, unfit_value

_SUBJECTS = {Kind.MODEL: ("Prompt", "Reply"), Kind.TOOL: ("Arguments", "Result")}


@dataclass(frozen=True)
class Card:
    pause: Pause
    unfit: Decision | None = None
    """The decision just before this pause, whose value the run could not use."""

    @property
    def asks(self) -> bool:
        """The application called `interrupt()` and wants an answer. A static interrupt explains itself."""
        return self.pause.reason == "interrupt" and not self.pause.static

    @property
    def guards_call(self) -> bool:
        """The call has not run, and need not."""
        pause = self.pause
        return pause.reason == "held" or (pause.kind in CALL_KINDS and pause.when == "before")

    @property
    def label(self) -> str:
        return "approval gate" if self.pause.on_timeout == "reject" else self.pause.reason

    @property
    def subject(self) -> str:
        if self.asks:
            return "Question"
        other = ("Request", "Response") if self.guards_call else ("State", "Output")
        return _SUBJECTS.get(self.pause.kind, other)[self.pause.when == "after"]

    @property
    def changes(self) -> list[Change]:
        recorded = self.pause.recorded_input
        return [] if recorded is None else diff(recorded, self.pause.value)

    def retyped(self, action: str) -> Json:
        """What was typed into that form a moment ago, if anything."""
        tried = self.unfit
        return tried.value if tried and (tried.action == "answer") == (action == "answer") else None

    def problem(self, action: str) -> FieldProblem | None:
        value, unfit = self.retyped(action), self.pause.unfit
        return unfit_value(self.pause.detail, unfit, value, "value") if unfit and value is not None else None


def history(pauses: list[Pause]) -> list[tuple[Pause, str, str]]:
    """Those that are over, as they were decided, each with how it ended: in words, and as a tone."""
    ended: dict[str, tuple[Pause, str, str]] = {}
    latest: dict[object, Pause] = {}
    for pause in sorted(pauses, key=lambda pause: pause.created_at):
        spot = pause.run_id, pause.step_id, pause.name
        if pause.unfit and spot in latest:
            ended[latest[spot].id] = latest[spot], "did not fit", "failed"
        if not pause.waiting:
            ended[pause.id] = pause, *_outcome(pause)
        latest[spot] = pause
    return sorted(ended.values(), key=lambda row: row[0].decided_at or row[0].created_at)


def _outcome(pause: Pause) -> tuple[str, str]:
    decision = pause.decision
    if decision is None:
        return "no decision", "cancelled"
    if decision.action in ("continue", "step"):
        done = "stepped" if decision.action == "step" else "ran" if Card(pause).guards_call else "continued"
        return (done, "ok") if decision.value is None else (f"edited, {done}", "edited")
    return {
        "answer": ("answered", "stubbed"),
        "reject": ("rejected", "failed"),
        "stop": ("stopped", "cancelled"),
    }[decision.action]
