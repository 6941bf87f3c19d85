"""The routes behind `flightreel export` and `flightreel import`."""

from typing import Annotated

from fastapi import APIRouter, Body, Request, Response

from flightreel.runfiles import Entry
from flightreel_collector.access.guard import Developer, Viewer
from flightreel_collector.api import MAX_LIMIT, PREFIX, CollectorDep, otlp
from flightreel_collector.services import transfer

router = APIRouter(prefix=PREFIX, tags=["transfer"])


@router.get("/runs/{run}/entry")
def get_entry(run: str, collector: CollectorDep, who: Viewer) -> Entry:
    """What a run file holds about a run, besides its spans."""
    return transfer.entry_of(collector, run)


@router.post("/imports/spans", response_class=Response, include_in_schema=False)
async def import_spans(request: Request, collector: CollectorDep, who: Developer) -> Response:
    """`POST /v1/traces`, for a person's key."""
    return await otlp.export_traces(request, collector, who)


@router.post("/imports/entries", status_code=204)
def import_entries(
    entries: Annotated[list[Entry], Body(max_length=MAX_LIMIT)], collector: CollectorDep, who: Developer
) -> None:
    """Adds the pins, marks, notes and replays of runs whose spans are stored."""
    transfer.restore(collector, who, entries)
