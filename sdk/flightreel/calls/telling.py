"""What a replay tells people of one call: its caveats, and the question at which it is held."""

from typing import Any

from flightreel import fence
from flightreel.calls import names
from flightreel.calls.case import Case
from flightreel.core.spanformat import Json, Kind
from flightreel.recording import LiveStep
from flightreel.schema.replays import Caveat, Question


def note(case: Case, step: LiveStep, kind: Any, detail: str, advice: str = "") -> Caveat:
    caveat = Caveat(kind=kind, name=case.call.name, detail=detail, advice=advice, step_id=step.id)
    case.session.note(caveat)
    return caveat


def note_live(case: Case, step: LiveStep, why: str) -> None:
    match, call = case.match, case.call
    if call.kind is not Kind.MODEL:
        note(
            case,
            step,
            "live_read" if names.is_read_only(call) else "live_call",
            f"{call.brief()} {why}".strip(),
        )
    elif match.equal:
        note(case, step, "live_call", "The model was asked again.")
    elif case.session.recording:
        miss = note(case, step, "miss", why, match.offer())
        if match.recorded and case.recorded_calls:
            case.recorded_calls.offers[match.recorded.id] = miss


def held(case: Case, step: LiveStep, reasons: list[str], recorded_output: Json) -> Question:
    call, recorded = case.call, case.match.recorded
    if case.has_code() and not fence.kernel_in_force():
        reasons = [*reasons, "Native code is not fenced here, so a rehearsal would not stop what that does."]
    return Question(
        run_id=step.run_id,
        step_id=step.id,
        reason="held",
        name=call.name,
        kind=call.kind,
        value=case.match.request,
        recorded_input=recorded.state.input if recorded else None,
        recorded_output=recorded_output,
        detail=" ".join(filter(None, reasons)),
        can_rehearse=case.has_code(),
        fixed=call.fixed,
    )
