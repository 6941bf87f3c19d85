"""The runners' side of a replay: claiming it, showing signs of life, reading its recording, ending it.

A replay goes from `queued` to `running` in one conditional update and never back, so it executes at
most once, whichever collectors and runners compete for it.
"""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, func, select, update

from flightreel.models import GraphInfo, StepDetail
from flightreel.protocol import LEASE_SECONDS, BatchRequest, Finding, Job, Outcome, ReplayRequest
from flightreel.runner.wire import Original, Poll, Receipt, Report, Work
from flightreel_collector.access.guard import Principal
from flightreel_collector.collector import Collector
from flightreel_collector.control.fleet import Fleet
from flightreel_collector.control.leases import Lease, renew
from flightreel_collector.control.rows import Row, fetch
from flightreel_collector.control.tables import batches, graphs, pauses, replays
from flightreel_collector.errors import Conflict, Forbidden
from flightreel_collector.services import findings, runners, runs
from flightreel_collector.services import pauses as pause_service
from flightreel_collector.services.changes import Probe

UNSTARTED = ("waiting", "queued")
OPEN = (*UNSTARTED, "running")

_ERROR_PREVIEW = 500
_STEPS_SENT_AHEAD = 16
_WITH_GRAPH = replays.join(graphs, graphs.c.id == replays.c.graph_id)
_IDENTITY = (graphs.c.service, graphs.c.name, graphs.c.module)
_QUEUED = (
    select(replays.c.id, replays.c.owner, replays.c.runner_id, replays.c.alive_until, *_IDENTITY)
    .select_from(_WITH_GRAPH)
    .where(replays.c.status == "queued")
    .order_by(replays.c.created_at)
)


def _claimable(connection: Connection) -> dict[str, list[str]]:
    """The queued replays that each runner may take, oldest first."""
    found: dict[str, list[str]] = {}
    if queued := connection.execute(_QUEUED).all():
        fleet = Fleet(connection)
        for replay in queued:
            for runner in fleet.serving(replay, replay.owner, replay.runner_id):
                found.setdefault(runner.id, []).append(replay.id)
    return found


def _read_states(connection: Connection, ids: list[str]) -> dict[str, object]:
    states = select(replays.c.id, replays.c.status, replays.c.cancelled_by).where(replays.c.id.in_(ids))
    return {row.id: tuple(row) for row in connection.execute(states)}


def _read_progress(connection: Connection, batch_ids: list[str]) -> dict[str, object]:
    unfinished = (replays.c.batch_id.in_(batch_ids), replays.c.status.in_(OPEN))
    query = select(replays.c.batch_id, func.count()).where(*unfinished).group_by(replays.c.batch_id)
    return {row[0]: row[1] for row in connection.execute(query)}


WORK = Probe(lambda connection, _: _claimable(connection), every=0.05)
"""By runner id."""
STATE = Probe(_read_states, every=0.1)
"""By replay id."""
PROGRESS = Probe(_read_progress, every=0.25)
"""By batch id."""


def wake(collector: Collector) -> None:
    collector.changes.poke(WORK, STATE, *pause_service.PROBES)


def shown_status(status: str) -> str:
    return "queued" if status == "waiting" else status


def work_for(collector: Collector, runner_id: str, poll: Poll) -> Work | None:
    with collector.db.read() as connection:
        waiting = runner_id in _claimable(connection)
        wanted = select(replays.c.id).where(replays.c.id.in_(poll.running), replays.c.status != "unfinished")
        abandoned = set(poll.running).difference(connection.scalars(wanted)) if poll.running else set()
    return Work(waiting=waiting, abandoned=sorted(abandoned)) if waiting or abandoned else None


def claim(collector: Collector, who: Principal, runner_id: str) -> Job | None:
    with collector.db.write() as connection:
        runners.own_runner(connection, who, runner_id)
        candidates = _claimable(connection).get(runner_id, [])
        taken = next((each for each in candidates if _take(connection, each, who.name, runner_id)), None)
        claimed = job(connection, taken) if taken else None
    collector.changes.poke(WORK, STATE)
    return claimed


