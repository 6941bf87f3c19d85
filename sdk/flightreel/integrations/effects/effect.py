"""Something that node code does to the world, which no recording holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flightreel import calls, values
from flightreel.calls import names, rules
from flightreel.calls.callers import callers
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.fence.gate import works_for_us
from flightreel.recording import current_step
from flightreel.replay.mode import Mode, mode_within
from flightreel.schema.replays import Caveat

_PLUMBING = (
    *(
        "flightreel.integrations.effects.",
        "flightreel.integrations.hooks.",
        "subprocess.",
        "os.",
        "contextlib.",
        "http.",
        "urllib3.",
    ),
    *("sqlalchemy.", "flightreel.integrations.data."),
)
_LOOKING_AT_THE_MACHINE = ("platform.", "ctypes.", "uuid.")


@dataclass
class Answered:
    """The result of an effect that did not happen."""

    value: Any


class Effect(calls.Call):
    """Named by family and detail, such as `sql INSERT`. `allow` and `stubs` may also name the family."""

    def __init__(
        self,
        name: str,
        request: dict[str, Any],
        *,
        also: Sequence[str] = (),
        read_only: bool = False,
        unclassified: bool = False,
        fixed: bool = False,
    ) -> None:
        super().__init__(
            Kind.OTHER, values.mask_text(name), request, read_only=read_only, unclassified=unclassified
        )
        self._also = also
        self.fixed = fixed

    def aliases(self) -> Sequence[str]:
        return self.name, *self._also

    def to_output(self, result: Any) -> Any:
        return result.value if isinstance(result, Answered) else None

    def to_request(self, edit: Json) -> Any:
        if self.fixed:
            raise ValueError("it cannot be edited, only run or rejected")
        if not isinstance(edit, dict) or edit.keys() != self.request.keys():
            raise ValueError(f"the edit must be an object with {', '.join(self.request)}")
        return super().to_request(edit)

    def from_answer(self, answer: Json) -> Answered:
        if self.fixed:
            raise ValueError("it cannot be answered, only run or rejected")
        return Answered(values.decode(answer))


def guarding() -> bool:
    """Whether the application's own code is acting, in a replay and outside any allowed or approved call."""
    if not this_process.guarded() or not calls.is_intercepted(Kind.OTHER):
        return False
    if mode_within(current_step()) is Mode.LIVE:
        return False
    caller = next((module for module in callers() if not module.startswith(_PLUMBING)), "")
    return not (works_for_us(caller) or caller.startswith(_LOOKING_AT_THE_MACHINE))


def passes_as_read(effect: Effect, detail: str) -> bool:
    """Let a read go live with a label and no step, unless the rules have more to say."""
    session, step = this_process.replay, current_step()
    if not names.is_read_only(effect) or (session and session.offline) or rules.stand_ins(effect):
        return False
    if session and step and mode_within(step) is Mode.NODE:  # a read-only tool has its own label
        detail = values.mask_text(detail)
        session.note(Caveat(kind="live_read", name=effect.name, detail=detail, step_id=step.id))
    return True
