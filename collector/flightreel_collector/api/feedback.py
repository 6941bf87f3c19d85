"""Scores, costs, the states of failures, and links between services' runs."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from flightreel.schema.runs import Page
from flightreel.schema.scores import Feedback, Score
from flightreel_collector.api import MAX_LIMIT, PREFIX, CollectorDep
from flightreel_collector.api.guard import Admin, Developer, Producer, Viewer
from flightreel_collector.api.insights import ActivityQuery, Text
from flightreel_collector.insights import prices, scores, spending, triage
from flightreel_collector.runs import feedback, links

router = APIRouter(prefix=PREFIX, tags=["insights"])


class RankingQuery(ActivityQuery):
    limit: int = Field(20, ge=1, le=MAX_LIMIT)


@router.post("/feedback", status_code=202)
def add_feedback(given: Feedback, collector: CollectorDep, who: Producer) -> Score:
    """Scores a run, which need not have arrived. It replaces this author's earlier score of that name."""
    return feedback.add_score(collector, feedback.author_of(who), given)


@router.get("/runs/{run}/scores")
def list_scores(run: str, collector: CollectorDep, who: Viewer) -> Page[Score]:
    return Page(items=feedback.list_scores(collector, run))


@router.delete("/runs/{run}/scores", status_code=204)
def delete_score(run: str, name: Text, author: Text, collector: CollectorDep, who: Developer) -> None:
    feedback.delete_score(collector, who, run, name, author)


@router.get("/scores")
def get_score_series(
    query: Annotated[RankingQuery, Query()], collector: CollectorDep, who: Viewer
) -> Page[scores.ScoreSeries]:
    """Each score over time, the most often given first."""
    return Page(items=scores.score_series(collector, query, query.buckets, query.limit))


@router.put("/scores/rules")
def set_score_rule(rule: feedback.ScoreRule, collector: CollectorDep, who: Developer) -> feedback.ScoreRule:
    """Says which values of a score are bad, for Failures and for alerts."""
    return feedback.set_rule(collector, who, rule)


@router.patch("/failures/{group}")
def change_failure_state(
    group: str, change: triage.StateChange, collector: CollectorDep, who: Developer
) -> triage.Triage:
    """Resolves, mutes or reopens a group."""
    return triage.change_state(collector, who, group, change)


@router.get("/costs")
def get_costs(
    query: Annotated[RankingQuery, Query()], collector: CollectorDep, who: Viewer
) -> spending.Spending:
    """Over time, and by model, graph and user."""
    return spending.spending(collector, query, query.buckets, query.limit)


@router.get("/prices")
def list_prices(collector: CollectorDep, who: Viewer) -> Page[prices.Price]:
    """Those that the team has set."""
    return Page(items=prices.list_prices(collector))


@router.put("/prices")
def set_price(price: prices.Price, collector: CollectorDep, who: Admin) -> prices.Price:
    """It applies to earlier calls too."""
    return prices.set_price(collector, who, price)


@router.delete("/prices", status_code=204)
def remove_price(model: Text, collector: CollectorDep, who: Admin) -> None:
    prices.remove_price(collector, who, model)


@router.get("/runs/{run}/links")
def get_links(run: str, collector: CollectorDep, who: Viewer) -> links.Links:
    """The runs of other services that called this one, or that it called."""
    return links.links_of(collector, run)