def job(connection: Connection, replay_id: str) -> Job:
    own = (replays.c.run_id, replays.c.request, replays.c.batch_id)
    query = select(*own, *_IDENTITY).select_from(_WITH_GRAPH).where(replays.c.id == replay_id)
    row = connection.execute(query).one()
    return Job(
        id=replay_id,
        run_id=row.run_id,
        request=ReplayRequest.model_validate_json(row.request),
        graph=GraphInfo(service=row.service, name=row.name, module=row.module),
        batch_id=row.batch_id,
    )


def renew_replay(collector: Collector, who: Principal, replay_id: str) -> Lease:
    with collector.db.write() as connection:
        _claimed(connection, who, replay_id)
        return renew(connection, replays, replay_id)


def reason_to_stop(collector: Collector, replay_id: str) -> str | None:
    with collector.db.read() as connection:
        row = fetch(connection, replays, replay_id, "replay")
    if row.cancelled_by:
        return f"Cancelled by {row.cancelled_by}."
    return None if row.status == "running" else f"The collector already counts this replay as {row.status}."


def original(collector: Collector, who: Principal, replay_id: str) -> Original:
    replay = _with_recording(collector, who, replay_id)
    recording = runs.recording(collector, replay.original_id)
    chosen = recording.get(replay.step_id)
    first = [*recording.path(chosen), *recording.descendants(chosen)[:_STEPS_SENT_AHEAD]] if chosen else []
    if replay.batch_id:
        collector.shared(findings.Originals).keep(replay_id, recording)
    return Original(index=recording.index, details=recording.details(first))


def recorded_steps(
    collector: Collector, who: Principal, replay_id: str, run_id: str, step_ids: Sequence[str]
) -> list[StepDetail]:
    original_id = _with_recording(collector, who, replay_id).original_id
    if run_id != original_id:
        continuations = runs.recording(collector, original_id).continuations
        if all(later.run.id != run_id for later in continuations):
            raise Forbidden("A runner reads only the run that it replays, and the runs that resume it.")
    return runs.get_steps(collector, run_id, step_ids)


def finish(collector: Collector, who: Principal, replay_id: str, report: Report) -> Receipt:
    """The runner has delivered the steps before it calls this. Safe to repeat."""
    with collector.db.read() as connection:
        row = _claimed(connection, who, replay_id)
        batch = fetch(connection, batches, row.batch_id, "batch") if row.batch_id else None
    tokens, finding = 0, None
    if batch and row.status == "running":
        tokens, finding = findings.judge(
            collector, BatchRequest.model_validate_json(batch.request), row, report.outcome
        )
    with collector.db.write() as connection:
        running = replays.c.status == "running"
        end(
            connection,
            row,
            report.outcome,
            only_if=running,
            hand_over=report.more,
            tokens=tokens,
            finding=finding,
        )
        next_id = batch and connection.scalar(select(replays.c.next_id).where(replays.c.id == replay_id))
        receipt = Receipt(next=job(connection, next_id) if next_id else None)
    wake(collector)
    return receipt


def end(
    connection: Connection,
    row: Row,
    outcome: Outcome,
    *,
    only_if: ColumnElement[bool],
    hand_over: bool = False,
    tokens: int = 0,
    finding: Finding | None = None,
) -> bool:
    """False if the replay was not in the state that `only_if` asks for."""
    if row.batch_id:
        lock_batch(connection, row.batch_id)
    this = replays.c.id == row.id
    was_waiting = row.batch_id and connection.scalar(select(replays.c.status).where(this)) == "waiting"
    if not end_all(
        connection, this & only_if, outcome, tokens=tokens, finding=finding and finding.model_dump_json()
    ):
        return False
    pause_service.close_where(connection, pauses.c.replay_id == row.id)
    if row.batch_id and not was_waiting:
        _advance_batch(connection, row, tokens, hand_over)
    return True


def end_all(connection: Connection, which: ColumnElement[bool], outcome: Outcome, **facts: object) -> int:
    return connection.execute(update(replays).where(which).values(**ending(outcome), **facts)).rowcount


