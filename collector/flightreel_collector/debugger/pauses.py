"""One inbox for held calls, breakpoints and interrupts. A pause takes one decision."""

import time

from sqlalchemy import ColumnElement, Connection, bindparam, case, func, insert, select, update

from flightreel.schema.replays import LEASE_SECONDS, Decision, Pause, Question
from flightreel.schema.runner_api import Answer, PauseRequest
from flightreel.schema.runs import Page
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import breakpoints, pause_outcomes
from flightreel_collector.debugger.leases import Lease, renew
from flightreel_collector.errors import Conflict, Forbidden, Invalid
from flightreel_collector.roles import Principal
from flightreel_collector.runs.filters import WAITING_PAUSE
from flightreel_collector.storage.debugger_tables import pauses, replays
from flightreel_collector.storage.notifier import Probe, Topic
from flightreel_collector.storage.rows import Row, fetch, moment, page_of_rows

_MOST_PARALLEL = 100
_CLOCK_SLACK_SECONDS = 3
"""A waiting run counts from before its question arrived, so it gives up a little early."""
_CLOSE = update(pauses).where(~pauses.c.closed).values(closed=True)
_CLOSE_OF_REPLAY = _CLOSE.where(pauses.c.replay_id == bindparam("replay"))


def _read_inbox(connection: Connection, _: list[str]) -> dict[str, object]:
    return {"": set(connection.scalars(select(pauses.c.id).where(WAITING_PAUSE)))}


def _read_closed(connection: Connection, ids: list[str]) -> dict[str, object]:
    rows = connection.execute(select(pauses.c.id, pauses.c.closed).where(pauses.c.id.in_(ids)))
    return {row.id: row.closed for row in rows}


_INBOX = Probe(_read_inbox, every=0.25)
_CLOSED = Probe(_read_closed, every=0.04)
PROBES = (_CLOSED, _INBOX)

INBOX: Topic = (_INBOX, "")
"""Changes when any pause begins or ends."""


def topic(pause_id: str) -> Topic:
    return _CLOSED, pause_id


def list_pauses(
    collector: Collector,
    run_id: str | None = None,
    limit: int = 100,
    cursor: str | None = None,
    *,
    waiting_only: bool = True,
    newest_first: bool = False,
) -> Page[Pause]:
    query = select(pauses).where(WAITING_PAUSE) if waiting_only else select(pauses)
    if run_id:
        query = query.where(pauses.c.run_id == run_id)
    with collector.db.read() as connection:
        page = page_of_rows(connection, pauses, query, _pause, limit, cursor, newest_first=newest_first)
        pause_outcomes.fill_in(connection, page.items)
    return page


def waiting_count(collector: Collector) -> int:
    with collector.db.read() as connection:
        return connection.scalar(select(func.count()).select_from(pauses).where(WAITING_PAUSE)) or 0


def get_pause(collector: Collector, pause_id: str) -> Pause:
    with collector.db.read() as connection:
        pause = _pause(fetch(connection, pauses, pause_id, "pause"))
        pause_outcomes.fill_in(connection, [pause])
    return pause


def decide(collector: Collector, who: Principal, pause_id: str, decision: Decision) -> Pause:
    signed = decision.model_copy(update={"decided_by": who.name, "unfit": None})
    with collector.db.write() as connection:
        won = connection.execute(
            update(pauses)
            .where(pauses.c.id == pause_id, WAITING_PAUSE)
            .values(closed=True, decision=signed.model_dump_json(), decided_at=time.time())
        ).rowcount
        pause = _pause(fetch(connection, pauses, pause_id, "pause"))
        if not won:
            raise Conflict(_too_late(pause))
        if decision.action == "stop" and not pause.replay_id:
            raise Invalid("A live run is the application's to stop. Continue it, or reject the call.")
        if decision.action == "rehearse" and not pause.can_rehearse:
            raise Invalid("Only a tool that a replay holds can be rehearsed.")
        facts = {pause.reason: pause.name, "run": pause.run_id, "with_a_value": decision.value is not None}
        audit.record(connection, who, Action.PAUSE_DECIDED, pause_id, decision=decision.action, **facts)
    collector.changes.poke(*PROBES)
    return pause


