"""Eino Dev's routes. As in Eino, a failure is HTTP 200 with its code in the envelope."""

from collections.abc import Callable
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.eino.canvas import find_canvas
from flightreel_collector.eino.inputs import TYPES
from flightreel_collector.eino.stream import debug_run
from flightreel_collector.errors import Problem
from flightreel_collector.graphs import graphs
from flightreel_collector.storage.rows import new_id

router = APIRouter(prefix="/eino/devops", tags=["eino"])

PROTOCOL_VERSION = "0.1.7"


class Envelope(BaseModel):
    code: int = 0
    msg: str = "success"
    data: Any


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/ping")
def ping(who: Viewer) -> Envelope:
    return Envelope(data="pong")


@router.get("/version")
def version(who: Viewer) -> Envelope:
    return Envelope(data=PROTOCOL_VERSION)


@router.get("/debug/v1/input_types")
def input_types(who: Viewer) -> Envelope:
    return Envelope(
        data={"types": [{"type": kind, "title": name, "description": ""} for name, kind in TYPES.items()]}
    )


@router.get("/debug/v1/graphs")
def list_canvases(collector: CollectorDep, who: Viewer) -> Envelope:
    def listing() -> dict[str, Any]:
        by_name: dict[str, str] = {}
        for graph in graphs.list_graphs(collector):
            if graph.nested:
                continue
            name, repeats = graph.name, 0
            while name in by_name:
                repeats += 1
                name = f"{graph.name}_{repeats}"
            by_name[name] = graph.id
        return {"graphs": [{"id": graph_id, "name": name} for name, graph_id in by_name.items()]}

    return _answer(listing)


@router.get("/debug/v1/graphs/{graph_id}/canvas")
def get_canvas(collector: CollectorDep, who: Viewer, graph_id: str) -> Envelope:
    return _answer(lambda: {"canvas_info": {"version": "1.0.0", **find_canvas(collector, graph_id).draw()}})


@router.post("/debug/v1/graphs/{graph_id}/threads")
def create_thread(collector: CollectorDep, who: Developer, graph_id: str) -> Envelope:
    """As in Eino, a thread carries no state."""
    return _answer(lambda: find_canvas(collector, graph_id) and {"thread_id": new_id()})


@router.post("/debug/v1/graphs/{graph_id}/threads/{thread_id}/stream", response_class=EventStream)
async def stream_debug_run(
    collector: CollectorDep, who: Developer, request: Request, graph_id: str, thread_id: str
) -> EventStream:
    """The body is `{from_node, input}`. Closing the stream cancels the run."""
    events = debug_run(collector, who, graph_id, await request.body())
    return EventStream(events, headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"})


def _answer(produce: Callable[[], Any]) -> Envelope:
    try:
        return Envelope(data=produce())
    except Problem as problem:
        code = 400 if problem.status < 500 else 500
        return Envelope(code=code, msg="", data={"biz_code": code, "biz_msg": str(problem)})
