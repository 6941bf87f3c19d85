"""Batches: a fix tried on recorded runs, or one replay repeated."""

from typing import Any, Literal

from fastapi import APIRouter, Request, Response

from flightreel.core.spanformat import Kind
from flightreel.schema.batches import MAX_BATCH, BatchRequest, Verdict
from flightreel.text import batch_words
from flightreel.text.batch_files import FORMATS
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.debugger import batches
from flightreel_collector.graphs import graphs
from flightreel_collector.insights import activity
from flightreel_collector.runs import runs
from flightreel_web import links
from flightreel_web.pages.filtering import Filters
from flightreel_web.pages.forms import REFUSALS, Fields, given, refused
from flightreel_web.pages.run import Offset
from flightreel_web.rendering import is_fragment, redirect, render, respond
from flightreel_web.views.panel import read_rules

router = APIRouter()
ITEMS_PER_PAGE = 100
RUNS_SAMPLED = 5


@router.get("/batches")
def batches_page(
    request: Request, collector: CollectorDep, who: Viewer, cursor: str | None = None
) -> Response:
    page = batches.list_batches(collector, cursor=cursor)
    return render(request, who, "batches/list.html", page=page, cursor=cursor, words=batch_words)


@router.get("/batches/compare")
def compare_batches(
    request: Request, collector: CollectorDep, who: Viewer, first: str, second: str | None = None
) -> Response:
    context: dict[str, Any] = {"words": batch_words}
    if second:
        context["both"] = batches.compare_batches(collector, first, second)
        return render(request, who, "batches/compare.html", **context)
    batch = batches.get_batch(collector, first)
    others = [each for each in batches.list_batches(collector).items if each.id != batch.id]
    return render(request, who, "batches/choose.html", batch=batch, others=others, **context)


@router.get("/batches/new")
def new_batch(request: Request, collector: CollectorDep, who: Developer, query: Filters) -> Response:
    latest = runs.list_runs(collector, query.filters, RUNS_SAMPLED).items
    found = [graphs.get_graph(collector, own) for own in {run.graph_id for run in latest} if own]
    nodes = {
        node.name: node.name
        for graph in found
        for node in graphs.nodes_by_path(graph.shape).values()
        if node.kind is Kind.NODE
    }
    idle = [graph for graph in found if not graph.runners]
    matching = activity.activity(collector, query.filters, 1).total.runs
    context: dict[str, Any] = {"query": query, "latest": latest, "nodes": nodes, "idle": idle}
    return render(request, who, "batches/new.html", matching=matching, most=MAX_BATCH, **context)


@router.post("/batches")
def start_batch(
    request: Request, collector: CollectorDep, who: Developer, query: Filters, fields: Fields
) -> Response:
    typed = given(
        fields, "node", "last", "scope", "check", "field", "parallel", "token_budget", "live_models"
    )
    filters = query.filters.model_dump(mode="json", exclude_defaults=True)
    try:
        asked = BatchRequest.model_validate(
            {**typed, "whole": "node" not in typed, "filters": filters, "stubs": read_rules(fields)["stubs"]}
        )
        batch = batches.create_batch(collector, who, asked)
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    return redirect(request, f"/batches/{batch.id}")


@router.get("/batches/{batch_id}")
def batch_page(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    batch_id: str,
    verdict: Verdict | Literal["none"] | None = None,
    offset: Offset = 0,
) -> Response:
    batch = batches.get_batch(collector, batch_id)
    items = [item for item in batch.items if verdict in (None, item.finding.verdict or "none")]
    end = offset + ITEMS_PER_PAGE
    return render(
        request,
        who,
        "batches/report.html" if is_fragment(request) else "batches/page.html",
        batch=batch,
        words=batch_words,
        verdict=verdict,
        items=items[offset:end],
        earlier=max(offset - ITEMS_PER_PAGE, 0) if offset else None,
        later=end if end < len(items) else None,
    )


@router.get("/batches/{batch_id}/report.{suffix}")
def download_report(
    request: Request, collector: CollectorDep, who: Viewer, batch_id: str, suffix: Literal["md", "xml"]
) -> Response:
    batch, origin = batches.get_batch(collector, batch_id), f"{request.url.scheme}://{request.url.netloc}"
    text = FORMATS[f".{suffix}"](batch, lambda path: origin + links.url_for(request, path))
    response = respond(text, "text/markdown" if suffix == "md" else "application/xml")
    response.headers["Content-Disposition"] = f'attachment; filename="flightreel-{batch.id[:8]}.{suffix}"'
    return response


@router.post("/batches/{batch_id}/cancel")
def cancel_batch(request: Request, collector: CollectorDep, who: Developer, batch_id: str) -> Response:
    return redirect(request, f"/batches/{batches.cancel_batch(collector, who, batch_id).id}")
