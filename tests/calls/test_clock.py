import asyncio
import time
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.tools import tool

from flightreel.comparison.differences import Differences
from tests.calls.harness import record

MONTH = timedelta(days=40)


def aged(run):
    """As if it had been recorded a month ago."""
    shift = int(MONTH.total_seconds()) * 10**9
    for step in run.steps:
        step.start_ns, step.end_ns = step.start_ns - shift, step.end_ns - shift
    return run


@tool
def book(at: str) -> float:
    """Books a delivery."""
    return time.time()


def test_node_code_sees_the_recorded_time_and_everything_else_the_real_one():
    async def work(at):
        await asyncio.sleep(0.01)
        return datetime.now(UTC), await asyncio.to_thread(lambda: time.time()), await book.ainvoke(at)

    run, started = aged(record(work, "a")), time.time()

    replay = run.replay(input={"given": "b"}, allow=["book"])

    in_node, in_thread, in_live_call = replay.got
    assert abs(in_node - (run.got[0] - MONTH)) < timedelta(minutes=5)
    assert in_node.timestamp() <= in_thread < in_node.timestamp() + 300
    assert in_live_call >= started and all(step.start_ns / 1e9 > started - 300 for step in replay.steps)
    assert time.time() >= started


def test_the_clock_moves_on_as_a_served_call_did():
    def work(_):
        before = time.time()
        book.invoke("a")
        return time.time() - before

    run = record(work)
    run.step("book").end_ns += 3600 * 10**9

    assert run.replay().got == pytest.approx(3600, abs=300)


@pytest.mark.parametrize(
    "now",
    [
        lambda: datetime.now(UTC).isoformat(),
        lambda: f"{datetime.now():%Y-%m-%d %H:%M:%S}",
        lambda: time.time(),
        lambda: f"order-{time.time_ns()}",
    ],
)
def test_a_request_with_the_current_time_still_matches(now):
    assert record(lambda _: book.invoke(f"It is {now()}.")).replay().origins == ["recorded"]


def test_an_edited_time_does_not_match_even_within_the_run():
    run = record(lambda _: book.invoke(datetime.now(UTC).isoformat()))
    during = datetime.fromtimestamp(run.step("work").start_ns / 1e9, UTC)

    for edited in (during, during + timedelta(hours=2)):
        assert run.replay(code=book.invoke, input={"given": edited.isoformat()}).outcome.status == "paused"


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "<-0330>3:30"])
def test_node_code_is_in_the_recorded_time_zone(zone, monkeypatch):
    def work(_):
        book.invoke(f"{datetime.now():%Y-%m-%d %H:%M:%S}")
        return datetime.now().astimezone().utcoffset()

    own = time.localtime().tm_gmtoff
    with monkeypatch.context() as patch:
        patch.setenv("TZ", zone)
        time.tzset()
        run = record(work)
    time.tzset()

    replay = run.replay()

    assert (replay.got, replay.origins) == (run.got, ["recorded"])
    assert time.localtime().tm_gmtoff == own != run.got.total_seconds()
    # A comparison, wherever it is made, knows a local reading of the clock for what it is.
    run.steps[0].end_ns += 60 * 10**9
    read = datetime.fromisoformat(run.step("book").state.input)
    differences = Differences(run.recording(), run.recording())
    assert not differences.between(str(read), str(read + timedelta(seconds=5)))
    assert differences.between(str(read), str(read + timedelta(hours=1)))
