"""The routes behind `flightreel export` and `flightreel import`."""

from typing import Annotated

from fastapi import APIRouter, Body

from flightreel.runfiles.entry import Entry
from flightreel.schema.runner_api import Id
from flightreel_collector.api import MAX_LIMIT, PREFIX, CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.debugger import transfer

router = APIRouter(prefix=PREFIX, tags=["transfer"])


@router.get("/runs/{run}/entry")
def get_entry(run: str, collector: CollectorDep, who: Viewer) -> Entry:
    """What a run file holds about a run, besides its spans."""
    return transfer.entry_of(collector, run)


@router.post("/entries", status_code=204)
def import_entries(
    entries: Annotated[list[Entry], Body(max_length=MAX_LIMIT)], collector: CollectorDep, who: Developer
) -> None:
    """Adds the pins, marks, notes and replays of runs whose spans are stored."""
    transfer.restore(collector, who, entries)


@router.post("/entries/expected", status_code=204)
def expect_runs(
    run_ids: Annotated[list[Id], Body(max_length=MAX_LIMIT)], collector: CollectorDep, who: Developer
) -> None:
    """Before an import: the spans of these runs are to be stored, even if the runs were deleted."""
    transfer.expect(collector, run_ids)
