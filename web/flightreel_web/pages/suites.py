"""Suites: listing them, filling them from a run or a list, and thinning them out."""

import shlex
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Request, Response

from flightreel.schema.suites import MAX_SUITE, NewSuite
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.debugger import suites
from flightreel_collector.insights import activity
from flightreel_collector.runs import runs
from flightreel_collector.runs.filters import RunFilters
from flightreel_web.pages.filtering import Filters
from flightreel_web.pages.forms import REFUSALS, Fields, given, refused
from flightreel_web.rendering import redirect, render

router = APIRouter()
RUNS_PER_PAGE = 100


@router.get("/suites")
def suites_page(request: Request, collector: CollectorDep, who: Viewer) -> Response:
    return render(request, who, "suites/list.html", suites=suites.list_suites(collector).items)


@router.get("/add-to-suite")
def add_dialog(
    request: Request, collector: CollectorDep, who: Developer, query: Filters, run: str | None = None
) -> Response:
    context: dict[str, Any] = {
        "suites": suites.list_suites(collector).items,
        "holding": suites.list_suites(collector, run).items if run else [],
        "matching": None if run else activity.activity(collector, query.filters, 1).total.runs,
    }
    return render(request, who, "suites/add.html", most=MAX_SUITE, **context)


@router.post("/add-to-suite")
def add_runs(
    request: Request,
    collector: CollectorDep,
    who: Developer,
    query: Filters,
    fields: Fields,
    run: str | None = None,
) -> Response:
    which = (
        {"run_ids": [run]}
        if run
        else {"filters": query.filters.model_dump(mode="json", exclude_defaults=True)}
    )
    try:
        wanted = NewSuite.model_validate({"name": fields.get("suite", ""), **given(fields, "last"), **which})
        suite = suites.add(collector, who, wanted)
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    return redirect(request, f"/suites/{quote(suite.name)}")


@router.get("/suites/{name}")
def suite_page(
    request: Request, collector: CollectorDep, who: Viewer, name: str, cursor: str | None = None
) -> Response:
    suite = suites.get_suite(collector, name)
    page = runs.list_runs(collector, RunFilters(suite=name), RUNS_PER_PAGE, cursor)
    return render(
        request,
        who,
        "suites/page.html",
        suite=suite,
        page=page,
        cursor=cursor,
        path=f"/suites/{quote(name)}",
        argument=shlex.quote(name),
    )


@router.delete("/suites/{name}/runs/{run_id}")
def remove_run(request: Request, collector: CollectorDep, who: Developer, name: str, run_id: str) -> Response:
    suites.remove(collector, who, name, run_id)
    return redirect(request, f"/suites/{quote(name)}")


@router.get("/suites/{name}/delete")
def confirm_deletion(request: Request, collector: CollectorDep, who: Developer, name: str) -> Response:
    return render(request, who, "suites/delete.html", suite=suites.get_suite(collector, name))


@router.post("/suites/{name}/delete")
def delete_suite(request: Request, collector: CollectorDep, who: Developer, name: str) -> Response:
    suites.delete_suite(collector, who, name)
    return redirect(request, "/suites")
