"""A waiting pause as a card: what waits, and what a person can do about it."""

from dataclasses import dataclass

from flightreel.core.spanformat import CALL_KINDS, Json, Kind
from flightreel.schema.replays import Decision, Pause, PauseOutcome
from flightreel.values.diff import Change, diff
from flightreel_web.views.problems import FieldProblem, unfit_value

_SUBJECTS = {Kind.MODEL: ("Prompt", "Reply"), Kind.TOOL: ("Arguments", "Result")}
_OUTCOMES: dict[PauseOutcome, tuple[str, str]] = {
    "approved": ("approved", "accent"),
    "ran": ("ran", "ok"),
    "failed": ("ran and failed", "failed"),
    "cut_off": ("approved, not seen to finish", "warn"),
    "continued": ("continued", "ok"),
    "stepped": ("stepped", "ok"),
    "rehearsed": ("rehearsed", "ok"),
    "answered": ("answered", "stubbed"),
    "rejected": ("rejected", "failed"),
    "stopped": ("stopped", "cancelled"),
    "unfit": ("did not fit", "failed"),
    "abandoned": ("run ended first", "cancelled"),
}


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
    ended = [(pause, *_in_words(pause, pause.outcome)) for pause in pauses if pause.outcome]
    return sorted(ended, key=lambda row: row[0].decided_at or row[0].created_at)


def _in_words(pause: Pause, outcome: PauseOutcome) -> tuple[str, str]:
    if outcome == "timed_out":
        return (
            ("timed out, rejected", "failed")
            if pause.on_timeout == "reject"
            else ("timed out, continued", "warn")
        )
    words, tone = _OUTCOMES[outcome]
    decision = pause.decision
    if outcome != "unfit" and decision and decision.goes_on and decision.value is not None:
        return f"edited, {words}", "edited" if tone == "ok" else tone
    return words, tone
