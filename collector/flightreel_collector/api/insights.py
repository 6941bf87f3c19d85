"""Figures over many runs, threads, and a run's state. Replays are left out unless `replays` asks."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import ConfigDict, Field

from flightreel.comparison import Comparison
from flightreel.schema.runs import Page
from flightreel_collector.api import MAX_LIMIT, PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Viewer
from flightreel_collector.debugger import compare
from flightreel_collector.insights import activity, failures, nodes, threads
from flightreel_collector.insights.triage import State
from flightreel_collector.runs import chat, follow, runs, state
from flightreel_collector.runs.filters import RunFilters

router = APIRouter(prefix=PREFIX, tags=["insights"])

Text = Annotated[str, Query(max_length=1000)]


class FilterQuery(RunFilters):
    model_config = ConfigDict(extra="forbid")


class ActivityQuery(FilterQuery):
    buckets: int = Field(48, ge=1, le=500)


class FailureQuery(ActivityQuery):
    limit: int = Field(100, ge=1, le=MAX_LIMIT)
    state: list[State] = Field([], description="Only groups in these states. Repeat it for several.")


@router.get("/activity")
def get_activity(
    query: Annotated[ActivityQuery, Query()], collector: CollectorDep, who: Viewer
) -> activity.Activity:
    """Volume, errors and latency over time."""
    return activity.activity(collector, query, query.buckets)


@router.get("/failures")
def list_failures(
    query: Annotated[FailureQuery, Query()], collector: CollectorDep, who: Viewer
) -> failures.Failures:
    """Grouped by graph, node and exception. Regressions come first, and then the most frequent."""
    return failures.list_failures(collector, query, query.limit, query.buckets, query.state)


@router.get("/nodes")
def get_node_stats(
    query: Annotated[FilterQuery, Query()], collector: CollectorDep, who: Viewer
) -> nodes.GraphStats:
    """Each node's calls, errors, latency, tokens and cost. Choose a graph with `name` or `graph_id`."""
    return nodes.node_stats(collector, query)


@router.get("/threads")
def list_threads(
    collector: CollectorDep, who: Viewer, q: Text = "", limit: Limit = 50, cursor: Cursor = None
) -> Page[threads.Thread]:
    """The most recently active first."""
    return threads.list_threads(collector, q, limit, cursor)


@router.get("/threads/{thread:path}")
def get_thread(
    thread: str, collector: CollectorDep, who: Viewer, limit: Limit = 50, cursor: Cursor = None
) -> threads.Conversation:
    """One conversation across its runs, pauses and resumes."""
    return threads.get_thread(collector, thread, limit, cursor)


@router.get("/runs/{run}/steps/{step}/state")
def get_state_change(run: str, step: str, collector: CollectorDep, who: Viewer) -> state.StateChange:
    """The graph's state before and after a step."""
    return state.state_change(collector, run, step)


@router.get("/runs/{run}/steps/{step}/chat")
def get_chat(run: str, step: str, collector: CollectorDep, who: Viewer) -> Page[chat.Message]:
    """A step's input and output as a conversation. Empty if they hold none."""
    recorded = runs.get_step(collector, run, step).state
    return Page[chat.Message](items=chat.conversation(recorded.input, recorded.output))


@router.get("/runs/{run}/follow")
def follow_value(run: str, path: Text, collector: CollectorDep, who: Viewer) -> follow.ValueHistory:
    """Every step that changed the value at a path of the state, such as `order.address`."""
    return follow.follow(collector, run, path)


@router.get("/runs/{run}/compare/{other}")
def compare_runs(run: str, other: str, collector: CollectorDep, who: Viewer) -> Comparison:
    """Two runs, aligned by node and visit."""
    return compare.compare_runs(collector, run, other)
