"""The runners' side of a replay: claiming it, showing signs of life, reading its recording, ending it.

A replay goes from `queued` to `running` in one conditional update and never back, so it executes at
most once, whichever collectors and runners compete for it.
"""

import time
from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, update

from flightreel.schema.batches import BatchRequest, Finding
from flightreel.schema.replays import LEASE_SECONDS, Job, Outcome, ReplayRequest
from flightreel.schema.runner_api import Original, Poll, Receipt, Report, Work
from flightreel.schema.runs import GraphInfo, StepDetail
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import batch_verdict, runners
from flightreel_collector.debugger import pauses as pause_service
from flightreel_collector.debugger.leases import Lease, renew
from flightreel_collector.errors import Conflict, Forbidden
from flightreel_collector.graphs.fleet import Fleet
from flightreel_collector.roles import Principal
from flightreel_collector.runs import runs
from flightreel_collector.storage.debugger_tables import batches, graphs, replays
from flightreel_collector.storage.notifier import Probe
from flightreel_collector.storage.rows import Row, fetch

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

# Every replay of a batch runs these, and building a statement costs more than running it.
_THIS = replays.c.id == bindparam("replay")
_RUNNING = replays.c.status == "running"
_STATUS = select(replays.c.status).where(_THIS)
_NEXT = select(replays.c.next_id).where(_THIS)
_JOB = select(*replays.c["run_id", "request", "batch_id"], *_IDENTITY).select_from(_WITH_GRAPH).where(_THIS)
_CHANGE = update(replays).where(_THIS)
_CHANGE_IF_QUEUED = _CHANGE.where(replays.c.status == "queued")
_STATES = select(*replays.c["id", "status", "cancelled_by"]).where(
    replays.c.id.in_(bindparam("ids", expanding=True))
)
_UNFINISHED = (
    select(replays.c.batch_id, func.count())
    .where(replays.c.batch_id.in_(bindparam("ids", expanding=True)), replays.c.status.in_(OPEN))
    .group_by(replays.c.batch_id)
)
_FOLLOWING = (
    select(replays.c.id, replays.c.graph_id)
    .where(replays.c.batch_id == bindparam("batch"), replays.c.status == "waiting")
    .order_by(replays.c.position)
    .limit(1)
)
_STALLED = (
    select(replays.c.batch_id)
    .where(replays.c.status.in_(OPEN), replays.c.batch_id.is_not(None))
    .group_by(replays.c.batch_id)
    .having(func.count().filter(replays.c.status != "waiting") == 0)
)
_THIS_BATCH = batches.c.id == bindparam("batch")
_LOCK_BATCH = select(batches.c.id).where(_THIS_BATCH).with_for_update()
_SPEND = (
    update(batches)
    .where(_THIS_BATCH)
    .values(tokens=batches.c.tokens + bindparam("spent"))
    .returning(batches.c.request, batches.c.tokens)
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
    return {row.id: tuple(row) for row in connection.execute(_STATES, {"ids": ids})}


def _read_progress(connection: Connection, batch_ids: list[str]) -> dict[str, object]:
    return {row[0]: row[1] for row in connection.execute(_UNFINISHED, {"ids": batch_ids})}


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
    row = connection.execute(_JOB, {"replay": replay_id}).one()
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
        collector.shared(batch_verdict.Originals).keep(replay_id, recording)
    return Original(index=recording.index, details=recording.stored(first))


def recorded_steps(
    collector: Collector, who: Principal, replay_id: str, run_id: str, step_ids: Sequence[str]
) -> list[StepDetail]:
    _require_replayed(collector, who, replay_id, run_id)
    return runs.stored_steps(collector, run_id, step_ids)


def recorded_values(
    collector: Collector, who: Principal, replay_id: str, run_id: str, hashes: Sequence[str]
) -> dict[str, str]:
    _require_replayed(collector, who, replay_id, run_id)
    return runs.large_texts(collector, run_id, hashes)


def _require_replayed(collector: Collector, who: Principal, replay_id: str, run_id: str) -> None:
    original_id = _with_recording(collector, who, replay_id).original_id
    if run_id != original_id:
        continuations = runs.recording(collector, original_id).continuations
        if all(later.run.id != run_id for later in continuations):
            raise Forbidden("A runner reads only the run that it replays, and the runs that resume it.")


def finish(collector: Collector, who: Principal, replay_id: str, report: Report) -> Receipt:
    """The runner has delivered the steps before it calls this. Safe to repeat."""
    with collector.db.read() as connection:
        row = _claimed(connection, who, replay_id)
        batch = fetch(connection, batches, row.batch_id, "batch") if row.batch_id else None
    tokens, finding = 0, None
    if batch and row.status == "running":
        tokens, finding = batch_verdict.judge(
            collector, BatchRequest.model_validate_json(batch.request), row, report.outcome
        )
    with collector.db.write() as connection:
        end(
            connection,
            row,
            report.outcome,
            only_if=_RUNNING,
            hand_over=report.more,
            tokens=tokens,
            finding=finding,
        )
        next_id = batch and connection.scalar(_NEXT, {"replay": replay_id})
        receipt = Receipt(next=job(connection, next_id) if next_id else None)
    if receipt.next:  # the queue is as it was, and nobody attends a batch
        collector.changes.poke(STATE)
    else:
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
    this = {"replay": row.id}
    was_waiting = row.batch_id and connection.scalar(_STATUS, this) == "waiting"
    facts = ending(outcome) | {"tokens": tokens, "finding": finding and finding.model_dump_json()}
    if not connection.execute(_CHANGE.where(only_if), this | facts).rowcount:
        return False
    pause_service.close_of_replay(connection, row.id)
    if row.batch_id and not was_waiting:
        _advance_batch(connection, row, tokens, hand_over)
    return True


def end_all(connection: Connection, which: ColumnElement[bool], outcome: Outcome) -> int:
    return connection.execute(update(replays).where(which).values(ending(outcome))).rowcount


def ending(outcome: Outcome) -> dict[str, object]:
    error = outcome.error and f"{outcome.error[:_ERROR_PREVIEW]} {outcome.advice or ''}".rstrip()
    return {
        "status": outcome.status,
        "outcome": outcome.model_dump_json(),
        "error": error,
        "ended_at": time.time(),
    }


def lock_batch(connection: Connection, batch_id: str) -> None:
    """Whoever changes a batch's replays takes its row first, so that two writers cannot deadlock."""
    connection.execute(_LOCK_BATCH, {"batch": batch_id})


def give_up_on_silent(collector: Collector) -> None:
    """End the replays whose process has died, and those for which no runner is left."""
    now = time.time()
    overdue = replays.c.alive_until < now
    with collector.db.read() as connection:
        dead = connection.execute(select(replays).where(_RUNNING, overdue)).all()
        queued = connection.execute(_QUEUED.where(overdue)).all()
        fleet = Fleet(connection) if queued else None
    for row in dead:
        gone = Outcome(status="unfinished", error="Its runner went silent. A replay is never retried.")
        with collector.db.write() as connection:
            end(connection, row, gone, only_if=_RUNNING & overdue)
        wake(collector)
    for replay in queued:
        if fleet and (obstacle := fleet.obstacle(replay, replay.owner, replay.runner_id)):
            _refuse(collector, replay.id, obstacle)


def resume_stalled(collector: Collector) -> None:
    """A batch loses a place when the replay in it is deleted with its run. It must not lose them all."""
    with collector.db.read() as connection:
        stalled = connection.scalars(_STALLED).all()
    for batch_id in stalled:
        with collector.db.write() as connection:
            lock_batch(connection, batch_id)
            if connection.scalar(_STALLED.where(replays.c.batch_id == batch_id)):
                _release_next(connection, batch_id)
        wake(collector)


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
    own = {"batch": ended.batch_id}
    batch = connection.execute(_SPEND, own | {"spent": tokens}).one()
    budget = BatchRequest.model_validate_json(batch.request).token_budget
    if budget and batch.tokens >= budget:
        siblings = replays.c.batch_id == ended.batch_id
        unspent = Outcome(status="cancelled", error=f"The batch spent its budget of {budget} tokens.")
        if end_all(connection, siblings & replays.c.status.in_(UNSTARTED), unspent):
            connection.execute(update(batches).where(_THIS_BATCH).values(stopped="over_budget"), own)
        return
    following = _release_next(connection, ended.batch_id)
    if hand_over and following and following.graph_id == ended.graph_id:
        _take(connection, following.id, ended.claimed_by, ended.runner_id)
        connection.execute(_CHANGE, {"replay": ended.id, "next_id": following.id})


def _release_next(connection: Connection, batch_id: str) -> Row | None:
    if following := connection.execute(_FOLLOWING, {"batch": batch_id}).first():
        released = {"status": "queued", "alive_until": time.time() + LEASE_SECONDS}
        connection.execute(_CHANGE, {"replay": following.id, **released})
    return following


def _take(connection: Connection, replay_id: str, principal: str, runner_id: str) -> bool:
    lease = time.time() + LEASE_SECONDS
    taken = {"status": "running", "claimed_by": principal, "runner_id": runner_id, "alive_until": lease}
    return connection.execute(_CHANGE_IF_QUEUED, {"replay": replay_id, **taken}).rowcount == 1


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
