"""Keeps a batch that ran where the code is, as if runners had reported its replays."""

import time

from sqlalchemy import insert, select

from flightreel.schema.batches import Batch, EndedBatch
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import batch_verdict, queue
from flightreel_collector.debugger import batches as batch_service
from flightreel_collector.debugger import replays as replay_service
from flightreel_collector.errors import Conflict, NotFound
from flightreel_collector.roles import Principal
from flightreel_collector.runs.steps import get_step
from flightreel_collector.storage.debugger_tables import batches, replays
from flightreel_collector.storage.rows import new_id
from flightreel_collector.storage.tables import runs


def keep(collector: Collector, who: Principal, batch: EndedBatch) -> Batch:
    """It leaves out the replays of runs that have been deleted meanwhile, since they hold their data."""
    batch_id, request = new_id(), batch.request
    batch_verdict.price(collector, [replay.finding for replay in batch.replays])
    if request.repeat and request.repeat.run_id and request.repeat.step_id:
        start = get_step(collector, request.repeat.run_id, request.repeat.step_id)
        for replay in batch.replays:
            batch_verdict.show_result(request, replay.request, start.kind, replay.outcome, replay.finding)
    replay_ids = [replay.id for replay in batch.replays]
    originals = select(runs.c.id, runs.c.graph_id).where(
        runs.c.id.in_({replay.request.run_id for replay in batch.replays})
    )
    with collector.db.write() as connection:
        taken = connection.scalar(select(replays.c.id).where(replays.c.id.in_(replay_ids)).limit(1))
        if taken or len(set(replay_ids)) < len(replay_ids):
            raise Conflict("Each replay needs an id of its own: this batch may have been sent before.")
        graph_ids = {row.id: row.graph_id for row in connection.execute(originals)}
        rows = [
            replay_service.new_row(who, replay.request, graph_id)
            | queue.ending(replay.outcome)
            | {"id": replay.id, "run_id": replay.run_id or "", "batch_id": batch_id, "position": position}
            | {"tokens": replay.tokens, "finding": replay.finding.model_dump_json(exclude_defaults=True)}
            for position, replay in enumerate(batch.replays)
            if (graph_id := graph_ids.get(replay.request.run_id))
        ]
        if not rows:
            raise NotFound("This collector has none of the runs that the batch replayed.")
        connection.execute(
            insert(batches).values(
                id=batch_id,
                request=request.model_dump_json(),
                created_at=time.time(),
                created_by=who.name,
                tokens=sum(row["tokens"] for row in rows),
                stopped=None if batch.status == "done" else batch.status,
                trial=batch.trial.model_dump_json(),
            )
        )
        connection.execute(insert(replays), rows)
        facts = {
            "at": request.node,
            "base": batch.trial.base,
            "allowed": request.allow,
            "stubbed": list(request.stubs),
        }
        replayed = [row["original_id"] for row in rows]
        audit.record(
            connection, who, Action.BATCH_STARTED, batch_id, replays=len(rows), **facts, runs=replayed
        )
    return batch_service.get_batch(collector, batch_id)