def ending(outcome: Outcome) -> dict[str, object]:
    error = outcome.error and outcome.error[:_ERROR_PREVIEW]
    return {
        "status": outcome.status,
        "outcome": outcome.model_dump_json(),
        "error": error,
        "ended_at": time.time(),
    }


def lock_batch(connection: Connection, batch_id: str) -> None:
    """Whoever changes a batch's replays takes its row first, so that two writers cannot deadlock."""
    connection.execute(select(batches.c.id).where(batches.c.id == batch_id).with_for_update())


def give_up_on_silent(collector: Collector) -> None:
    """End the replays whose process has died, and those for which no runner is left."""
    now = time.time()
    overdue = replays.c.alive_until < now
    with collector.db.read() as connection:
        dead = connection.execute(select(replays).where(replays.c.status == "running", overdue)).all()
        queued = connection.execute(_QUEUED.where(overdue)).all()
        fleet = Fleet(connection) if queued else None
    for row in dead:
        gone = Outcome(status="unfinished", error="Its runner went silent. A replay is never retried.")
        with collector.db.write() as connection:
            end(connection, row, gone, only_if=(replays.c.status == "running") & overdue)
        wake(collector)
    for replay in queued:
        if fleet and (obstacle := fleet.obstacle(replay, replay.owner, replay.runner_id)):
            _refuse(collector, replay.id, obstacle)


def _refuse(collector: Collector, replay_id: str, obstacle: str) -> None:
    refusal = Outcome(status="refused", error=obstacle)
    with collector.db.write() as connection:
        row = fetch(connection, replays, replay_id, "replay")
        if row.batch_id:
            lock_batch(connection, row.batch_id)
            alike = (replays.c.batch_id == row.batch_id) & (replays.c.graph_id == row.graph_id)
            end_all(connection, alike & (replays.c.status == "waiting"), refusal)
        end(connection, row, refusal, only_if=replays.c.status == "queued")
    wake(collector)


def _advance_batch(connection: Connection, ended: Row, tokens: int, hand_over: bool) -> None:
    """Let the next replay take the place of the one that ended."""
    own = batches.c.id == ended.batch_id
    counted = update(batches).where(own).values(tokens=batches.c.tokens + tokens)
    batch = connection.execute(counted.returning(batches.c.request, batches.c.tokens)).one()
    budget = BatchRequest.model_validate_json(batch.request).token_budget
    siblings = replays.c.batch_id == ended.batch_id
    if budget and batch.tokens >= budget:
        unspent = Outcome(status="cancelled", error=f"The batch spent its budget of {budget} tokens.")
        if end_all(connection, siblings & replays.c.status.in_(UNSTARTED), unspent):
            connection.execute(update(batches).where(own).values(stopped="over_budget"))
        return
    waiting = select(replays.c.id, replays.c.graph_id).where(siblings, replays.c.status == "waiting")
    following = connection.execute(waiting.order_by(replays.c.position).limit(1)).first()
    if following is None:
        return
    released = {"status": "queued", "alive_until": time.time() + LEASE_SECONDS}
    connection.execute(update(replays).where(replays.c.id == following.id).values(released))
    if hand_over and following.graph_id == ended.graph_id:
        _take(connection, following.id, ended.claimed_by, ended.runner_id)
        connection.execute(update(replays).where(replays.c.id == ended.id).values(next_id=following.id))


def _take(connection: Connection, replay_id: str, principal: str, runner_id: str) -> bool:
    taking = update(replays).where(replays.c.id == replay_id, replays.c.status == "queued")
    lease = time.time() + LEASE_SECONDS
    taken = taking.values(status="running", claimed_by=principal, runner_id=runner_id, alive_until=lease)
    return connection.execute(taken).rowcount == 1


def _claimed(connection: Connection, who: Principal, replay_id: str) -> Row:
    row = fetch(connection, replays, replay_id, "replay")
    if row.claimed_by != who.name:
        raise Forbidden("This key has not claimed that replay.")
    return row


def _with_recording(collector: Collector, who: Principal, replay_id: str) -> Row:
    with collector.db.read() as connection:
        row = _claimed(connection, who, replay_id)
    if row.status != "running" or not row.original_id:
        raise Conflict("That replay has ended, or has no recording.")
    return row
