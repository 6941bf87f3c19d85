"""What came of a pause. A decision says only what was allowed: the call's own step says if it ran."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from flightreel.core.spanformat import Origin, Status
from flightreel.schema.replays import Action, Pause, PauseOutcome
from flightreel_collector.storage.debugger_tables import replays
from flightreel_collector.storage.rows import Row
from flightreel_collector.storage.tables import steps

_AS_DECIDED: dict[Action, PauseOutcome] = {
    "continue": "continued",
    "step": "stepped",
    "rehearse": "rehearsed",
    "answer": "answered",
    "reject": "rejected",
    "stop": "stopped",
}


def fill_in(connection: Connection, pauses: Sequence[Pause]) -> None:
    for pause in pauses:
        pause.outcome = None if pause.waiting else _as_decided(pause)
    # A live gate stands before its call has a step, so there `approved` is all that is known.
    approved = [pause for pause in pauses if pause.outcome == "approved" and pause.replay_id]
    if not approved:
        return
    # Read first: a replay's steps are stored before it ends.
    over = select(replays.c.id).where(replays.c.id.in_({pause.replay_id for pause in approved}))
    ended = set(connection.scalars(over.where(replays.c.ended_at.is_not(None))))
    calls = select(*steps.c["run_id", "id", "name", "status", "origin"]).where(
        steps.c.run_id.in_({pause.run_id for pause in approved}),
        steps.c.id.in_({pause.step_id for pause in approved}),
    )
    found = {(row.run_id, row.id): row for row in connection.execute(calls)}
    for pause in approved:
        pause.outcome = _as_seen(pause, found.get((pause.run_id, pause.step_id)), pause.replay_id in ended)


def _as_decided(pause: Pause) -> PauseOutcome:
    decision = pause.decision
    if decision is None:
        return "timed_out" if pause.expires_at else "abandoned"
    if decision.unfit:
        return "unfit"
    if pause.reason == "held" and decision.action in ("continue", "step"):
        return "approved"
    return _AS_DECIDED[decision.action]


def _as_seen(pause: Pause, call: Row | None, replay_ended: bool) -> PauseOutcome:
    if call and call.status in (Status.OK, Status.FAILED):
        if call.name != pause.name or call.origin != Origin.EXECUTED:
            return "approved"  # it was asked within another step
        return "ran" if call.status == Status.OK else "failed"
    return "cut_off" if replay_ended else "approved"
