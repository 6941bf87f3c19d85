"""Failures, grouped."""

from fastapi import APIRouter, Request, Response

from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Viewer
from flightreel_collector.insights import failures
from flightreel_web.pages.filtering import Filters, render_filtered
from flightreel_web.views.charts import heights

router = APIRouter()


@router.get("/failures")
def failures_page(request: Request, collector: CollectorDep, who: Viewer, query: Filters) -> Response:
    found = failures.list_failures(collector, query.filters)
    return render_filtered(request, collector, who, "failures", query, failures=found, heights=heights)
