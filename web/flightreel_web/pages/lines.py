"""Stepping through: the button that replays a step with its lines recorded, and the page of those lines."""

from itertools import pairwise
from shlex import quote

from fastapi import APIRouter, Request, Response

from flightreel.core.spanformat import Kind, Origin
from flightreel.schema.line_reading import BROKE_OFF, StepLines, opening_step, traced_steps
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Replay, ReplayRequest
from flightreel.schema.runs import Step
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import pauses, replays
from flightreel_collector.debugger.compare import compare_runs
from flightreel_collector.errors import Conflict, Invalid, NotFound
from flightreel_collector.runs import runs
from flightreel_collector.runs.lines import get_lines
from flightreel_web.links import url_for
from flightreel_web.rendering import is_fragment, redirect, render
from flightreel_web.views import lines, result

router = APIRouter()


@router.post("/runs/{run_id}/steps/{step_id}/lines")
def step_through(
    request: Request, collector: CollectorDep, who: Developer, run_id: str, step_id: str
) -> Response:
    recording = runs.recording(collector, run_id)
    step = replays.find_step(recording, step_id)
    run_id, step_id = recording.run.id, step.id
    if step.origin is Origin.RECORDED and step.replays_step and recording.run.replay_of:
        # A served step has none of the calls that its code makes. Its original does.
        run_id, step_id = recording.run.replay_of, step.replays_step
    rehearse = [step.name] if step.kind is Kind.TOOL else []
    asked = ReplayRequest(run_id=run_id, step_id=step_id, scope="node", lines=True, rehearse=rehearse)
    try:
        replay = replays.create_replay(collector, who, asked)
    except (Conflict, Invalid, NotFound) as refusal:
        if not is_fragment(request):
            raise
        options = "".join(f" --rehearse {quote(name)}" for name in rehearse)
        command = f"flightreel replay {run_id[:12]} --from {step_id} --only --lines{options}"
        advice = command if isinstance(refusal, Conflict) else None
        return render(request, who, "lines/refused.html", step=step, refusal=refusal, command=advice)
    return redirect(request, f"/replays/{replay.id}/lines")


@router.post("/replays/{replay_id}/lines")
def again(request: Request, collector: CollectorDep, who: Developer, replay_id: str) -> Response:
    """On the code as it is now. What was allowed once is asked about again."""
    earlier = replays.get_replay(collector, replay_id).request
    asked = earlier.model_copy(update={"runner_id": None, "lines": True, "allow": [], "attended": True})
    return redirect(request, f"/replays/{replays.create_replay(collector, who, asked).id}/lines")


@router.get("/replays/{replay_id}/lines")
def lines_of_replay(request: Request, collector: CollectorDep, who: Viewer, replay_id: str) -> Response:
    """Waits for the replay, and then leads to the lines that matter most."""
    replay = replays.get_replay(collector, replay_id)
    if not replay.ended:
        if pauses.list_pauses(collector, replay.run_id).items:
            return redirect(request, f"/replays/{replay.id}")
        if is_fragment(request):
            return Response(status_code=204)
        return render(request, who, "lines/wait.html", replay=replay)
    try:
        recording = runs.recording(collector, replay.run_id)
    except NotFound:  # it ended before its first step, and its own page says why
        return redirect(request, f"/replays/{replay.id}")
    step = opening_step(recording, replay.request)
    return redirect(request, f"/runs/{recording.run.id}/steps/{step.id}/lines")


@router.get("/runs/{run_id}/steps/{step_id}/lines")
def lines_page(request: Request, collector: CollectorDep, who: Viewer, run_id: str, step_id: str) -> Response:
    recording = runs.recording(collector, run_id)
    step = replays.find_step(recording, step_id)
    replay = _replay_of(collector, recording)
    read: StepLines | None = None
    missing = ""
    try:
        read = get_lines(collector, recording.run.id, step.id)
    except NotFound as error:
        missing = str(error)
    traced = [each.id for each in traced_steps(recording)] if replay is None or replay.request.lines else []

    def address(other: Step) -> str:
        return url_for(request, f"/runs/{other.run_id}/steps/{other.id}" + "/lines" * (other.id in traced))

    return render(
        request,
        who,
        "lines/page.html",
        run=recording.run,
        recording=recording,
        step=read.step if read else recording.detail(step),
        replay=replay,
        banner=_banner(collector, replay),
        read=read,
        missing=missing,
        broke_off=read and read.trace.broke_off and BROKE_OFF,
        traced=traced,
        ways_out={
            outer.id: f"{address(outer)}?from={inner.id}"
            for outer, inner in pairwise(recording.path(step))
            if outer.id in traced
        },
        data=read and lines.for_browser(read, recording, address, traced),
    )


def _replay_of(collector: Collector, recording: RecordedRun) -> Replay | None:
    """None also for an imported run, which names a replay of another installation."""
    try:
        return replays.get_replay(collector, recording.run.id)
    except NotFound:
        return None


def _banner(collector: Collector, replay: Replay | None) -> result.Banner | None:
    if replay is None:
        return None
    try:
        original = replay.request.run_id
        return result.banner(replay, compare_runs(collector, original, replay.run_id) if original else None)
    except NotFound:
        return result.banner(replay, None)
