"""One run: its graph and waterfall, beside a step, a node's visits or a value's history.

Each thing that the pane can show has its own URL, which gives the whole page, or to a script the pane.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ValidationError

from flightreel.core import spanformat
from flightreel.core.spanformat import Kind, Status
from flightreel.schema.runs import Shape, Step
from flightreel.values.diff import Change, diff
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import pauses, replays
from flightreel_collector.errors import NotFound
from flightreel_collector.roles import Principal
from flightreel_collector.runs import annotations, feedback, links, runs, search
from flightreel_collector.runs.follow import ValueChange
from flightreel_collector.runs.follow import follow as follow_value
from flightreel_web.links import url_for
from flightreel_web.pages.live import version_of
from flightreel_web.pages.values import Part, value_response
from flightreel_web.rendering import is_fragment, render
from flightreel_web.views import step as steps
from flightreel_web.views.graphs import Path, Picture
from flightreel_web.views.journey import Journey
from flightreel_web.views.outline import Outline

router = APIRouter()
Offset = Annotated[int, Query(ge=0, le=10**9)]
ITEMS_PER_PANE = 100


@router.get("/runs/{run_id}")
@router.get("/runs/{run_id}/steps/{step_id}")
def step_page(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    run_id: str,
    step_id: str | None = None,
    tab: str | None = None,
    earlier: Offset = 0,
) -> Response:
    page = _RunPage(request, collector, who, run_id)
    step = page.recording.get(step_id.lower()) if step_id else page.outline.opening_step()
    if step is None:
        raise NotFound(f"Run {page.run.id[:8]} has no step {step_id}.")
    view = steps.StepView(collector, page.recording.detail(step), page.recording, tab)
    return page.showing("run/step.html", view=view, node=view.node_path, chosen_tab=tab, earlier=earlier)


@router.get("/runs/{run_id}/visits")
def visits_page(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    run_id: str,
    node: Annotated[list[str], Query()],
    offset: Offset = 0,
) -> Response:
    page = _RunPage(request, collector, who, run_id)
    visits = page.journey.visits.get(tuple(node))
    if not visits:
        raise NotFound(f"Run {page.run.id[:8]} never reached {' / '.join(node)}.")
    return page.showing(
        "run/visits.html", node=node, visits=visits, offset=offset, more=_more(visits, offset)
    )


@router.get("/runs/{run_id}/follow")
def follow_page(
    request: Request, collector: CollectorDep, who: Viewer, run_id: str, path: str, offset: Offset = 0
) -> Response:
    page = _RunPage(request, collector, who, run_id)
    history = follow_value(collector, page.run.id, path)
    more = _more(history.items, offset)
    entries = [(item, _changes(item)) for item in history.items[offset:more]]
    return page.showing("run/follow.html", history=history, entries=entries, more=more)


@router.get("/runs/{run_id}/overview")
def overview(request: Request, collector: CollectorDep, who: Viewer, run_id: str) -> Response:
    page = _RunPage(request, collector, who, run_id)
    return render(request, who, "run/overview.html", run=page.run, **page.overview())


@router.get("/runs/{run_id}/matches")
def matching_steps(collector: CollectorDep, who: Viewer, run_id: str, q: str) -> list[str]:
    return search.steps_matching(collector, run_id, q)


@router.get("/runs/{run_id}/steps/{step_id}/value/{name}")
def value(
    request: Request,
    collector: CollectorDep,
    who: Viewer,
    run_id: str,
    step_id: str,
    name: steps.Part,
    part: Part,
) -> Response:
    payloads = steps.Payloads(collector, runs.get_step(collector, run_id, step_id))
    is_state = {"state": True, "input": payloads.input_is_state, "output": payloads.output_is_state}
    follow = _follower(request, payloads.step.run_id) if is_state.get(name) else None
    return value_response(part, payloads.part(name), follow)


class _RunPage:
    def __init__(self, request: Request, collector: Collector, who: Principal, run_id: str) -> None:
        self._request, self._collector, self._who = request, collector, who
        self.recording = runs.recording(collector, run_id)
        self.run = self.recording.run

    @cached_property
    def outline(self) -> Outline:
        return Outline.of(self.recording)

    @cached_property
    def journey(self) -> Journey:
        root, shape = self.recording.root, None
        if self.run.graph_id and root.kind is Kind.GRAPH:
            # The run's own shape, since the graph may have changed since.
            with suppress(ValidationError):
                shape = Shape.model_validate(self.recording.detail(root).attributes.get(spanformat.GRAPH))
        return Journey(self.recording, shape)

    def showing(self, pane: str, **context: Any) -> Response:
        context.update(run=self.run, follow=_follower(self._request, self.run.id))
        if is_fragment(self._request):
            return render(self._request, self._who, pane, **context)
        return render(self._request, self._who, "run/page.html", pane=pane, **self.overview(), **context)

    def overview(self) -> dict[str, Any]:
        collector, run = self._collector, self.run
        later = self.recording.continuations
        notes = annotations.list_notes(collector, run.id)
        return {
            "outline": self.outline.for_browser({note.step_id for note in notes}),
            "version": version_of(run, notes),
            "picture": self.journey.picture(self._node_url) or Picture(),
            "cost": steps.usage_of(collector, self.recording.steps).cost,
            "replays": replays.list_replays(collector, run.id).items,
            "step_name": lambda step_id: getattr(self.recording.get(step_id), "name", ""),
            "scores": feedback.list_scores(collector, run.id),
            "links": links.links_of(collector, run.id),
            "resumes": runs.resumes(collector, run),
            "resumed_by": later[0].run.id if later else None,
            "waiting": pauses.list_pauses(collector, run.id).items if run.status is not Status.OK else [],
        }

    def _node_url(self, path: Path, visits: list[Step]) -> str:
        if len(visits) == 1:
            return url_for(self._request, f"/runs/{self.run.id}/steps/{visits[0].id}")
        return url_for(self._request, f"/runs/{self.run.id}/visits", node=list(path))


def _follower(request: Request, run_id: str) -> Callable[[str], str | None]:
    return lambda path: url_for(request, f"/runs/{run_id}/follow", path=path) if path else None


def _more(items: list[Any], offset: int) -> int | None:
    """Where the next page begins, if there is one."""
    return offset + ITEMS_PER_PANE if len(items) > offset + ITEMS_PER_PANE else None


def _changes(item: ValueChange) -> list[Change]:
    if item.kind == "changed":
        return diff(item.before, item.after)
    return [Change("", item.before, item.after, "removed" if item.kind == "removed" else "added")]
