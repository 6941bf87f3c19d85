"""Runs and their steps. `{run}` is an id, a unique prefix of one, or an external id."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from flightreel.schema.large_values import MOST_AT_ONCE
from flightreel.schema.lines import Lines, Trace
from flightreel.schema.recorded_run import RecordingIndex
from flightreel.schema.runs import Page, Run, Step, StepDetail
from flightreel_collector.api import MAX_LIMIT, PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Admin, Developer, Viewer
from flightreel_collector.debugger import retention
from flightreel_collector.errors import Invalid
from flightreel_collector.insights import outcomes
from flightreel_collector.runs import annotations, runs, search
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.lines import get_lines

router = APIRouter(prefix=PREFIX, tags=["runs"])
_PROTOBUF = "application/x-protobuf"


class RunQuery(RunFilters):
    # A misspelt filter must not pass for one that every run meets.
    model_config = ConfigDict(extra="forbid")

    limit: int = Field(50, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, description="The `next` or `previous` of another page.")


class StepIds(BaseModel):
    ids: list[str] = Field(max_length=MAX_LIMIT)
    references: bool = Field(False, description="Leave each large value as a reference, for `/values`.")


class Hashes(BaseModel):
    hashes: list[str] = Field(max_length=MOST_AT_ONCE)


class RunChange(BaseModel):
    model_config = ConfigDict(extra="forbid")

    pinned: bool | None = None
    marked_wrong: bool | None = None


class NewNote(BaseModel):
    step_id: str
    text: str


class Deleted(BaseModel):
    runs: int


@router.get("/runs")
def list_runs(query: Annotated[RunQuery, Query()], collector: CollectorDep, who: Viewer) -> runs.RunPage:
    """Newest first, without replays unless asked for. Only a null `next` ends the list."""
    page = runs.list_runs(collector, query, query.limit, query.cursor)
    outcomes.fill_in(collector, page.items)
    return page


@router.delete("/runs")
def delete_runs(collector: CollectorDep, who: Admin, thread: str = "", user: str = "") -> Deleted:
    """Deletes every run of one thread or of one user, pinned or not, and their replays."""
    if bool(thread) == bool(user):
        raise Invalid("Say whose runs to delete: give either `thread` or `user`.")
    if thread:
        return Deleted(runs=retention.delete_thread(collector, thread, who))
    return Deleted(runs=retention.delete_user(collector, user, who))


@router.get("/runs/{run}")
def get_run(run: str, collector: CollectorDep, who: Viewer) -> Run:
    found = runs.get_run(collector, run)
    outcomes.fill_in(collector, [found])
    return found


@router.patch("/runs/{run}")
def change_run(run: str, change: RunChange, collector: CollectorDep, who: Developer) -> Run:
    """Pins a run or marks it as wrong, or takes either back."""
    if change.pinned is not None:
        annotations.set_pinned(collector, run, change.pinned)
    if change.marked_wrong is not None:
        annotations.mark_wrong(collector, run, change.marked_wrong)
    return runs.get_run(collector, run)


@router.delete("/runs/{run}")
def delete_run(run: str, collector: CollectorDep, who: Admin) -> Deleted:
    """Deletes a run, pinned or not, and its replays."""
    return Deleted(runs=retention.delete_run(collector, run, who))


@router.get("/runs/{run}/steps")
def list_steps(
    run: str, collector: CollectorDep, who: Viewer, limit: Limit = MAX_LIMIT, cursor: Cursor = None
) -> Page[Step]:
    """In start order, without payloads."""
    return runs.list_steps(collector, run, limit, cursor)


@router.post("/runs/{run}/steps/batch")
def get_steps(run: str, body: StepIds, collector: CollectorDep, who: Viewer) -> Page[StepDetail]:
    """Several steps with their payloads, in the order asked for."""
    read = runs.stored_steps if body.references else runs.get_steps
    return Page[StepDetail](items=read(collector, run, body.ids))


@router.post("/runs/{run}/values")
def get_large_values(run: str, body: Hashes, collector: CollectorDep, who: Viewer) -> dict[str, str]:
    """The JSON text of those large values that the run has, by hash. One may refer to others."""
    return runs.large_texts(collector, run, body.hashes)


@router.get("/runs/{run}/steps/{step}")
def get_step(run: str, step: str, collector: CollectorDep, who: Viewer) -> StepDetail:
    return runs.get_step(collector, run, step)


@router.get("/runs/{run}/steps/{step}/lines")
def list_lines(
    run: str,
    step: str,
    collector: CollectorDep,
    who: Viewer,
    limit: Annotated[int | None, Query(ge=1, description="By default, all of them.")] = None,
    cursor: Annotated[int, Query(ge=0, description="The index to begin at, such as a page's `next`.")] = 0,
) -> Lines:
    """The lines of the project's code that this step executed, in a replay that had `lines` on."""
    return get_lines(collector, run, step).listed(cursor, limit)


@router.get("/runs/{run}/steps/{step}/trace")
def get_trace(run: str, step: str, collector: CollectorDep, who: Viewer) -> Trace:
    """The same lines as they are stored, with each value whole."""
    return get_lines(collector, run, step).trace


@router.get("/runs/{run}/search")
def search_steps(
    run: str, q: Annotated[str, Query(max_length=1000)], collector: CollectorDep, who: Viewer
) -> Page[str]:
    """The ids of the steps that match, in start order."""
    return Page[str](items=search.steps_matching(collector, runs.get_run(collector, run).id, q))


@router.get("/runs/{run}/recording")
def get_recording(run: str, collector: CollectorDep, who: Viewer) -> RecordingIndex:
    """The run, all of its steps without payloads, and the same of the runs that resume it."""
    return runs.recording(collector, run).index


@router.get("/runs/{run}/otlp", response_class=Response, responses={200: {"content": {_PROTOBUF: {}}}})
def export_spans(run: str, collector: CollectorDep, who: Viewer) -> Response:
    """The run's spans as they were sent, as one OTLP request."""
    return Response(runs.export_spans(collector, run).SerializeToString(), media_type=_PROTOBUF)


@router.get("/runs/{run}/notes")
def list_notes(run: str, collector: CollectorDep, who: Viewer) -> Page[annotations.Note]:
    return Page[annotations.Note](items=annotations.list_notes(collector, run))


@router.post("/runs/{run}/notes", status_code=201)
def add_note(run: str, note: NewNote, collector: CollectorDep, who: Developer) -> annotations.Note:
    return annotations.add_note(collector, who, run, note.step_id, note.text)


@router.delete("/runs/{run}/notes/{note}", status_code=204)
def delete_note(run: str, note: str, collector: CollectorDep, who: Developer) -> None:
    annotations.delete_note(collector, who, run, note)


@router.get("/dropped")
def list_dropped(collector: CollectorDep, who: Viewer, since: datetime | None = None) -> Page[runs.Dropped]:
    """How many steps each service has said that it could not record."""
    return Page[runs.Dropped](items=runs.dropped(collector, since))
