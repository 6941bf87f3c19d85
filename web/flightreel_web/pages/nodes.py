"""Each node's figures, on the graph's picture and in a table."""

from fastapi import APIRouter, Request, Response

from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.insights import nodes
from flightreel_collector.runs import runs
from flightreel_collector.runs.filters import RunFilters
from flightreel_web.links import url_for
from flightreel_web.pages.filtering import Filters, render_filtered
from flightreel_web.views import formats
from flightreel_web.views.graphs import Mark, Path, picture

router = APIRouter()


@router.get("/nodes")
def nodes_page(request: Request, collector: CollectorDep, who: Viewer, query: Filters) -> Response:
    """Shows one graph, since two may each have a node of the same name."""
    graph = query.filters.name or _latest_graph(collector, query.filters)
    stats = nodes.node_stats(collector, query.filters.model_copy(update={"name": graph}))
    by_path = {tuple(node.path): node for node in stats.nodes}
    order = {path: index for index, path in enumerate(by_path)}
    stats.nodes.sort(
        key=lambda node: [order.get(tuple(node.path[: n + 1]), 0) for n in range(len(node.path))]
    )

    def mark(path: Path) -> Mark:
        if path not in by_path:
            return Mark(tone="idle", notes=["no calls"])
        node = by_path[path]
        href = url_for(request, "/runs", **query.narrowed(name=graph, node=node.name))
        return Mark(tone="failed" if node.errors else "plain", notes=_notes(node), href=href)

    drawing = picture(stats.shape, mark) if stats.shape else None
    return render_filtered(
        request,
        collector,
        who,
        "nodes",
        query,
        "Latest graph",
        graph=graph,
        stats=stats,
        picture=drawing,
    )


def _latest_graph(collector: Collector, filters: RunFilters) -> str | None:
    """Of the latest runs, one with a known shape if there is one."""
    latest = runs.list_runs(collector, filters).items
    return min(latest, key=lambda run: run.graph_id is None).name if latest else None


def _notes(node: nodes.NodeStats) -> list[str]:
    tokens = node.prompt_tokens + node.completion_tokens
    failed = f" · {formats.percent(node.error_rate)} failed" if node.errors else ""
    priced = f" · {formats.money(node.cost)}" if node.cost is not None and not node.unpriced_models else ""
    return [
        formats.plural(node.calls, "call") + failed,
        f"p50 {formats.duration(node.p50_ms)}",
        f"p95 {formats.duration(node.p95_ms)}",
        *([f"{formats.compact(tokens)} tokens{priced}"] if tokens else []),
    ]
