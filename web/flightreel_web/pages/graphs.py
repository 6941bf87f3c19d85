"""Graphs: their shapes, versions and runners, and the breakpoints of live applications."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from flightreel.core.spanformat import Kind
from flightreel.schema.graphs import LiveBreakpointRequest
from flightreel.schema.mermaid import mermaid
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.debugger import breakpoints, stop_names
from flightreel_collector.graphs import graphs
from flightreel_web.links import url_for
from flightreel_web.pages.forms import REFUSALS, Fields, Values, given, refused
from flightreel_web.rendering import redirect, render, respond
from flightreel_web.views.graphs import Mark, Path, picture

router = APIRouter()
Names = Annotated[list[str], Query(default_factory=list)]


@router.get("/graphs")
def graphs_page(request: Request, collector: CollectorDep, who: Viewer) -> Response:
    listed = sorted(graphs.list_graphs(collector), key=lambda graph: graph.nested)
    return render(
        request, who, "graphs/list.html", graphs=listed, points=breakpoints.list_breakpoints(collector)
    )


@router.get("/graphs/{graph_id}")
def graph_page(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    graph_id: str,
    node: Names,
    before: Names,
    after: Names,
) -> Response:
    """`node` is the selected one. `before` and `after` are the breakpoints of the next start."""
    graph = graphs.get_graph(collector, graph_id)
    points = breakpoints.list_breakpoints(collector, graph.id)
    pauses = {"before": before, "after": after}

    def link(path: Path | list[str], **changed: list[str]) -> str:
        return url_for(request, f"/graphs/{graph.id}", node=list(path), **pauses | changed)

    def toggled(when: str) -> str:
        return link(node, **{when: sorted(set(pauses[when]) ^ {node[-1]})})

    def mark(path: Path) -> Mark:
        live = [point for point in points if point.node == path[-1] and point.hits != point.hit_limit]
        return Mark(
            href=link(path),
            selected=list(path) == node,
            flags=[when for when, names in pauses.items() if path[-1] in names],
            notes=list(dict.fromkeys("approval gate" if point.gate else "live breakpoint" for point in live)),
        )

    paths = list(graphs.nodes_by_path(graph.shape))
    return render(
        request,
        who,
        "graphs/graph.html",
        graph=graph,
        path=node,
        paths=paths,
        selected=graphs.find_node(graph.shape, node),
        drawing=picture(graph.shape, mark),
        pauses=pauses,
        link=link,
        toggled=toggled,
        points=points,
    )


@router.get("/graphs/{graph_id}/mermaid")
def mermaid_dialog(
    request: Request, collector: CollectorDep, who: Viewer, graph_id: str, download: bool = False
) -> Response:
    graph = graphs.get_graph(collector, graph_id)
    if download:
        return respond(mermaid(graph.shape), "text/plain")
    return render(request, who, "graphs/mermaid.html", graph=graph, text=mermaid(graph.shape))


@router.get("/graphs/{graph_id}/breakpoints/new")
def breakpoint_dialog(
    request: Request,
    collector: CollectorDep,
    who: Developer,
    graph_id: str,
    name: str = "",
    gate: bool = False,
) -> Response:
    graph = graphs.get_graph(collector, graph_id)
    names = stop_names.known(collector, graph.id).offered(Kind.TOOL if gate else None)
    return render(request, who, "graphs/breakpoint.html", graph=graph, name=name, gate=gate, names=names)


@router.get("/graphs/{graph_id}/breakpoints/trial")
def breakpoint_trial(request: Request, collector: CollectorDep, who: Developer, graph_id: str) -> Response:
    try:
        asked = _breakpoint(graph_id, Values(request.query_params.multi_items()))
        trial = breakpoints.try_breakpoint(collector, asked)
    except REFUSALS:  # a field is half typed, and sending the form will say so
        trial = None
    return render(request, who, "graphs/trial.html", trial=trial)


@router.post("/graphs/{graph_id}/breakpoints")
def add_breakpoint(
    request: Request, collector: CollectorDep, who: Developer, graph_id: str, fields: Fields
) -> Response:
    graph = graphs.find_graph(collector, graph_id)
    try:
        breakpoints.add_breakpoint(collector, who, _breakpoint(graph.id, fields))
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    return redirect(request, f"/graphs/{graph.id}")


@router.delete("/breakpoints/{breakpoint_id}")
def remove_breakpoint(collector: CollectorDep, who: Developer, breakpoint_id: str) -> Response:
    breakpoints.remove_breakpoint(collector, who, breakpoint_id)
    return Response(status_code=204, headers={"HX-Refresh": "true"})


def _breakpoint(graph_id: str, fields: Values) -> LiveBreakpointRequest:
    typed = given(fields, "node", "when", "kind", "gate", "condition", "hit_limit", "timeout", "unseen")
    kind = Kind.TOOL if "gate" in typed else Kind.NODE
    return LiveBreakpointRequest.model_validate({"graph_id": graph_id, "kind": kind, **typed})
