"""Batches: one replay repeated, or one node tried on many recorded inputs.

A batch is ordinary replays. Only `parallel` of them are in the queue or running at once, and each
that ends lets the next take its place (see `queue`).
"""

import json
import time
from collections import Counter, defaultdict
from typing import Any, get_args

from pydantic import ValidationError
from sqlalchemy import Connection, exists, insert, select, update

from flightreel.core.spanformat import Kind, Status
from flightreel.schema import expressions
from flightreel.schema.batches import Batch, BatchItem, BatchRequest, Finding, OutcomeGroup, Verdict
from flightreel.schema.replays import Outcome, ReplayRequest
from flightreel.schema.runs import Page
from flightreel.values.stable import stable
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import batch_verdict, queue
from flightreel_collector.debugger import replays as replay_service
from flightreel_collector.errors import Conflict, Invalid, NotFound, Problem
from flightreel_collector.roles import Principal
from flightreel_collector.runs import runs, search
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.storage import tables as stored
from flightreel_collector.storage.debugger_tables import batches, replays
from flightreel_collector.storage.notifier import Topic
from flightreel_collector.storage.rows import Row, fetch, moment, new_id, page_of_rows

Planned = dict[str, Any]


def topic(batch_id: str) -> Topic:
    """Changes with the batch's progress."""
    return queue.PROGRESS, batch_id


def create_batch(
    collector: Collector, who: Principal, request: BatchRequest, batch_id: str | None = None
) -> Batch:
    _check_expressions(request)
    rows = (
        _repeats(collector, who, request, request.repeat)
        if request.repeat
        else _trials(collector, who, request)
    )
    batch_id = batch_id or new_id()
    with collector.db.write() as connection:
        _refuse_runnerless(connection, who, rows)
        for row in [row for row in rows if row["status"] == "queued"][request.parallel :]:
            row["status"] = "waiting"
        batch = {"request": request.model_dump_json(), "created_at": time.time(), "created_by": who.name}
        connection.execute(insert(batches).values(id=batch_id, tokens=0, **batch))
        connection.execute(
            insert(replays),
            [row | {"batch_id": batch_id, "position": place} for place, row in enumerate(rows)],
        )
        first = next(row for row in rows if row["status"] != "refused")
        asked = ReplayRequest.model_validate_json(first["request"])
        facts = replay_service.audit_facts(connection, asked, first["graph_id"])
        if not request.repeat:
            facts |= {
                "run": None,
                "step": None,
                "runs": [row["original_id"] for row in rows if row["original_id"]],
            }
        audit.record(connection, who, Action.BATCH_STARTED, batch_id, replays=len(rows), **facts)
    collector.changes.poke(queue.WORK)
    return get_batch(collector, batch_id)


def get_batch(collector: Collector, batch_id: str) -> Batch:
    with collector.db.read() as connection:
        return _batch(connection, fetch(connection, batches, batch_id, "batch"))


def list_batches(collector: Collector, limit: int = 20, cursor: str | None = None) -> Page[Batch]:
    """Newest first, without their items and groups."""
    with collector.db.read() as connection:

        def brief(row: Row) -> Batch:
            return _batch(connection, row).model_copy(update={"items": [], "groups": []})

        return page_of_rows(connection, batches, select(batches), brief, limit, cursor)


def cancel_batch(collector: Collector, who: Principal, batch_id: str) -> Batch:
    members = replays.c.batch_id == batch_id
    with collector.db.write() as connection:
        fetch(connection, batches, batch_id, "batch")
        queue.lock_batch(connection, batch_id)
        cancelled = Outcome(status="cancelled", error=f"Cancelled by {who.name}.")
        unstarted = queue.end_all(connection, members & replays.c.status.in_(queue.UNSTARTED), cancelled)
        stopping = update(replays).where(members, replays.c.status == "running").values(cancelled_by=who.name)
        if unstarted + connection.execute(stopping).rowcount:
            connection.execute(update(batches).where(batches.c.id == batch_id).values(stopped="cancelled"))
            audit.record(connection, who, Action.BATCH_CANCELLED, batch_id)
    queue.wake(collector)
    return get_batch(collector, batch_id)


def _check_expressions(request: BatchRequest) -> None:
    for role, expression in (("check", request.check), ("field", request.field)):
        try:
            unknown = (
                expressions.first_names(expression).difference(batch_verdict.NAMES) if expression else set()
            )
        except expressions.BadExpression as error:
            raise Invalid(f"The {role} {error}") from None
        if unknown:
            raise Invalid(
                f"The {role} reads {min(unknown)!r}, but only {', '.join(batch_verdict.NAMES)} are there. "
                f"Write output.{min(unknown)} for a field, text in single quotes and numbers in backticks."
            )


def _repeats(
    collector: Collector, who: Principal, batch: BatchRequest, repeated: ReplayRequest
) -> list[Planned]:
    if repeated.breakpoints:
        raise Invalid("Nobody attends the replays of a batch, so they cannot have breakpoints.")
    if repeated.allow and batch.times > 1 and not batch.allow_each_time:
        raise Invalid(
            f"{', '.join(repeated.allow)} would run for real in each of the {batch.times} repeats. Stub it "
            "instead, or say that you mean it: tick the box in the panel, pass --allow-each-time, "
            "or send allow_each_time."
        )
    settings = {
        "attended": False,
        "live_models": True,
        "stubs": repeated.stubs | batch.stubs,
        "runner_id": batch.runner_id or repeated.runner_id,
    }
    request, graph_id = replay_service.resolve(collector, repeated.model_copy(update=settings))
    return [replay_service.new_row(who, request, graph_id) for _ in range(batch.times)]


