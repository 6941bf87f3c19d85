"""A debug run: a replay from a mock input, told as Eino's events."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any

import anyio
from anyio import to_thread
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from flightreel import values
from flightreel.core.spanformat import Kind, Status
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Breakpoint, Replay, ReplayRequest
from flightreel.schema.runs import StepDetail
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import replays
from flightreel_collector.eino.canvas import Canvas, find_canvas
from flightreel_collector.eino.inputs import read_input
from flightreel_collector.errors import Invalid, NotFound, Problem
from flightreel_collector.roles import Principal
from flightreel_collector.runs import runs
from flightreel_collector.storage import notifier


class DebugRequest(BaseModel):
    from_node: str
    input: Any = None
    log_id: str | None = None
    allow: list[str] = []
    stubs: dict[str, Any] = {}


async def debug_run(
    collector: Collector, who: Principal, canvas_id: str, body: bytes
) -> AsyncIterator[bytes]:
    try:
        canvas, replay = await to_thread.run_sync(_start, collector, who, canvas_id, body)
    except Problem as problem:
        yield _event("error", "", error=str(problem))
        return
    told: set[str] = set()
    topics = notifier.run(replay.run_id), replays.topic(replay.id)
    try:
        async with aclosing(collector.changes.watch(*topics)) as turns:
            async for _ in turns:
                # In this order: once a replay has ended, all of its steps are stored.
                replay = await to_thread.run_sync(replays.get_replay, collector, replay.id)
                for content in await to_thread.run_sync(_newly_ended, collector, canvas, replay, told):
                    yield _event("data", replay.id, content=content)
                if replay.ended:
                    break
        failure = _failure(replay)
    except Problem as problem:
        failure = str(problem)
    finally:
        if not replay.ended:
            with anyio.CancelScope(shield=True), suppress(Problem):
                await to_thread.run_sync(replays.cancel_replay, collector, who, replay.id)
    if replay.status == "refused" and not told:
        yield _event("error", "", error=failure)
        return
    if failure:
        yield _event("error", replay.id, error=failure)
    yield _event("finish", replay.id)


def _start(collector: Collector, who: Principal, canvas_id: str, body: bytes) -> tuple[Canvas, Replay]:
    canvas = find_canvas(collector, canvas_id)
    try:
        asked = DebugRequest.model_validate_json(body)
        names: dict[str, list[str]] = {"start": []}
        names |= {canvas.key(node.name): [node.name] for node in canvas.shape.nodes}
        if asked.from_node not in names:
            raise Invalid(f"A run cannot start at {asked.from_node!r}. It can at: {', '.join(names)}.")
        request = ReplayRequest(
            graph_id=canvas.graph.id,
            node=[*canvas.path, *names[asked.from_node]],
            input=read_input(asked.input),
            allow=asked.allow,
            stubs=asked.stubs,
            attended=False,
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise Invalid(f"{'.'.join(map(str, first['loc'])) or 'body'}: {first['msg']}.") from None
    # A subgraph's run ends with the subgraph.
    if canvas.path and asked.from_node == "start":
        request.scope = "node"
    elif canvas.path:
        request.breakpoints = [Breakpoint(node=canvas.path[-1], when="after", kind=Kind.NODE)]
    return canvas, replays.create_replay(collector, who, request)


def _failure(replay: Replay) -> str | None:
    if not replay.ended:
        return "The collector is stopping."
    left_subgraph = replay.paused_for == "breakpoint"
    return None if replay.status == "ok" or left_subgraph else replay.error or replay.status


def _newly_ended(
    collector: Collector, canvas: Canvas, replay: Replay, told: set[str]
) -> list[dict[str, Any]]:
    try:
        recording = runs.recording(collector, replay.run_id)
    except NotFound:
        return []
    nodes = [step for step in recording.steps if step.kind is Kind.NODE and step.name not in canvas.path]
    ended = [step for step in nodes if step.status in (Status.OK, Status.FAILED) and step.id not in told]
    told.update(step.id for step in ended)
    ended.sort(key=lambda step: step.end_ns or 0)
    return [_content(canvas, recording, step) for step in recording.details(ended)]


def _content(canvas: Canvas, recording: RecordedRun, step: StepDetail) -> dict[str, Any]:
    state = step.state
    models = [each for each in recording.descendants(step) if each.kind is Kind.MODEL]
    metrics = state.metrics.model_dump() | {
        "prompt_tokens": sum(model.prompt_tokens for model in models),
        "completion_tokens": sum(model.completion_tokens for model in models),
    }
    content = {
        "node_key": canvas.key(step.name),
        "input": to_json(values.untagged(state.input)).decode(),
        "output": None if state.error else to_json(values.untagged(state.output)).decode(),
        "error": state.error,
        "error_type": state.error_type,
        "metrics": {name: number for name, number in metrics.items() if number},
    }
    return {name: value for name, value in content.items() if value is not None}


def _event(name: str, debug_id: str, **fields: Any) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (
        name.encode(),
        to_json({"type": name, "debug_id": debug_id, **fields}),
    )
