"""A gate or a breakpoint that cannot match is refused, and what came of a pause is read from its step."""

import secrets

import pytest

from flightreel.schema.graphs import LiveBreakpointRequest
from flightreel.schema.replays import Decision, Outcome, Question
from flightreel.schema.runner_api import PauseRequest, Report
from flightreel_collector.debugger import breakpoints, pauses, queue
from flightreel_collector.errors import Invalid
from flightreel_collector.roles import LOCAL_USER
from tests.storage.spans import Trace, send

CALL = {"order": "B1", "amount": 500, "to": {"city": "Oslo"}, "items": [{"price": 5}], "coupon": None}
CANNOT_MATCH = {
    'order == "B1"': 'reads "B1" as the name of a field',
    'amount > "100"': 'reads "100" as the name of a field',
    "order == B1": "reads B1, which no recent input has",
    "input.amount > `100`": "reads input.amount",
    "to.town == 'Oslo'": "reads to.town",
    "city == 'Oslo'": "reads city",
    "amount == '500'": "different types",
    "amount > '100'": "different types",
    "order == 'B1' && Amount > `1`": "reads Amount",
}


def gate(node="refund", **options):
    return LiveBreakpointRequest(node=node, gate=True, **options)


def test_a_gate_is_checked_against_the_recent_calls(control):
    trace = Trace()
    root = trace.step("shop")
    node = trace.step("pay", root)
    calls = [trace.step("refund", node, n, kind="tool", input=CALL | {"amount": n}) for n in (5, 50)]
    send(control, root, node, *calls)

    mistakes = [(gate(condition=text), why) for text, why in CANNOT_MATCH.items()]
    mistakes += [(gate(name), "Did you mean 'refund'") for name in ("Refund", "refunds", " refund", "refnud")]
    for asked, why in [*mistakes, (gate(condition="items[?prize > `1`]"), "reads prize")]:
        with pytest.raises(Invalid, match=why):
            breakpoints.add_breakpoint(control, LOCAL_USER, asked)
    assert breakpoints.list_breakpoints(control) == []

    for name in ("refund", "pay"):
        tried = breakpoints.try_breakpoint(control, gate(name, condition="amount > `10` && coupon == `null`"))
        assert [(step.input["amount"], step.stops) for step in tried.steps] == [(50, True), (5, False)]
        assert (tried.mistake, tried.warning, tried.names) == (None, None, ["refund", "pay"])
    assert "'wire'" in breakpoints.add_breakpoint(control, LOCAL_USER, gate("wire")).warning
    assert (
        "Did you mean"
        in breakpoints.add_breakpoint(control, LOCAL_USER, gate("refunds", unseen=True)).warning
    )


@pytest.mark.parametrize("condition", CANNOT_MATCH)
def test_a_gate_that_was_set_unchecked_stops_what_it_cannot_judge(condition):
    assert gate(condition=condition).stops("refund", CALL)


@pytest.mark.parametrize(
    "condition",
    ["amount > `900`", "order == 'A1' && extra > `1`", "extra", "extra != `null`", "coupon == 'X'", "!order"],
)
def test_a_gate_lets_through_what_it_can_judge(condition):
    assert not gate(condition=condition).stops("refund", CALL)


def test_a_gate_on_a_node_lets_its_other_tools_through():
    assert not gate("pay", condition="amount > `100`").stops("look_up", {"order": "B1"})


def ask(control, job=None, step_id=None, **options):
    run_id = job.run_id if job else "ab" * 16
    question = Question(run_id=run_id, step_id=step_id, reason="held", name="refund", kind="tool")
    request = PauseRequest(question=question, replay_id=job and job.id, **options)
    return pauses.open_pause(control, LOCAL_USER, secrets.token_hex(16), request).id


def test_an_approved_call_has_run_only_if_its_step_says_so(control):
    job, trace = control.running(), Trace()
    trace.id = job.run_id
    root = trace.step("shop")
    ran = trace.step("refund", root, kind="tool", origin="executed")
    failed = trace.step("refund", root, kind="tool", origin="executed", error=OSError())
    asked = [ask(control, job, step_id) for step_id in (ran.span_id.hex(), failed.span_id.hex(), "0" * 16)]

    def outcomes():
        return [pauses.get_pause(control, each).outcome for each in asked]

    assert outcomes() == [None] * 3
    for each in asked:
        pauses.decide(control, LOCAL_USER, each, Decision(action="continue"))
    assert outcomes() == ["approved"] * 3
    send(control, root, ran, failed)
    queue.finish(control, LOCAL_USER, job.id, Report(outcome=Outcome(status="unfinished")))
    assert outcomes() == ["ran", "failed", "cut_off"]


def test_a_time_out_is_told_from_a_run_that_went_away(control):
    late, gone = (ask(control, timeout=seconds, on_timeout="reject") for seconds in (0.01, 600))
    for each in (late, gone):
        pauses.withdraw(control, LOCAL_USER, each)
    assert [pauses.get_pause(control, each).outcome for each in (late, gone)] == ["timed_out", "abandoned"]
