"""Batches of replays."""

from functools import partial
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query, Response
from pydantic import ConfigDict, Field

from flightreel.schema.batches import Batch, BatchComparison, BatchRequest, EndedBatch, RecordedPath
from flightreel.schema.recorded_run import WholeRecording
from flightreel.schema.runner_api import Id
from flightreel.schema.runs import Page
from flightreel_collector.api import PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.api.polling import Wait
from flightreel_collector.debugger import batches, ended_batches
from flightreel_collector.errors import Damaged, NotFound
from flightreel_collector.runs import paths, runs
from flightreel_collector.runs.filters import RunFilters

router = APIRouter(prefix=PREFIX, tags=["batches"])
_JSON_LINES = "application/jsonl"
_ENOUGH_BYTES = 4 * 2**20


class PathQuery(RunFilters):
    model_config = ConfigDict(extra="forbid")

    joined: bool = Field(False, description="A run that resumes another of these counts as a part of it.")


@router.get("/paths")
def list_paths(
    query: Annotated[PathQuery, Query()], collector: CollectorDep, who: Viewer
) -> Page[RecordedPath]:
    """The newest runs that can be replayed, grouped by the steps that they took."""
    return Page(items=paths.recorded_paths(collector, query, joined=query.joined))


@router.get("/recordings", response_class=Response, responses={200: {"content": {_JSON_LINES: {}}}})
def read_recordings(
    run_ids: Annotated[list[Id], Query(alias="run", max_length=100)], collector: CollectorDep, who: Viewer
) -> Response:
    """A line for each run: it and those that resume it, with every payload, or `null` if it is gone.

    The answer ends early once it is long, but never before the first.
    """
    lines = bytearray()
    for run_id in run_ids:
        try:
            lines += (
                WholeRecording.of(runs.recording(collector, run_id))
                .model_dump_json(exclude_defaults=True)
                .encode()
            )
        except (NotFound, Damaged):
            lines += b"null"
        lines += b"\n"
        if len(lines) > _ENOUGH_BYTES:
            break
    return Response(bytes(lines), media_type=_JSON_LINES)


@router.post("/batches/ended")
def keep_batch(collector: CollectorDep, who: Developer, batch: EndedBatch) -> Batch:
    """Keeps a batch that ran where the code is. Send the steps of its replays first."""
    return ended_batches.keep(collector, who, batch)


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
    progressed = partial(batches.has_progressed, collector, batch_id, done)
    await collector.changes.wait(lambda: progressed() or None, batches.topic(batch_id), timeout=wait)
    return await to_thread.run_sync(batches.get_batch, collector, batch_id)


@router.get("/batches/{batch_id}/compare/{other_id}")
def compare_batches(collector: CollectorDep, who: Viewer, batch_id: str, other_id: str) -> BatchComparison:
    return batches.compare_batches(collector, batch_id, other_id)


@router.post("/batches/{batch_id}/cancel")
def cancel_batch(collector: CollectorDep, who: Developer, batch_id: str) -> Batch:
    return batches.cancel_batch(collector, who, batch_id)
