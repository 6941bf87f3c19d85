"""Asking for a replay, following it and cancelling it. `queue` is the runners' side."""

import time
from typing import Any

from sqlalchemy import Connection, Select, exists, insert, select, update

from flightreel.core.spanformat import CALL_KINDS, Kind, Status
from flightreel.schema.recorded_run import NoSuchStep, RecordedRun
from flightreel.schema.replays import LEASE_SECONDS, Job, Outcome, Replay, ReplayRequest
from flightreel.schema.runs import Page, Step
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import pauses as pause_service
from flightreel_collector.debugger import queue, stop_names
from flightreel_collector.debugger.leases import RECONNECT_SECONDS
from flightreel_collector.errors import Conflict, Invalid, NotFound
from flightreel_collector.graphs import graphs as graph_service
from flightreel_collector.graphs.fleet import Fleet
from flightreel_collector.roles import Principal
from flightreel_collector.runs import runs
from flightreel_collector.runs.filters import WAITING_PAUSE
from flightreel_collector.storage.debugger_tables import graphs, pauses, replays
from flightreel_collector.storage.notifier import Topic
from flightreel_collector.storage.rows import Row, moment, new_id, page_of_rows
from flightreel_collector.storage.tables import steps


def _select() -> Select[*tuple[Any, ...]]:
    waits = exists().where(pauses.c.replay_id == replays.c.id, WAITING_PAUSE)
    return select(replays, waits.label("waits"))


def topic(replay_id: str) -> Topic:
    """Changes as the replay starts and ends. For its pauses, also watch `pauses.INBOX`."""
    return queue.STATE, replay_id


def create_replay(
    collector: Collector, who: Principal, request: ReplayRequest, replay_id: str | None = None
) -> Replay:
    """A caller that chooses the id can cancel the replay before it has the answer."""
    request, graph_id = resolve(collector, request)
    stop_names.check_replay(collector, request, graph_id, code_is_known=True)
    row = new_row(who, request, graph_id) | {"id": replay_id or new_id()}
    with collector.db.write() as connection:
        require_runner(connection, graph_id, who, request.runner_id)
        _start(connection, who, row, request)
        created = _replay(_find(connection, row["id"]))
    collector.changes.poke(queue.WORK)
    return created


def create_claimed(collector: Collector, who: Principal, request: ReplayRequest) -> Job:
    """For a caller who has the code and executes the replay itself."""
    request, graph_id = resolve(collector, request)
    stop_names.check_replay(collector, request, graph_id, code_is_known=False)
    row = new_row(who, request, graph_id)
    row.update(status="running", claimed_by=who.name, runner_id=None, alive_until=time.time() + LEASE_SECONDS)
    with collector.db.write() as connection:
        _start(connection, who, row, request)
        return queue.job(connection, row["id"])


def get_replay(collector: Collector, replay_id: str) -> Replay:
    """By its own id, or that of its new run."""
    with collector.db.read() as connection:
        return _replay(_find(connection, replay_id))


def list_replays(
    collector: Collector, run_id: str | None = None, limit: int = 100, cursor: str | None = None
) -> Page[Replay]:
    """Newest first. With `run_id`, the replays of that run."""
    query = _select().where(replays.c.run_id != "")  # of some, a batch keeps only the finding
    query = query.where(replays.c.original_id == run_id) if run_id else query
    with collector.db.read() as connection:
        return page_of_rows(connection, replays, query, _replay, limit, cursor)


def cancel_replay(collector: Collector, who: Principal, replay_id: str) -> Replay:
    """A running replay reads `cancelled` once its process has stopped and its steps are stored."""
    with collector.db.write() as connection:
        row = _find(connection, replay_id)
        unstarted = Outcome(status="cancelled", error=f"Cancelled by {who.name}.")
        if not queue.end(connection, row, unstarted, only_if=replays.c.status.in_(queue.UNSTARTED)):
            running = (replays.c.id == row.id) & (replays.c.status == "running")
            connection.execute(update(replays).where(running).values(cancelled_by=who.name))
            pause_service.close_of_replay(connection, row.id)
        if row.status in queue.OPEN:
            audit.record(connection, who, Action.REPLAY_CANCELLED, row.id)
        cancelled = _replay(_find(connection, row.id))
    queue.wake(collector)
    return cancelled


def resolve(collector: Collector, request: ReplayRequest) -> tuple[ReplayRequest, str]:
    """The request with whole ids, and its graph's id. Refuses what needs no runner to tell."""
    if request.run_id and request.step_id and not request.graph_id and not request.node:
        recording = runs.recording(collector, request.run_id)
        return resolve_step(request, recording, find_step(recording, request.step_id))
    if request.graph_id and not request.run_id and not request.step_id:
        if request.output is not None:
            raise Invalid("An output can replace only that of a recorded call.")
        graph = graph_service.find_graph(collector, request.graph_id)
        return request.model_copy(update={"graph_id": graph.id}), graph.id
    raise Invalid(
        "Give run_id and step_id to start at a recorded step, or graph_id and node for a mock input."
    )


