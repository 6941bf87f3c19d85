"""Batches of replays."""

from anyio import to_thread
from fastapi import APIRouter

from flightreel.schema.batches import Batch, BatchRequest
from flightreel.schema.runs import Page
from flightreel_collector.api import PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.api.polling import Wait
from flightreel_collector.debugger import batches

router = APIRouter(prefix=PREFIX, tags=["batches"])


@router.post("/batches")
def create_batch(collector: CollectorDep, who: Developer, request: BatchRequest) -> Batch:
    return batches.create_batch(collector, who, request)


@router.get("/batches")
def list_batches(
    collector: CollectorDep, who: Viewer, limit: Limit = 20, cursor: Cursor = None
) -> Page[Batch]:
    return batches.list_batches(collector, limit, cursor)


@router.get("/batches/{batch_id}")
async def get_batch(
    collector: CollectorDep, who: Viewer, batch_id: str, done: int = -1, wait: Wait = 0
) -> Batch:
    """With `wait`, it answers once more than `done` replays have ended, or the batch has."""

    def progressed() -> Batch | None:
        batch = batches.get_batch(collector, batch_id)
        return batch if batch.done > done or batch.status != "running" else None

    found = await collector.changes.wait(progressed, batches.topic(batch_id), timeout=wait)
    return found or await to_thread.run_sync(batches.get_batch, collector, batch_id)


@router.post("/batches/{batch_id}/cancel")
def cancel_batch(collector: CollectorDep, who: Developer, batch_id: str) -> Batch:
    return batches.cancel_batch(collector, who, batch_id)
