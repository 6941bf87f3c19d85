"""A replay beside its original, and any two runs in the same view."""

import re
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from flightreel.comparison import Comparison, Row, compare
from flightreel.core.spanformat import Kind
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Replay
from flightreel.schema.runs import Run
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import pauses, replays
from flightreel_collector.debugger.compare import compare_runs
from flightreel_collector.errors import NotFound, Problem
from flightreel_collector.graphs import graphs
from flightreel_collector.runs import runs, state
from flightreel_collector.runs.filters import RunFilters
from flightreel_web.pages.approvals import cards
from flightreel_web.pages.run import Offset
from flightreel_web.pages.values import Part, value_response
from flightreel_web.rendering import is_fragment, redirect, render
from flightreel_web.views import result
from flightreel_web.views.pauses import history

router = APIRouter()
MOST_PAUSES = 1000


@router.get("/replays/{replay_id}")
def replay_page(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    replay_id: str,
    fold: bool = True,
    offset: Offset | None = None,
) -> Response:
    replay = replays.get_replay(collector, replay_id)
    original, new = (_recording(collector, run_id) for run_id in (replay.request.run_id, replay.run_id))
    comparison = compare(original, new, replay.request, replay.caveats) if original and new else None
    rows = comparison.rows if comparison else list(result.rows_alone(new)) if new else []
    asked = pauses.list_pauses(collector, replay.run_id, MOST_PAUSES, waiting_only=False).items
    waiting = [pause for pause in asked if pause.waiting]
    return render(
        request,
        who,
        "replay/result.html" if is_fragment(request) else "replay/page.html",
        replay=replay,
        graph=graphs.find_graph(collector, replay.graph_id) if replay.graph_id else None,
        start=_start_name(replay, original),
        node=_start_node(replay, original),
        original=original and original.run,
        new=new,
        banner=result.banner(replay, comparison, waiting[0].name if waiting else None),
        visits={row.replay.id: row.visit for row in rows if row.replay},
        cards=cards(collector, waiting),
        decided=history(asked),
        **_table(comparison, rows, fold, offset),
    )


@router.post("/replays/{replay_id}/cancel")
def cancel(request: Request, collector: CollectorDep, who: Developer, replay_id: str) -> Response:
    return redirect(request, f"/replays/{replays.cancel_replay(collector, who, replay_id).id}")


@router.get("/replays/{replay_id}/output")
def output(collector: CollectorDep, who: Viewer, replay_id: str, part: Part) -> Response:
    return value_response(part, replays.get_replay(collector, replay_id).output)


@router.get("/runs/{run_id}/steps/{step_id}/brief")
def step_in_brief(
    request: Request, collector: CollectorDep, who: Viewer, run_id: str, step_id: str
) -> Response:
    """Its NodeDebugState and, of a node, the state after it."""
    step = runs.get_step(collector, run_id, step_id)
    ended = step.kind is Kind.NODE and step.end_ns is not None
    after = state.state_change(collector, run_id, step_id).after if ended else None
    return render(request, who, "replay/brief.html", step=step, after=after)


@router.get("/compare")
def compare_page(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    a: str = "",
    b: str = "",
    fold: bool = True,
    offset: Offset | None = None,
) -> Response:
    chosen: dict[str, Run] = {}
    errors: dict[str, str] = {}
    for side, text in {"a": a.strip(), "b": b.strip()}.items():
        try:
            if text:
                chosen[side] = runs.get_run(collector, _run_id(collector, text))
        except Problem as problem:
            errors[side] = str(problem)
    if len(chosen) < 2:
        known = next(iter(chosen.values()), None)
        latest = runs.list_runs(collector, RunFilters(name=known.name if known else None), 20).items
        others = [run for run in latest if not known or run.id != known.id]
        side = "b" if "a" in chosen else "a"
        return render(request, who, "replay/choose.html", a=a, b=b, errors=errors, others=others, side=side)
    one, other = chosen.values()
    if other.replay_of == one.id and other.replay_id:
        with suppress(NotFound):  # an imported run names a replay of another installation
            return redirect(request, f"/replays/{replays.get_replay(collector, other.replay_id).id}")
    comparison = compare_runs(collector, one.id, other.id)
    table = _table(comparison, comparison.rows, fold, offset)
    banner = result.banner(None, comparison)
    return render(request, who, "replay/compare.html", one=one, other=other, banner=banner, **table)


def _table(comparison: Comparison | None, rows: list[Row], fold: bool, offset: int | None) -> dict[str, Any]:
    listed = result.entries(rows, fold)
    first = comparison.first_divergence if comparison else None
    start = result.page_holding(listed, first) if offset is None else offset
    end = start + result.ENTRIES_PER_PAGE
    return {
        "comparison": comparison,
        "entries": listed[start:end],
        "fold": fold,
        "earlier": max(start - result.ENTRIES_PER_PAGE, 0) if start else None,
        "later": end if end < len(listed) else None,
    }


def _recording(collector: Collector, run_id: str | None) -> RecordedRun | None:
    """None for a run that has not begun, or has been deleted."""
    try:
        return runs.recording(collector, run_id) if run_id else None
    except NotFound:
        return None


def _start_name(replay: Replay, original: RecordedRun | None) -> str:
    step = original.get(replay.request.step_id) if original else None
    if original and step:
        visit = original.visits[step.id]
        return step.name if visit == 1 else f"{step.name}, visit {visit}"
    return " / ".join(replay.request.node_path)


def _run_id(collector: Collector, text: str) -> str:
    """From the id or the page's URL of a run or a replay."""
    found = re.search(r"/(?:runs|replays)/([^/?#]+)", text)
    given = found[1] if found else text
    with suppress(NotFound):
        return replays.get_replay(collector, given).run_id
    return given


def _start_node(replay: Replay, original: RecordedRun | None) -> str | None:
    """The chosen node, or the one that made the chosen call."""
    step = original.get(replay.request.step_id) if original else None
    path = original.path(step) if original and step else []
    return next((each.name for each in reversed(path) if each.kind is Kind.NODE), None)
