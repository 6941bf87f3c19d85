import asyncio
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event

from flightreel.schema.graphs import LiveBreakpointRequest
from flightreel.schema.replays import Decision, Question
from flightreel.schema.runner_api import PauseRequest
from flightreel_collector.debugger import breakpoints, pauses, replays
from flightreel_collector.debugger.forgetting import forget_runs
from flightreel_collector.debugger.upkeep import sweep
from flightreel_collector.errors import Conflict, Invalid, NotFound
from flightreel_collector.roles import LOCAL_USER, Permission, Principal
from flightreel_collector.runs import runs
from flightreel_collector.storage import debugger_tables
from tests.storage.spans import Trace, send

GO = Decision(action="continue")


def pause(collector, job=None, **options):
    question = Question(run_id=job.run_id if job else "ab" * 16, reason="held", name="refund", kind="tool")
    request = PauseRequest(question=question, replay_id=job and job.id, **options)
    return pauses.open_pause(collector, LOCAL_USER, secrets.token_hex(16), request)


def test_of_people_who_decide_at_once_one_wins_and_the_rest_are_told_who(control, second):
    waiting = pause(control, control.running())

    def decide(number):
        person = Principal(f"person{number}", frozenset(Permission))
        try:
            return pauses.decide((control, second)[number % 2], person, waiting.id, GO)
        except Conflict as refusal:
            return str(refusal)

    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(decide, range(6)))
    (won,) = [result for result in results if not isinstance(result, str)]
    assert won.decided_at
    assert pauses.answer_to(control, waiting.id).decision == won.decision
    assert sum(f"{won.decision.decided_by} already decided" in str(result) for result in results) == 5


def test_a_decision_cannot_be_signed_with_another_name(control):
    signed = Decision(action="continue", decided_by="the boss")
    assert pauses.decide(control, LOCAL_USER, pause(control).id, signed).decision.decided_by == "local"


def test_a_pause_dies_with_its_runner(control):
    waiting = pause(control, control.running())
    control.silence(debugger_tables.replays)
    sweep(control)
    assert pauses.waiting_count(control) == 0
    with pytest.raises(Conflict, match="no longer waits"):
        pauses.decide(control, LOCAL_USER, waiting.id, GO)


def test_a_cancelled_replays_held_call_cannot_be_approved(control):
    job = control.running()
    waiting = pause(control, job)
    replays.cancel_replay(control, LOCAL_USER, job.id)
    with pytest.raises(Conflict):
        pauses.decide(control, LOCAL_USER, waiting.id, GO)
    with pytest.raises(Conflict):
        pause(control, job)


def test_a_decision_after_the_time_out_is_refused_with_the_outcome(control):
    gate = breakpoints.add_breakpoint(control, LOCAL_USER, LiveBreakpointRequest(node="refund", gate=True))
    waiting = pause(control, breakpoint_id=gate.id, timeout=1e-6, on_timeout=gate.on_timeout)
    with pytest.raises(Conflict, match="outcome was: reject"):
        pauses.decide(control, LOCAL_USER, waiting.id, GO)


def test_a_live_run_cannot_be_stopped_and_goes_on_waiting(control):
    waiting = pause(control)
    with pytest.raises(Invalid):
        pauses.decide(control, LOCAL_USER, waiting.id, Decision(action="stop"))
    assert pauses.get_pause(control, waiting.id).waiting


def test_a_hit_limit_is_exact_across_collectors(control, second):
    point = breakpoints.add_breakpoint(control, LOCAL_USER, LiveBreakpointRequest(node="pay", hit_limit=3))
    with ThreadPoolExecutor(6) as pool:
        opened = list(pool.map(lambda each: pause(each, breakpoint_id=point.id), (control, second) * 6))
    assert len(list(filter(None, opened))) == 3
    assert breakpoints.armed(second).items == []


def test_a_breakpoint_that_could_never_match_is_refused_with_the_cause(control):
    control.connect()
    for fields, cause in (
        ({"node": "pay", "condition": "amount > 100"}, "numbers in backticks"),
        ({"node": "pay", "condition": "size(items)"}, r"size\(\)"),
        ({"node": "pya", "graph_id": "shop"}, "no node 'pya'. Its nodes are: pay"),
    ):
        with pytest.raises(Invalid, match=cause):
            breakpoints.add_breakpoint(control, LOCAL_USER, LiveBreakpointRequest(**fields))


def test_deleting_a_run_deletes_what_its_replay_and_pauses_hold(control):
    job = control.running()
    waiting = pause(control, job)
    with control.db.write() as connection:
        forget_runs(connection, [job.run_id])
    for find, own_id in ((replays.get_replay, job.id), (pauses.get_pause, waiting.id)):
        with pytest.raises(NotFound):
            find(control, own_id)


def test_many_waiters_share_one_poll_and_see_another_collectors_write(control, second):
    waiting = pause(control)
    pollers, woken = set(), []
    event.listen(control.db.engine, "before_cursor_execute", lambda *_: pollers.add(threading.get_ident()))

    async def scenario():
        watches = [control.changes.watch(pauses.topic(waiting.id), quiet=60) for _ in range(200)]
        await asyncio.gather(*map(anext, watches))
        threads = threading.active_count()
        await asyncio.to_thread(pauses.decide, second, LOCAL_USER, waiting.id, GO)
        woken.extend(await asyncio.gather(*map(anext, watches)))
        assert threading.active_count() <= threads + 1
        await asyncio.gather(*(watch.aclose() for watch in watches))

    asyncio.run(scenario())
    assert woken == [True] * 200
    assert len(pollers) == 1


def test_a_run_reads_paused_only_while_its_pause_is_in_the_inbox(control):
    def status_with_pause(timeout):
        trace = Trace()
        send(control, trace.step("shop", record="start", step_id="ab" * 8))
        question = Question(run_id=trace.id, reason="breakpoint", name="refund", kind="tool")
        pauses.open_pause(
            control, LOCAL_USER, secrets.token_hex(16), PauseRequest(question=question, timeout=timeout)
        )
        return runs.get_run(control, trace.id).status

    assert [status_with_pause(60), status_with_pause(1e-6)] == ["paused", "running"]
    assert pauses.waiting_count(control) == 1
