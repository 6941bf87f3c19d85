"""Scores over time, and the forms that give a run one or say which are bad."""

from fastapi import APIRouter, Request, Response

from flightreel.core.scores import parsed
from flightreel.schema.scores import Feedback
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.insights import scores
from flightreel_collector.runs import feedback, runs
from flightreel_web.pages.filtering import Filters, render_filtered
from flightreel_web.pages.forms import REFUSALS, Fields, refused
from flightreel_web.rendering import redirect, render
from flightreel_web.views.charts import score_charts

router = APIRouter()


@router.get("/scores")
def scores_page(request: Request, collector: CollectorDep, who: Viewer, query: Filters) -> Response:
    series = [(each, score_charts(each)) for each in scores.score_series(collector, query.filters)]
    return render_filtered(request, collector, who, "scores", query, series=series)


@router.get("/scores/rule")
def rule_form(request: Request, who: Developer, name: str, bad: str) -> Response:
    return render(request, who, "scores/rule.html", name=name, bad=bad)


@router.post("/scores/rule")
def set_rule(
    request: Request, collector: CollectorDep, who: Developer, name: str, fields: Fields
) -> Response:
    try:
        feedback.set_rule(collector, who, feedback.ScoreRule(name=name, bad=fields.get("bad", "")))
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    return redirect(request, "/scores")


@router.get("/runs/{run_id}/scores/new")
def score_form(request: Request, who: Developer, run_id: str) -> Response:
    return render(request, who, "scores/new.html", run_id=run_id)


@router.post("/runs/{run_id}/scores")
def add_score(
    request: Request, collector: CollectorDep, who: Developer, run_id: str, fields: Fields
) -> Response:
    run = runs.get_run(collector, run_id)
    try:
        value, comment = (
            parsed(fields.get("value", "")),
            fields.get("comment", "").replace("\r\n", "\n").strip(),
        )
        given = Feedback(run=run.id, name=fields.get("name", ""), value=value, comment=comment or None)
        feedback.add_score(collector, who.name, given)
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    return _changed()


@router.delete("/runs/{run_id}/scores")
def delete_score(collector: CollectorDep, who: Developer, run_id: str, name: str, author: str) -> Response:
    feedback.delete_score(collector, who, run_id, name, author)
    return _changed()


def _changed() -> Response:
    return Response(status_code=204, headers={"HX-Trigger": '{"noted": {"target": "body"}}'})