def find_step(recording: RecordedRun, selector: str) -> Step:
    try:
        return recording.find(selector)
    except NoSuchStep as error:
        raise NotFound(str(error)) from None


def resolve_step(request: ReplayRequest, recording: RecordedRun, step: Step) -> tuple[ReplayRequest, str]:
    graph_id = replayable_graph(recording, step)
    if request.output is not None and step.kind not in CALL_KINDS:
        raise Invalid(f"{step.name} is a {step.kind}: an output can replace only that of a call.")
    return request.model_copy(update={"run_id": recording.run.id, "step_id": step.id}), graph_id


def replayable_graph(recording: RecordedRun, step: Step) -> str:
    """The id of the graph that would replay this step."""
    run = recording.run
    # While a run is open, a step may be stored just before the one that encloses it.
    tops = [recording.path(step)[0], *(recording.children(None) if run.status != Status.RUNNING else [])]
    orphan = next((top for top in tops if top.parent_id and top.kind is not Kind.OTHER), None)
    ours = run.graph_id or any(other.superstep is not None or other.key for other in recording.steps)
    if ours and orphan:
        raise Invalid(f"Run {run.id} has spans missing: the step that encloses {orphan.name} never arrived.")
    if not run.graph_id or step.kind is Kind.OTHER:
        raise Invalid(
            f"{step.name} was recorded by another producer, so it holds nothing to restore a graph from. "
            "Only steps that flightreel.init() recorded can be replayed."
        )
    return run.graph_id


def require_runner(connection: Connection, graph_id: str, who: Principal, runner_id: str | None) -> None:
    graph = connection.execute(select(*graph_service.IDENTITY).where(graphs.c.id == graph_id)).one()
    if obstacle := Fleet(connection).obstacle(graph, who.owner, runner_id):
        raise Conflict(obstacle)


def new_row(who: Principal, request: ReplayRequest, graph_id: str) -> dict[str, Any]:
    now = time.time()
    return {
        "id": new_id(),
        "status": "queued",
        "run_id": new_id(),
        "original_id": request.run_id,
        "step_id": request.step_id,
        "graph_id": graph_id,
        "request": request.model_dump_json(exclude_defaults=True),
        "created_at": now,
        "created_by": who.name,
        "owner": who.owner,
        "runner_id": request.runner_id,
        "alive_until": now + RECONNECT_SECONDS,
        "outcome": None,
        "error": None,
        "ended_at": None,
        "tokens": 0,
    }


def audit_facts(connection: Connection, request: ReplayRequest, graph_id: str) -> dict[str, object]:
    """For the audit log: where a replay starts, and how it may depart from the recording."""
    step = select(steps.c.name).where(steps.c.run_id == request.run_id, steps.c.id == request.step_id)
    return {
        "graph": connection.scalar(select(graphs.c.name).where(graphs.c.id == graph_id)),
        "at": connection.scalar(step) if request.step_id else request.node_path,
        "run": request.run_id,
        "step": request.step_id,
        "edited": request.input is not None or request.output is not None,
        "allowed": request.allow,
        "stubbed": list(request.stubs),
        "live_models": request.live_models,
    }


def _start(connection: Connection, who: Principal, row: dict[str, Any], request: ReplayRequest) -> None:
    connection.execute(insert(replays).values(row))
    audit.record(
        connection, who, Action.REPLAY_STARTED, row["id"], **audit_facts(connection, request, row["graph_id"])
    )


def _find(connection: Connection, replay_id: str) -> Row:
    row = connection.execute(
        _select().where((replays.c.id == replay_id) | (replays.c.run_id == replay_id))
    ).first()
    if row is None:
        raise NotFound(f"There is no replay {replay_id!r}.")
    return row


def _replay(row: Row) -> Replay:
    ending = dict(Outcome.model_validate_json(row.outcome)) if row.outcome else {}
    ending["status"] = "paused" if row.waits and not row.ended_at else queue.shown_status(row.status)
    return Replay(
        **ending,
        id=row.id,
        run_id=row.run_id,
        request=ReplayRequest.model_validate_json(row.request),
        graph_id=row.graph_id,
        created_at=moment(row.created_at),
        created_by=row.created_by,
        runner_id=row.runner_id,
        batch_id=row.batch_id,
        ended_at=row.ended_at and moment(row.ended_at),
    )
