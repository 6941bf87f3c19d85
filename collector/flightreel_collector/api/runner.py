"""The routes that runners and debugged applications call. They need no other."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Body, Path, Request

from flightreel.core import versions
from flightreel.schema import runner_api
from flightreel.schema.large_values import MOST_AT_ONCE
from flightreel.schema.replays import POLL_SECONDS, Job, Pause
from flightreel.schema.runs import Page, StepDetail
from flightreel_collector.api import PREFIX, CollectorDep
from flightreel_collector.api.guard import Runner
from flightreel_collector.api.polling import Wait, leased
from flightreel_collector.debugger import breakpoints, pauses, queue, replays, runners
from flightreel_collector.errors import Conflict
from flightreel_collector.graphs import graphs

router = APIRouter(prefix=f"{PREFIX}/runner", tags=["runners"])

OwnId = Annotated[str, Path(pattern=r"^[0-9a-f]{32}$", description="Chosen at random by the caller.")]


@router.put("/runners/{runner_id}", status_code=204)
def announce_runner(
    collector: CollectorDep, who: Runner, runner_id: OwnId, said: runner_api.Announcement
) -> None:
    if problem := versions.mismatch(runner=said.version, collector=versions.own()):
        raise Conflict(problem)
    runners.announce(collector, who, runner_id, said)


@router.delete("/runners/{runner_id}", status_code=204)
def disconnect_runner(collector: CollectorDep, who: Runner, runner_id: str) -> None:
    runners.disconnect(collector, who, runner_id)


@router.post("/runners/{runner_id}/poll")
async def poll_for_work(
    collector: CollectorDep,
    who: Runner,
    request: Request,
    runner_id: str,
    poll: runner_api.Poll,
    wait: Wait = 0,
) -> runner_api.Work:
    """It only tells of work. Claiming is a request of its own, so that a dead runner is handed none."""
    work = await leased(
        collector,
        request,
        lambda: runners.renew_runner(collector, who, runner_id),
        lambda: collector.changes.wait(
            lambda: queue.work_for(collector, runner_id, poll), (queue.WORK, runner_id), timeout=wait
        ),
    )
    return work or runner_api.Work()


@router.post("/runners/{runner_id}/claim")
def claim_replay(collector: CollectorDep, who: Runner, runner_id: str) -> Job | None:
    return queue.claim(collector, who, runner_id)


@router.post("/replays/{replay_id}/heartbeat")
async def keep_replay_alive(
    collector: CollectorDep, who: Runner, request: Request, replay_id: str, wait: Wait = 0
) -> runner_api.Heartbeat:
    reason = await leased(
        collector,
        request,
        lambda: queue.renew_replay(collector, who, replay_id),
        lambda: collector.changes.wait(
            lambda: queue.reason_to_stop(collector, replay_id), replays.topic(replay_id), timeout=wait
        ),
    )
    return runner_api.Heartbeat(stop=reason)


@router.get("/replays/{replay_id}/recording")
def read_recording(collector: CollectorDep, who: Runner, replay_id: str) -> runner_api.Original:
    return queue.original(collector, who, replay_id)


@router.post("/replays/{replay_id}/recording/{run_id}/steps")
def read_recorded_steps(
    collector: CollectorDep,
    who: Runner,
    replay_id: str,
    run_id: str,
    ids: Annotated[list[str], Body(embed=True, max_length=1000)],
) -> Page[StepDetail]:
    """With references in place of large values."""
    return Page(items=queue.recorded_steps(collector, who, replay_id, run_id, ids))


@router.post("/replays/{replay_id}/recording/{run_id}/values")
def read_recorded_values(
    collector: CollectorDep,
    who: Runner,
    replay_id: str,
    run_id: str,
    hashes: Annotated[list[str], Body(embed=True, max_length=MOST_AT_ONCE)],
) -> dict[str, str]:
    return queue.recorded_values(collector, who, replay_id, run_id, hashes)


@router.post("/replays/{replay_id}/finish")
def finish_replay(
    collector: CollectorDep, who: Runner, replay_id: str, report: runner_api.Report
) -> runner_api.Receipt:
    return queue.finish(collector, who, replay_id, report)


@router.put("/pauses/{pause_id}")
def open_pause(
    collector: CollectorDep, who: Runner, pause_id: OwnId, asked: runner_api.PauseRequest
) -> Pause | None:
    """Null if the breakpoint has been removed or used up."""
    return pauses.open_pause(collector, who, pause_id, asked)


@router.post("/pauses/{pause_id}/wait")
async def wait_for_decision(
    collector: CollectorDep, who: Runner, request: Request, pause_id: str, wait: Wait = 0
) -> runner_api.Answer:
    answer = await leased(
        collector,
        request,
        lambda: pauses.renew_pause(collector, who, pause_id),
        lambda: collector.changes.wait(
            lambda: pauses.answer_to(collector, pause_id), pauses.topic(pause_id), timeout=wait
        ),
    )
    return answer or runner_api.Answer()


@router.delete("/pauses/{pause_id}")
def withdraw_pause(collector: CollectorDep, who: Runner, pause_id: str) -> runner_api.Answer:
    return runner_api.Answer(closed=True, decision=pauses.withdraw(collector, who, pause_id).decision)


@router.post("/graphs", status_code=204)
def announce_graphs(collector: CollectorDep, who: Runner, said: runner_api.Announcement) -> None:
    """A live application's graphs, which no runner may have."""
    graphs.announce_alone(collector, said.graphs, said.code_version)


@router.get("/breakpoints")
async def read_breakpoints(
    collector: CollectorDep, who: Runner, known: str | None = None
) -> runner_api.Breakpoints:
    """With the version that the caller knows, it waits a while for another."""

    def news() -> runner_api.Breakpoints | None:
        current = breakpoints.armed(collector)
        return current if current.version != known else None

    changed = await collector.changes.wait(news, breakpoints.ARMED, timeout=POLL_SECONDS if known else 0)
    return changed or await to_thread.run_sync(breakpoints.armed, collector)