def open_pause(collector: Collector, who: Principal, pause_id: str, request: PauseRequest) -> Pause | None:
    """None if the run need not wait: its breakpoint is gone or used up. Safe to repeat."""
    now, question = time.time(), request.question
    with collector.db.write() as connection:
        if connection.scalar(select(pauses.c.id).where(pauses.c.id == pause_id)):
            return _pause(_own_pause(connection, who, pause_id))
        if request.replay_id:
            replay = fetch(connection, replays, request.replay_id, "replay")
            if replay.claimed_by != who.name or replay.run_id != question.run_id:
                raise Forbidden("That run is not a replay that this key has claimed.")
            if replay.status != "running" or replay.cancelled_by:
                raise Conflict("The replay has been stopped.")
        elif request.breakpoint_id and not breakpoints.count_hit(connection, request.breakpoint_id):
            return None
        refused = _mark_refused(connection, question) if question.unfit else None
        connection.execute(
            insert(pauses).values(
                id=pause_id,
                run_id=question.run_id[:32],
                replay_id=request.replay_id,
                principal=who.name,
                question=question.model_dump_json(),
                created_at=refused.created_at if refused else now,
                alive_until=now + LEASE_SECONDS,
                expires_at=request.timeout and now + request.timeout,
                on_timeout=request.on_timeout,
                closed=False,
            )
        )
        pause = _pause(fetch(connection, pauses, pause_id, "pause"))
    collector.changes.poke(_INBOX)
    return pause


def renew_pause(collector: Collector, who: Principal, pause_id: str) -> Lease:
    with collector.db.write() as connection:
        _own_pause(connection, who, pause_id)
        return renew(connection, pauses, pause_id)


def answer_to(collector: Collector, pause_id: str) -> Answer | None:
    """None while the pause is open."""
    with collector.db.read() as connection:
        query = select(pauses.c.closed, pauses.c.decision).where(pauses.c.id == pause_id)
        closed, decision = connection.execute(query).first() or (True, None)
    return (
        Answer(closed=True, decision=decision and Decision.model_validate_json(decision)) if closed else None
    )


def withdraw(collector: Collector, who: Principal, pause_id: str) -> Pause:
    """The run waits no longer. A decision that came first stands, and is in the answer."""
    with collector.db.write() as connection:
        close_where(connection, pauses.c.id == pause_id)
        pause = _pause(_own_pause(connection, who, pause_id))
    collector.changes.poke(*PROBES)
    return pause


def close_where(connection: Connection, which: ColumnElement[bool]) -> None:
    """One that closes well before its time is up loses that time, and so is not taken for a time-out."""
    early = pauses.c.expires_at > time.time() + _CLOCK_SLACK_SECONDS
    connection.execute(_CLOSE.where(which).values(expires_at=case((early, None), else_=pauses.c.expires_at)))


def close_of_replay(connection: Connection, replay_id: str) -> None:
    connection.execute(_CLOSE_OF_REPLAY, {"replay": replay_id})


def close_silent(collector: Collector) -> None:
    silent = pauses.c.alive_until < time.time()
    with collector.db.read() as connection:
        found = connection.scalar(select(pauses.c.id).where(~pauses.c.closed, silent).limit(1))
    if found:
        with collector.db.write() as connection:
            close_where(connection, silent)


def _mark_refused(connection: Connection, again: Question) -> Row | None:
    """The pause whose value did not fit. The new one takes its place in the inbox, and its waiting time."""
    decided = select(pauses).where(pauses.c.run_id == again.run_id[:32], pauses.c.decision.is_not(None))
    place = {"step_id", "name", "when", "value"}
    for row in connection.execute(decided.order_by(pauses.c.decided_at.desc()).limit(_MOST_PARALLEL)).all():
        decision = Decision.model_validate_json(row.decision)
        asked = Question.model_validate_json(row.question)
        if not decision.unfit and asked.model_dump(include=place) == again.model_dump(include=place):
            marked = decision.model_copy(update={"unfit": again.unfit}).model_dump_json()
            connection.execute(update(pauses).where(pauses.c.id == row.id).values(decision=marked))
            return row
    return None


def _own_pause(connection: Connection, who: Principal, pause_id: str) -> Row:
    row = fetch(connection, pauses, pause_id, "pause")
    if row.principal != who.name:
        raise Forbidden("That pause was opened with another key.")
    return row


def _pause(row: Row) -> Pause:
    now = time.time()
    return Pause(
        **dict(Question.model_validate_json(row.question)),
        id=row.id,
        replay_id=row.replay_id,
        created_at=moment(row.created_at),
        expires_at=row.expires_at and moment(row.expires_at),
        on_timeout=row.on_timeout,
        decision=row.decision and Decision.model_validate_json(row.decision),
        decided_at=row.decided_at and moment(row.decided_at),
        waiting=not row.closed and min(row.alive_until, row.expires_at or row.alive_until) > now,
    )


def _too_late(pause: Pause) -> str:
    if pause.decision and pause.decided_at:
        person, action = pause.decision.decided_by, pause.decision.action
        return f"{person} already decided this at {pause.decided_at:%H:%M:%S} UTC: {action}."
    if pause.expires_at and pause.expires_at.timestamp() <= time.time():
        return f"Nobody decided in time, so the outcome was: {pause.on_timeout}."
    return f"The run no longer waits at {pause.name}: it was stopped, or its process is gone."
