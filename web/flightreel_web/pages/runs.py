"""The list of runs, its charts, and what keeps it current."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import AwareDatetime

from flightreel_collector.api import CollectorDep, Cursor
from flightreel_collector.api.guard import Anyone, Viewer
from flightreel_collector.errors import NotFound
from flightreel_collector.insights import activity, outcomes
from flightreel_collector.runs import runs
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
    if request.headers.get("hx-source") == "div#waiting":
        if not page.items:
            return Response(status_code=204)  # the empty state stays as it is, focus and all
        if not query.given:  # the first run of all, which the filter bar must offer too
            return Response(status_code=204, headers={"HX-Refresh": "true"})
    outcomes.fill_in(collector, page.items)
    settings = collector.settings
    endpoint = settings.public_url or f"{request.url.scheme}://{request.url.netloc}{url_for(request, '')}"
    return render_filtered(
        request,
        collector,
        who,
        "runs",
        query,
        page=page,
        shown=".".join(run.id[-8:] for run in page.items),
        cursor=cursor,
        endpoint=endpoint.rstrip("/"),
        sign_in=settings.sign_in,
    )


@router.get("/charts/runs")
def charts(request: Request, collector: CollectorDep, who: Viewer, query: Filters) -> Response:
    found = activity.activity(collector, query.filters)
    return render(request, who, "runs/charts.html", charts=charts_of(found), query=query)


@router.get("/live/runs")
def news(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    query: Filters,
    shown: str = "",
    oldest: AwareDatetime | None = None,
) -> Response:
    """The banner that counts the runs which the page lacks, wherever in it they belong.

    `shown` has the ends of its runs' ids, and `oldest` is when its last began, if older ones follow.
    """
    known = tuple(filter(None, shown.split(".")))
    since = {"since": oldest} if oldest else {}
    listed = runs.list_runs(collector, query.filters.model_copy(update=since), 2 * RUNS_PER_PAGE + 1).items
    fresh = sum(not run.id.endswith(known) and run.started_at != oldest for run in listed)
    return render(request, who, "runs/news.html", fresh=fresh, most=RUNS_PER_PAGE)


@router.get("/live/rows")
def rows(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    run: Annotated[list[str], Query(max_length=RUNS_PER_PAGE)],
) -> Response:
    watched = []
    for run_id in run:
        with suppress(NotFound):
            watched.append(runs.get_run(collector, run_id))
    outcomes.fill_in(collector, watched)
    response = render(request, who, "runs/rows.html", watched=watched)
    if any(each.status != "running" for each in watched):
        response.headers["HX-Trigger"] = '{"run-ended": {"target": "body"}}'
    return response
