"""What helps to put a replay together: its preview, and inputs to start a node with."""

from typing import Annotated

from fastapi import APIRouter, Query

from flightreel.schema.graphs import RecentInput, SavedInput
from flightreel.schema.replays import ReplayRequest
from flightreel.schema.runs import Page
from flightreel_collector.api import PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.debugger import inputs
from flightreel_collector.debugger.forecast import Preview, preview
from flightreel_collector.storage.rows import page_of

router = APIRouter(prefix=PREFIX, tags=["replays"])

NodePath = Annotated[
    list[str] | None,
    Query(max_length=32, description="Repeat it for a node inside a subgraph, outermost first."),
]


@router.post("/replays/preview")
def preview_replay(collector: CollectorDep, who: Viewer, request: ReplayRequest) -> Preview:
    """What this request would serve, run and hold. Nothing runs."""
    return preview(collector, who, request)


@router.get("/graphs/{graph}/inputs")
def list_saved_inputs(
    collector: CollectorDep,
    who: Viewer,
    graph: str,
    node: NodePath = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[SavedInput]:
    return page_of(inputs.list_saved(collector, graph, node), limit, cursor)


@router.post("/graphs/{graph}/inputs")
def save_input(collector: CollectorDep, who: Developer, graph: str, saved: SavedInput) -> SavedInput:
    return inputs.save_input(collector, graph, saved)


@router.delete("/graphs/{graph}/inputs", status_code=204)
def delete_saved_input(
    collector: CollectorDep, who: Developer, graph: str, name: str, node: NodePath = None
) -> None:
    inputs.delete_saved(collector, graph, node or [], name)


@router.get("/graphs/{graph}/recent-inputs")
def list_recent_inputs(
    collector: CollectorDep,
    who: Viewer,
    graph: str,
    node: NodePath = None,
    limit: Annotated[int, Query(ge=1, le=50)] = 10,
) -> Page[RecentInput]:
    return Page(items=inputs.recent_inputs(collector, graph, node or [], limit))