def _trials(collector: Collector, who: Principal, batch: BatchRequest) -> list[Planned]:
    shared = ReplayRequest(
        scope=batch.scope,
        stubs=batch.stubs,
        live_models=batch.live_models,
        runner_id=batch.runner_id,
        attended=False,
    )
    run_ids, rows = [], []
    for given in batch.run_ids:
        try:
            run_ids.append(runs.get_run(collector, given).id)
        except Problem as problem:
            rows.append(_refused(replay_service.new_row(who, shared, ""), str(problem)))
    with collector.db.read() as connection:
        chosen = _chosen_runs(collector, connection, batch, run_ids)
        visits = _chosen_visits(connection, batch, list(chosen))
    for run_id, graph_id in chosen.items():
        request = shared.model_copy(update={"run_id": run_id, "step_id": visits.get(run_id)})
        row = replay_service.new_row(who, request, graph_id or "")
        usable = graph_id and request.step_id
        rows.append(
            row if usable else _refused(row, f"flightreel recorded no node {batch.node!r} in this run.")
        )
    if all(row["status"] == "refused" for row in rows):
        raise NotFound(f"None of these runs has a recorded node {batch.node!r}.")
    return rows


def _chosen_runs(
    collector: Collector, connection: Connection, batch: BatchRequest, run_ids: list[str]
) -> dict[str, str | None]:
    """Their graphs' ids by their own, newest first."""
    run, step = stored.runs.c, stored.steps.c
    query = select(run.id, run.graph_id).order_by(run.start_ns.desc(), run.id.desc())
    if batch.run_ids:
        query = query.where(run.id.in_(run_ids))
    else:
        visited = exists().where(step.run_id == run.id, step.name == batch.node, step.kind == Kind.NODE.value)
        matching = search.conditions(collector, connection, _filters(batch))
        query = query.where(*matching, run.start_ns.is_not(None), run.graph_id.is_not(None), visited).limit(
            batch.last
        )
    return {row.id: row.graph_id for row in connection.execute(query)}


def _chosen_visits(connection: Connection, batch: BatchRequest, run_ids: list[str]) -> dict[str, str]:
    """By run: the node's first failed visit, else its last."""
    step = stored.steps.c
    visits = select(step.run_id, step.id, step.status).order_by(step.start_ns, step.id)
    chosen, failed = {}, set()
    named = (step.run_id.in_(run_ids), step.name == batch.node, step.kind == Kind.NODE.value)
    for visit in connection.execute(visits.where(*named)):
        if visit.run_id not in failed:
            chosen[visit.run_id] = visit.id
        if visit.status == Status.FAILED:
            failed.add(visit.run_id)
    return chosen


def _filters(batch: BatchRequest) -> RunFilters:
    if unknown := batch.filters.keys() - RunFilters.model_fields.keys():
        raise Invalid(
            f"There is no filter {min(unknown)!r}. There are: {', '.join(RunFilters.model_fields)}."
        )
    try:
        return RunFilters.model_validate(batch.filters)
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(f"filters.{'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


def _refuse_runnerless(connection: Connection, who: Principal, rows: list[Planned]) -> None:
    """A filter may span graphs. The batch is refused only if none of them has a runner."""
    obstacles: dict[str, Conflict | None] = {}
    for row in [row for row in rows if row["status"] == "queued"]:
        if row["graph_id"] not in obstacles:
            try:
                replay_service.require_runner(connection, row["graph_id"], who, row["runner_id"])
                obstacles[row["graph_id"]] = None
            except Conflict as obstacle:
                obstacles[row["graph_id"]] = obstacle
        if found := obstacles[row["graph_id"]]:
            _refused(row, str(found))
    if all(obstacles.values()):
        raise next(filter(None, obstacles.values()))


def _refused(row: Planned, cause: str) -> Planned:
    outcome = Outcome(status="refused", error=cause.encode(errors="replace").decode())
    row.update(queue.ending(outcome))
    return row


def _batch(connection: Connection, row: Row) -> Batch:
    own = replays.c
    columns = (
        own.id,
        own.status,
        own.run_id,
        own.original_id,
        own.step_id,
        own.error,
        own.tokens,
        own.finding,
    )
    members = connection.execute(select(*columns).where(own.batch_id == row.id).order_by(own.position))
    items = [
        BatchItem.model_validate(
            {**member._mapping, "replay_id": member.id, "status": queue.shown_status(member.status)}
            | {"finding": Finding.model_validate_json(member.finding or "{}")}
        )
        for member in members
    ]
    ended = [item for item in items if item.status not in queue.OPEN]
    verdicts = Counter(item.finding.verdict for item in ended)
    return Batch(
        id=row.id,
        status="running" if len(ended) < len(items) else row.stopped or "done",
        request=BatchRequest.model_validate_json(row.request),
        created_at=moment(row.created_at),
        created_by=row.created_by,
        total=len(items),
        done=len(ended),
        tokens=sum(item.tokens for item in items),
        verdicts={verdict: verdicts[verdict] for verdict in get_args(Verdict)},
        unjudged=verdicts[None],
        groups=_groups(ended),
        items=items,
    )


def _groups(ended: list[BatchItem]) -> list[OutcomeGroup]:
    alike: dict[str, list[BatchItem]] = defaultdict(list)
    for item in ended:
        found = item.finding
        facts = [item.status, found.path, found.tools, stable(found.value), found.right]
        alike[json.dumps(facts, sort_keys=True)].append(item)
    return [
        OutcomeGroup(
            **items[0].finding.model_dump(exclude={"verdict"}),
            status=items[0].status,
            count=len(items),
            replay_ids=[item.replay_id for item in items],
        )
        for items in sorted(alike.values(), key=len, reverse=True)
    ]
