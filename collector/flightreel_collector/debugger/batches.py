"""Batches: one replay repeated, or today's code tried on many recorded runs.

A batch is ordinary replays. Only `parallel` of them are in the queue or running at once, and each
that ends lets the next take its place (see `queue`).
"""

import time
from collections import defaultdict
from typing import Any

from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, exists, func, insert, select, update

from flightreel.comparison import batches as reports
from flightreel.comparison import conduct
from flightreel.core.errors import UserError
from flightreel.core.spanformat import Kind
from flightreel.schema.batches import Batch, BatchComparison, BatchItem, BatchRequest, Finding, Trial
from flightreel.schema.replays import Outcome, ReplayRequest
from flightreel.schema.runs import Page
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import queue
from flightreel_collector.debugger import replays as replay_service
from flightreel_collector.errors import Conflict, Invalid, NotFound, Problem
from flightreel_collector.roles import Principal
from flightreel_collector.runs import matching, runs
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
    _check(request)
    rows = (_repeats if request.repeat else _trials)(collector, who, request)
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
        return _batch(connection, _find(connection, batch_id))


def has_progressed(collector: Collector, batch_id: str, done: int) -> bool:
    """Whether more than so many of its replays have ended, or all. It costs far less than the report."""
    counts = select(func.count(), func.count().filter(replays.c.status.not_in(queue.OPEN)))
    with collector.db.read() as connection:
        members = replays.c.batch_id == _find(connection, batch_id).id
        total, ended = connection.execute(counts.where(members)).one()
    return bool(ended > done or ended == total)


def _find(connection: Connection, id_or_prefix: str) -> Row:
    # Not BETWEEN, whose bounds Postgres does not take with a collation.
    starts = (batches.c.id >= id_or_prefix) & (batches.c.id <= id_or_prefix.ljust(32, "f"))
    found = connection.execute(select(batches).where(starts).limit(2)).all() if len(id_or_prefix) >= 4 else []
    return found[0] if len(found) == 1 else fetch(connection, batches, id_or_prefix, "batch")


def compare_batches(collector: Collector, first_id: str, second_id: str) -> BatchComparison:
    return reports.side_by_side(get_batch(collector, first_id), get_batch(collector, second_id))


def list_batches(collector: Collector, limit: int = 20, cursor: str | None = None) -> Page[Batch]:
    """Newest first, without their items and groups."""
    with collector.db.read() as connection:

        def brief(row: Row) -> Batch:
            return reports.briefly(_batch(connection, row))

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


def _check(request: BatchRequest) -> None:
    try:
        conduct.require_readable("check", request.check)
        conduct.require_readable("field", request.field)
        if request.repeat:
            request.repeated()
    except UserError as error:
        raise Invalid(str(error)) from None
    if request.allow and not (request.allow_each_time or request.repeat):
        raise Invalid(
            f"{', '.join(request.allow)} may run for real in every replay. "
            "Stub it instead, or say that you mean it: send allow_each_time."
        )


def _repeats(collector: Collector, who: Principal, batch: BatchRequest) -> list[Planned]:
    request, graph_id = replay_service.resolve(collector, batch.repeated())
    return [replay_service.new_row(who, request, graph_id) for _ in range(batch.times)]


def _trials(collector: Collector, who: Principal, batch: BatchRequest) -> list[Planned]:
    shared = batch.replay_of(None, None)
    run_ids, rows = [], []
    for given in batch.run_ids:
        try:
            run_ids.append(runs.get_run(collector, given).id)
        except Problem as problem:
            rows.append(_refused(replay_service.new_row(who, shared, ""), str(problem)))
    with collector.db.read() as connection:
        chosen = _chosen_runs(collector, connection, batch, run_ids)
        visits = _chosen_visits(connection, batch, list(chosen))
    wanted = "graph" if batch.whole else f"node or tool {batch.node!r}"
    for run_id, graph_id in chosen.items():
        step_id, is_tool = visits.get(run_id) or (None, False)
        row = replay_service.new_row(who, batch.replay_of(run_id, step_id, tool=is_tool), graph_id or "")
        rows.append(
            row if graph_id and step_id else _refused(row, f"flightreel recorded no {wanted} in this run.")
        )
    if all(row["status"] == "refused" for row in rows):
        raise NotFound(f"None of these runs has a recorded {wanted}.")
    return rows


def _chosen_runs(
    collector: Collector, connection: Connection, batch: BatchRequest, run_ids: list[str]
) -> dict[str, str | None]:
    """Their graphs' ids by their own, newest first."""
    run, step = stored.runs.c, stored.steps.c
    query = select(run.id, run.start_ns, run.graph_id)
    if batch.run_ids:
        query = query.where(run.id.in_(run_ids)).order_by(run.start_ns.desc(), run.id.desc())
        return {row.id: row.graph_id for row in connection.execute(query)}
    query = query.where(run.graph_id.is_not(None), exists().where(step.run_id == run.id, *_is_start(batch)))
    newest = matching.newest(collector, connection, filters_of(batch.filters), query, batch.last)
    return {row.id: row.graph_id for row in newest}


def _is_start(batch: BatchRequest) -> list[ColumnElement[bool]]:
    step = stored.steps.c
    if batch.whole:
        return [step.parent_id.is_(None), step.kind == Kind.GRAPH.value]
    return [step.name == batch.node, step.kind.in_([Kind.NODE.value, Kind.TOOL.value])]


def _chosen_visits(
    connection: Connection, batch: BatchRequest, run_ids: list[str]
) -> dict[str, tuple[str, bool] | None]:
    """By run: the step to start from, and whether that is a tool."""
    step = stored.steps.c
    query = select(step.run_id, step.id, step.kind, step.status).order_by(step.start_ns, step.id)
    named = defaultdict(list)
    for visit in connection.execute(query.where(step.run_id.in_(run_ids), *_is_start(batch))):
        named[visit.run_id].append((visit.id, visit.kind, visit.status))
    return {run_id: conduct.visit_to_try(visits) or (visits[0][0], False) for run_id, visits in named.items()}


def filters_of(given: dict[str, Any]) -> RunFilters:
    if unknown := given.keys() - RunFilters.model_fields.keys():
        raise Invalid(
            f"There is no filter {min(unknown)!r}. There are: {', '.join(RunFilters.model_fields)}."
        )
    try:
        return RunFilters.model_validate(given)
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
    return reports.report(
        row.id,
        BatchRequest.model_validate_json(row.request),
        items,
        status=row.stopped or "done",
        created_at=moment(row.created_at),
        created_by=row.created_by,
        trial=Trial.model_validate_json(row.trial) if row.trial else None,
    )
