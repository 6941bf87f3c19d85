"""Graphs, their runners, their breakpoints and their inputs. A graph is named by its id or its name."""

from fastapi import APIRouter
from fastapi.responses import PlainTextResponse

from flightreel.schema.graphs import (
    BreakpointTrial,
    Graph,
    GraphDetail,
    LiveBreakpoint,
    LiveBreakpointRequest,
    RunnerInfo,
)
from flightreel.schema.mermaid import mermaid
from flightreel.schema.runs import Page
from flightreel_collector.api import PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.debugger import breakpoints, runners
from flightreel_collector.graphs import graphs
from flightreel_collector.storage.rows import page_of

router = APIRouter(prefix=PREFIX, tags=["graphs"])


@router.get("/graphs")
def list_graphs(
    collector: CollectorDep, who: Viewer, limit: Limit = 100, cursor: Cursor = None
) -> Page[Graph]:
    return page_of(graphs.list_graphs(collector), limit, cursor)


@router.get("/graphs/{graph}")
def get_graph(collector: CollectorDep, who: Viewer, graph: str) -> GraphDetail:
    return graphs.get_graph(collector, graph)


@router.get("/graphs/{graph}/mermaid", response_class=PlainTextResponse)
def export_mermaid(collector: CollectorDep, who: Viewer, graph: str) -> str:
    return mermaid(graphs.get_graph(collector, graph).shape)


@router.get("/runners")
def list_runners(
    collector: CollectorDep, who: Viewer, limit: Limit = 100, cursor: Cursor = None
) -> Page[RunnerInfo]:
    return page_of(runners.list_runners(collector), limit, cursor)


@router.get("/runners/{runner_id}")
def get_runner(collector: CollectorDep, who: Viewer, runner_id: str) -> RunnerInfo:
    return runners.get_runner(collector, runner_id)


@router.get("/breakpoints")
def list_breakpoints(
    collector: CollectorDep, who: Viewer, graph: str | None = None, limit: Limit = 100, cursor: Cursor = None
) -> Page[LiveBreakpoint]:
    graph_id = graphs.find_graph(collector, graph).id if graph else None
    return page_of(breakpoints.list_breakpoints(collector, graph_id), limit, cursor)


@router.post("/breakpoints")
def add_breakpoint(collector: CollectorDep, who: Developer, request: LiveBreakpointRequest) -> LiveBreakpoint:
    """Only applications that were started with `debug=True` honour it."""
    return breakpoints.add_breakpoint(collector, who, request)


@router.post("/breakpoints/preview")
def try_breakpoint(collector: CollectorDep, who: Viewer, request: LiveBreakpointRequest) -> BreakpointTrial:
    """Sets nothing. It shows which steps of recent runs it would have stopped."""
    return breakpoints.try_breakpoint(collector, request)


@router.delete("/breakpoints/{breakpoint_id}", status_code=204)
def remove_breakpoint(collector: CollectorDep, who: Developer, breakpoint_id: str) -> None:
    breakpoints.remove_breakpoint(collector, who, breakpoint_id)
