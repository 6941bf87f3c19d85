"""Saved and recent inputs, which the panel offers for a mock start."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response

from flightreel.schema.graphs import SavedInput
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import inputs
from flightreel_collector.errors import NotFound
from flightreel_web.pages.forms import REFUSALS, Fields, refused
from flightreel_web.rendering import render, respond
from flightreel_web.views.previews import pretty
from flightreel_web.views.problems import FieldProblem, Place, read_json

router = APIRouter()


def shelf(collector: Collector, graph_id: str, node: list[str], chosen: str = "") -> dict[str, Any]:
    """The context of replay/shelf.html."""
    return {
        "graph_id": graph_id,
        "saved": inputs.list_saved(collector, graph_id, node),
        "recent": inputs.recent_inputs(collector, graph_id, node),
        "chosen": chosen,
    }


@router.get("/graphs/{graph_id}/inputs")
def saved_input(
    collector: CollectorDep,
    who: Viewer,
    graph_id: str,
    name: str,
    node: Annotated[list[str], Query(default_factory=list)],
) -> Response:
    for saved in inputs.list_saved(collector, graph_id, node):
        if saved.name == name:
            return respond(pretty(saved.input), "text/plain")
    raise NotFound(f"There is no saved input {name!r} for that node.")


@router.post("/graphs/{graph_id}/inputs")
def change_saved(
    request: Request,
    collector: CollectorDep,
    who: Developer,
    graph_id: str,
    fields: Fields,
    delete: bool = False,
) -> Response:
    node, name = fields.getlist("node"), fields.get("input_name", "").strip()
    try:
        if not name:
            raise FieldProblem("Give the input's name.", Place(field="input_name", message=""))
        if delete:
            inputs.delete_saved(collector, graph_id, node, name)
        else:
            value = read_json(fields.get("input", ""), "The input", "input")
            inputs.save_input(collector, graph_id, SavedInput(name=name, node=node, input=value))
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    response = render(
        request, who, "replay/shelf.html", **shelf(collector, graph_id, node, "" if delete else name)
    )
    response.headers.update({"HX-Retarget": "#input-shelf", "HX-Reswap": "outerHTML"})
    return response
