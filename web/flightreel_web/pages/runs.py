"""The list of runs, its charts, and what keeps it current."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from flightreel_collector.access.guard import Anyone, Viewer
from flightreel_collector.api import CollectorDep, Cursor
from flightreel_collector.errors import NotFound
from flightreel_collector.services import activity, runs
from flightreel_web.links import url_for
from flightreel_web.pages.filtering import Filters, render_filtered
from flightreel_web.rendering import redirect, render
from flightreel_web.views.charts import charts_of

router = APIRouter()
RUNS_PER_PAGE = 50


@router.get("/")
async def home(request: Request, who: Anyone) -> Response:
    return redirect(request, "/runs")


@router.get("/runs")
def runs_page(
    request: Request, collector: CollectorDep, who: Viewer, query: Filters, cursor: Cursor = None
) -> Response:
    page = runs.list_runs(collector, query.filters, RUNS_PER_PAGE, cursor)
    settings = collector.settings
    endpoint = settings.public_url or f"{request.url.scheme}://{request.url.netloc}{url_for(request, '')}"
    return render_filtered(
        request,
        collector,
        who,
        "runs",
        query,
        page=page,
        cursor=cursor,
        endpoint=endpoint.rstrip("/"),
        sign_in=settings.sign_in,
    )


@router.get("/charts/runs")
def charts(request: Request, collector: CollectorDep, who: Viewer, query: Filters) -> Response:
    found = activity.activity(collector, query.filters)
    return render(request, who, "runs/charts.html", charts=charts_of(found), total=found.total)


@router.get("/live/runs")
def news(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    query: Filters,
    running: Annotated[list[str], Query(default_factory=list, max_length=RUNS_PER_PAGE)],
    top: str | None = None,
) -> Response:
    """`top` is the run at the head of the list, on its first page."""
    newest = (
        [run.id for run in runs.list_runs(collector, query.filters, RUNS_PER_PAGE + 1).items] if top else []
    )
    watched = []
    for run_id in running:
        with suppress(NotFound):
            watched.append(runs.get_run(collector, run_id))
    fresh = newest.index(top) if top in newest else len(newest)
    return render(request, who, "runs/update.html", fresh=fresh, top=top, watched=watched)
