"""What people do to a run: pin it, mark it wrong, leave a note, delete it."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Admin, Developer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import retention
from flightreel_collector.errors import Invalid
from flightreel_collector.roles import Principal
from flightreel_collector.runs import annotations
from flightreel_web.rendering import redirect, render

router = APIRouter()


@router.post("/runs/{run_id}/pinned")
def pin(request: Request, collector: CollectorDep, who: Developer, run_id: str, on: bool) -> Response:
    return render(request, who, "run/marks.html", run=annotations.set_pinned(collector, run_id, on))


@router.post("/runs/{run_id}/wrong")
def mark_wrong(request: Request, collector: CollectorDep, who: Developer, run_id: str, on: bool) -> Response:
    return render(request, who, "run/marks.html", run=annotations.mark_wrong(collector, run_id, on))


@router.get("/runs/{run_id}/steps/{step_id}/notes/new")
def note_form(request: Request, who: Developer, run_id: str, step_id: str) -> Response:
    return render(request, who, "run/new_note.html", run_id=run_id, step_id=step_id)


@router.post("/runs/{run_id}/steps/{step_id}/notes")
def add_note(
    request: Request,
    collector: CollectorDep,
    who: Developer,
    run_id: str,
    step_id: str,
    text: Annotated[str, Form()] = "",
) -> Response:
    annotations.add_note(collector, who, run_id, step_id, text)
    return _notes(request, collector, who, run_id, step_id)


@router.delete("/runs/{run_id}/steps/{step_id}/notes/{note_id}")
def delete_note(
    request: Request, collector: CollectorDep, who: Developer, run_id: str, step_id: str, note_id: str
) -> Response:
    annotations.delete_note(collector, who, run_id, note_id)
    return _notes(request, collector, who, run_id, step_id)


@router.get("/delete")
def confirm_deletion(request: Request, who: Admin, run: str | None = None) -> Response:
    return render(request, who, "delete.html", what="run" if run else "thread")


@router.post("/delete")
def delete(
    request: Request, collector: CollectorDep, who: Admin, run: str | None = None, thread: str | None = None
) -> Response:
    if run:
        retention.delete_run(collector, run, who)
    elif thread:
        retention.delete_thread(collector, thread, who)
    else:
        raise Invalid("Name the run or the thread to delete.")
    return redirect(request, "/runs" if run else "/threads")


def _notes(request: Request, collector: Collector, who: Principal, run_id: str, step_id: str) -> Response:
    notes = [note for note in annotations.list_notes(collector, run_id) if note.step_id == step_id]
    response = render(request, who, "run/notes.html", notes=notes)
    response.headers["HX-Trigger"] = "noted"
    return response
