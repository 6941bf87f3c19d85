import asyncio
import threading

import pytest
from langchain_core.tools import tool

from flightreel import values
from flightreel.debugging.state import this_process
from flightreel.schema.replays import Decision
from tests.calls.harness import Person, record
from tests.calls.toolbox import chat, done, look_up, refund, refunding, texts


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("decision", "ran", "told"),
    [
        ("continue", [80], "refunded 80"),
        (("continue", {"amount": 70}), [70], "refunded 70"),
        (("answer", {"paid": True}), [], '{"paid": true}'),
        (lambda asked: ("answer", asked.recorded_output), [], "refunded 100"),
        (("reject", "Too much."), [], "The call to refund was rejected and did not run. Reason: Too much."),
    ],
)
def test_a_changed_call_waits_for_a_decision(agent, model, decision, ran, told, is_async):
    run, person = chat(agent(refund, amount=100), is_async=is_async), Person(decision)
    done.clear()

    replay = run.replay(
        "m", output={"tool_calls": [{"name": "refund", "args": {"amount": 80}}]}, person=person
    )

    [asked] = person.questions
    assert (asked.reason, asked.value, asked.recorded_input) == ("held", {"amount": 80}, {"amount": 100})
    assert "amount was 100, now 80" in asked.detail
    _, wanted, answered, last = replay.state["messages"]
    assert done == ran and last.content == f"said: {told}"
    assert answered.tool_call_id == wanted.tool_calls[0]["id"]
    assert replay.step("refund").held and replay.step("refund").origin == ("executed" if ran else "stubbed")


def test_an_edit_that_does_not_fit_asks_again():
    person = Person(("continue", {"amount": "lots"}), ("continue", {"amount": 3}))

    replay = record(refunding, 1).replay(input={"given": 2}, person=person)

    assert "amount: Input should be a valid integer" in person.questions[1].detail
    assert [asked.unfit and asked.unfit.path for asked in person.questions[:2]] == [None, "amount"]
    assert replay.got == "refunded 3" and done == [1, 3]


def test_no_except_clause_gets_past_a_hold():
    def stubborn(amount):
        for _ in range(3):
            try:
                return refunding(amount)
            except BaseException:
                continue
        return None

    replay = record(stubborn, 1).replay(input={"given": 2})

    assert replay.outcome.status == "paused" and "--allow refund" in replay.outcome.advice and done == [1]
    assert replay.step("refund").status == "paused" and replay.step("refund").held


def test_an_async_hold_leaves_the_event_loop_running():
    ticked = threading.Event()

    @tool
    async def pay(amount: int) -> int:
        """Pays."""
        return amount

    async def work(amount):
        ticked.clear()
        asyncio.get_running_loop().call_soon(ticked.set)
        return await pay.ainvoke({"amount": amount})

    person = Person(lambda _: "continue" if ticked.wait(30) else "stop")

    assert record(work, 1).replay(input={"given": 2}, person=person).got == 2


def test_a_call_whose_node_gave_up_waiting_never_runs():
    gave_up, approved = threading.Event(), threading.Event()

    @tool
    async def pay(amount: int) -> None:
        """Pays."""
        done.append(amount)

    async def work(amount):
        try:
            await asyncio.wait_for(pay.ainvoke({"amount": amount}), None if amount == 1 else 0.05)
        except TimeoutError:
            gave_up.set()
            await asyncio.to_thread(approved.wait, 30)
            await asyncio.sleep(0.05)

    person = Person(lambda _: gave_up.wait(30) and (approved.set() or "continue"))

    assert record(work, 1).replay(input={"given": 2}, person=person).step("pay").status == "cancelled"
    assert done == [1]


def test_allow_and_stubs_decide_in_advance():
    run = record(refunding, 1)

    stubbed = run.replay(input={"given": 2}, stubs={"refund": "ok"})
    allowed = run.replay(input={"given": 3}, allow=["refund"])

    assert (stubbed.got, allowed.got, done) == ("ok", "refunded 3", [1, 3])
    assert [caveat.name for caveat in allowed.caveats("live_call")] == ["refund"]


def test_a_second_identical_write_is_held_not_served():
    replay = record(refunding, 1).replay(code=lambda amount: [refunding(amount), refunding(amount)])

    assert replay.outcome.status == "paused" and "used up" in replay.outcome.error and done == [1]


def test_the_chosen_tool_is_held_even_when_nothing_changed():
    run = record(refunding, 1)

    assert run.replay("refund", scope="node").outcome.status == "paused"
    assert (
        run.replay("refund", scope="node", input={"amount": 5}, allow=["refund"]).outcome.output
        == "refunded 5"
    )
    assert run.replay("refund", output="made up").got == "made up"
    assert "amount" in run.replay("refund", input={"amount": "lots"}, allow=["refund"]).outcome.error
    assert done == [1, 5]


def test_offline_nothing_goes_live(agent, model, read_only):
    read_only("look_up")
    run, talk = record(look_up.invoke, "a"), chat(agent(refund, amount=1))
    done.clear()

    assert run.replay(offline=True).got == "a #1"
    assert run.replay(offline=True, input={"given": "b"}, stubs={"look_up": "stub"}).got == "stub"
    missed = run.replay(offline=True, input={"given": "b"}, allow=["look_up"]).outcome
    assert missed.status == "failed" and "look_up is not answered by the recording" in missed.error
    assert talk.replay("model", offline=True, input={"messages": ["other"]}).outcome.status == "failed"
    assert not done and len(model.requests) == 2


def test_breakpoints_in_a_replay_edit_the_arguments_and_the_result():
    points = [{"node": "look_up", "when": "before"}, {"node": "work", "kind": "tool", "when": "after"}]
    person = Person(("continue", {"key": "b"}), ("continue", "changed"))

    replay = record(lambda key: look_up.invoke({"key": key}), "a").replay(
        breakpoints=points, allow=["look_up"], person=person
    )

    assert [asked.value for asked in person.questions] == [{"key": "a"}, "b #2"]
    assert replay.got == "changed" and replay.calls[0].state.input == {"key": "b"}


class Gate:
    """Stands where a debugged application's connection to the collector does. Asked twice, it rejects."""

    def __init__(self, **decision):
        self.decision = decision

    def stops_at(self, spot):
        return spot.name == "refund" and spot.when == "before"

    def wait_at(self, spot):
        return Decision(**({"action": "reject"} if spot.unfit else self.decision), decided_by="tester")


@pytest.mark.parametrize(
    ("decision", "ran", "told"),
    [
        ({"action": "reject"}, [], "was rejected"),
        ({"action": "continue", "value": {"amount": 5}}, [5], "refunded 5"),
        ({"action": "continue", "value": {"amount": "lots"}}, [], "was rejected"),
        ({"action": "continue", "value": {"amount": 5, "note": values.MASK}}, [], "was rejected"),
    ],
)
def test_a_gate_in_a_live_run_decides_and_is_recorded(agent, monkeypatch, decision, ran, told):
    monkeypatch.setattr(this_process, "debugger", Gate(**decision))

    run = chat(agent(refund, amount=100))

    assert done == ran and told in texts(run.state)[-1]
    assert run.step("refund").attributes["flightreel.edited_by"] == "tester"
