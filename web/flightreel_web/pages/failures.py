"""Failures, grouped, and what people decide about each group."""

from typing import Literal

from fastapi import APIRouter, Request, Response

from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.insights import failures, triage
from flightreel_collector.insights.triage import State, StateChange
from flightreel_web.pages.filtering import Filters, render_filtered
from flightreel_web.rendering import redirect
from flightreel_web.views.charts import heights

router = APIRouter()
Tab = Literal["", "resolved", "muted"]


@router.get("/failures")
def failures_page(
    request: Request, collector: CollectorDep, who: Viewer, query: Filters, state: Tab = ""
) -> Response:
    states: list[State] = [state] if state else ["open", "regressed"]
    found = failures.list_failures(collector, query.filters, states=states)
    return render_filtered(
        request, collector, who, "failures", query, failures=found, state=state, heights=heights
    )


@router.post("/failures/{group}")
def change_state(
    request: Request,
    collector: CollectorDep,
    who: Developer,
    query: Filters,
    group: str,
    to: Literal["open", "resolved", "muted"],
    next_version: bool = False,
    state: Tab = "",
) -> Response:
    triage.change_state(collector, who, group, StateChange(state=to, next_version=next_version))
    return redirect(request, "/failures", **query.given, state=state)
