"""The replay panel, for a recorded step or a mock start, and the request that it sends."""

from contextlib import suppress
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import TypeAdapter

from flightreel.core.spanformat import CALL_KINDS, Json, Kind, Status
from flightreel.schema.batches import BatchRequest
from flightreel.schema.replays import Replay, ReplayRequest
from flightreel.schema.runner_api import Id
from flightreel.values.diff import same
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import batches, pauses, queue, replays
from flightreel_collector.debugger.forecast import preview
from flightreel_collector.errors import NotFound
from flightreel_collector.roles import Principal
from flightreel_collector.runs import runs
from flightreel_collector.storage import notifier
from flightreel_collector.storage.rows import new_id
from flightreel_web.pages.forms import REFUSALS, Fields, Values, given, refused
from flightreel_web.pages.inputs import shelf
from flightreel_web.rendering import redirect, render
from flightreel_web.views import panel
from flightreel_web.views.graphs import Mark, picture
from flightreel_web.views.previews import pretty

router = APIRouter()
Names = Annotated[list[str], Query(default_factory=list)]

_ID: TypeAdapter[str] = TypeAdapter(Id)

START_SECONDS = 15
"""How long the panel stays open for a refusal. A later one is shown with the result."""


@router.get("/runs/{run_id}/steps/{step_id}/replay")
def step_panel(
    request: Request, collector: CollectorDep, who: Developer, run_id: str, step_id: str
) -> Response:
    return _panel(request, collector, who, ReplayRequest(run_id=run_id, step_id=step_id))


@router.get("/graphs/{graph_id}/start")
def mock_panel(
    request: Request,
    collector: CollectorDep,
    who: Developer,
    graph_id: str,
    node: Names,
    before: Names,
    after: Names,
) -> Response:
    points = [{"node": name, "when": "before"} for name in before]
    points += [{"node": name, "when": "after"} for name in after]
    asked = ReplayRequest.model_validate({"graph_id": graph_id, "node": node, "breakpoints": points})
    return _panel(request, collector, who, asked)


@router.get("/replays/{replay_id}/again")
def panel_again(
    request: Request, collector: CollectorDep, who: Developer, replay_id: str, reuse: str = ""
) -> Response:
    """`reuse` is a recorded call whose reply is to be given though the request has changed."""
    replay = replays.get_replay(collector, replay_id)
    problem = panel.refusal_of(replay) if replay.status == "refused" else None
    stubs = replay.request.stubs | ({reuse: None} if reuse else {})
    asked = replay.request.model_copy(update={"runner_id": None, "stubs": stubs})
    return _panel(request, collector, who, asked, problem)


@router.get("/panel/forecast")
def forecast(request: Request, collector: CollectorDep, who: Developer) -> Response:
    try:
        asked = panel.read_request(Values(request.query_params.multi_items()))
    except REFUSALS:  # a field is half typed, and sending the form will say so
        return Response(status_code=204)
    return render(request, who, "replay/forecast.html", asked=asked, preview=preview(collector, who, asked))


@router.get("/panel/rule")
def new_rule(
    request: Request, collector: CollectorDep, who: Developer, rule: str, name: str = "", run: str = ""
) -> Response:
    text = pretty(_recorded_result(collector, run, name)) if rule == "stub" else ""
    return render(request, who, "replay/rule.html", rule=panel.Rule(rule, name, text), pauses=panel.PAUSES)


@router.post("/replays")
async def start(request: Request, collector: CollectorDep, who: Developer, fields: Fields) -> Response:
    try:
        asked = await to_thread.run_sync(_edited_request, collector, fields)
        own_id = _ID.validate_python(fields.get("id") or new_id())
        if (repeats := given(fields, "times", "field", "allow_each_time")).get("times", "1") != "1":
            repeated = BatchRequest.model_validate({"repeat": asked, **repeats})
            batch = await to_thread.run_sync(batches.create_batch, collector, who, repeated, own_id)
            replay = await _under_way(collector, batch.items[0].replay_id)
            if replay.status == "refused":
                await to_thread.run_sync(batches.cancel_batch, collector, who, batch.id)
        else:
            created = await to_thread.run_sync(replays.create_replay, collector, who, asked, own_id)
            replay = await _under_way(collector, created.id)
        if replay.status == "refused":
            raise panel.refusal_of(replay)
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    return redirect(request, f"/batches/{replay.batch_id}" if replay.batch_id else f"/replays/{replay.id}")


@router.post("/panel/cancel/{own_id}")
async def cancel_start(request: Request, collector: CollectorDep, who: Developer, own_id: str) -> Response:
    """The panel was closed after it had been sent. Its page then tells how far it got."""

    def cancel() -> str | None:
        with suppress(NotFound):
            return f"/replays/{replays.cancel_replay(collector, who, own_id).id}"
        with suppress(NotFound):
            return f"/batches/{batches.cancel_batch(collector, who, own_id).id}"
        return None

    # This request may overtake the one that it cancels.
    topics = (replays.topic(own_id), (queue.PROGRESS, own_id))
    page = await collector.changes.wait(cancel, *topics, timeout=START_SECONDS)
    return redirect(request, page) if page else Response(status_code=204)


def _panel(
    request: Request,
    collector: Collector,
    who: Principal,
    asked: ReplayRequest,
    problem: Exception | None = None,
) -> Response:
    shown = preview(collector, who, asked)
    context: dict[str, Any] = {"is_call": False}
    if shown.step and shown.step.kind in CALL_KINDS:
        recorded = runs.get_step(collector, shown.step.run_id, shown.step.id).state.output
        context.update(is_call=True, recorded_output=recorded)
    if shown.graph:
        context["drawing"] = picture(
            shown.graph.shape, lambda path: Mark(button=True, selected=list(path) == shown.node)
        )
    if shown.graph and not shown.step:
        context.update(shelf(collector, shown.graph.id, shown.node))
    rules = list(panel.rules_of(asked))
    context.update(asked=asked, preview=shown, rules=rules, pauses=panel.PAUSES, problem=problem)
    return render(request, who, "replay/panel.html", **context)


def _edited_request(collector: Collector, fields: Values) -> ReplayRequest:
    """An input that is still the recorded one is no edit."""
    asked = panel.read_request(fields)
    if asked.run_id and asked.step_id:
        recorded = runs.get_step(collector, asked.run_id, asked.step_id).state.input
        if same(recorded, asked.input):
            asked.input = None
    return asked


async def _under_way(collector: Collector, replay_id: str) -> Replay:
    """Waits until the runner has accepted the input, or refused it."""

    def settled() -> Replay | None:
        now = replays.get_replay(collector, replay_id)
        with suppress(NotFound):
            if any(step.kind is not Kind.GRAPH for step in runs.list_steps(collector, now.run_id, 8).items):
                return now
        return now if now.ended or now.status == "paused" else None

    replay = await to_thread.run_sync(replays.get_replay, collector, replay_id)
    topics = (replays.topic(replay.id), notifier.run(replay.run_id), pauses.INBOX)
    return await collector.changes.wait(settled, *topics, timeout=START_SECONDS) or replay


def _recorded_result(collector: Collector, run_id: str, name: str) -> Json:
    steps = runs.all_steps(collector, run_id) if run_id and name else []
    for step in steps:
        if step.name == name and step.kind in CALL_KINDS and step.status is Status.OK:
            return runs.get_step(collector, run_id, step.id).state.output
    return {}
