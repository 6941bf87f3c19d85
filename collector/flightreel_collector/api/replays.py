"""Replays, and the pauses at which they and live runs wait."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Query

from flightreel.schema.replays import Decision, Job, Pause, Replay, ReplayRequest
from flightreel.schema.runs import Page
from flightreel_collector.api import PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.api.polling import Wait
from flightreel_collector.debugger import compare, pauses, replays

router = APIRouter(prefix=PREFIX, tags=["replays"])


@router.post("/replays")
def create_replay(collector: CollectorDep, who: Developer, request: ReplayRequest) -> Replay:
    """Queue a replay for a runner. With no runner for its graph, the answer is 409."""
    return replays.create_replay(collector, who, request)


@router.post("/replays/claimed")
def create_claimed_replay(collector: CollectorDep, who: Developer, request: ReplayRequest) -> Job:
    """Create a replay that the caller executes itself, through the runners' routes."""
    return replays.create_claimed(collector, who, request)


@router.get("/replays")
def list_replays(
    collector: CollectorDep,
    who: Viewer,
    run: Annotated[str | None, Query(description="Only the replays of this run.")] = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Replay]:
    return replays.list_replays(collector, run, limit, cursor)


@router.get("/replays/{replay_id}")
async def get_replay(collector: CollectorDep, who: Viewer, replay_id: str, wait: Wait = 0) -> Replay:
    """With `wait`, it answers as soon as the replay has ended or waits at a pause."""

    def settled() -> Replay | None:
        now = replays.get_replay(collector, replay_id)
        return now if now.ended or now.status == "paused" else None

    replay = await to_thread.run_sync(replays.get_replay, collector, replay_id)
    if wait and not (replay.ended or replay.status == "paused"):
        found = await collector.changes.wait(settled, replays.topic(replay.id), pauses.INBOX, timeout=wait)
        replay = found or await to_thread.run_sync(replays.get_replay, collector, replay_id)
    return await to_thread.run_sync(compare.with_verdict, collector, replay)


@router.post("/replays/{replay_id}/cancel")
def cancel_replay(collector: CollectorDep, who: Developer, replay_id: str) -> Replay:
    return replays.cancel_replay(collector, who, replay_id)


@router.get("/pauses")
def list_pauses(
    collector: CollectorDep,
    who: Viewer,
    run: str | None = None,
    past: Annotated[bool, Query(description="Also those that no longer wait.")] = False,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Pause]:
    return pauses.list_pauses(collector, run, limit, cursor, waiting_only=not past)


@router.get("/pauses/{pause_id}")
def get_pause(collector: CollectorDep, who: Viewer, pause_id: str) -> Pause:
    return pauses.get_pause(collector, pause_id)


@router.post("/pauses/{pause_id}")
def decide(collector: CollectorDep, who: Developer, pause_id: str, decision: Decision) -> Pause:
    """The first decision stands. A later one gets 409, naming who decided."""
    return pauses.decide(collector, who, pause_id, decision)
