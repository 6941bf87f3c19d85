"""The replay rules, which every integration follows alike."""

import json

import pytest

from flightreel.schema.replays import Breakpoint, Decision
from tests.conformance.shops import MODEL, conversation
from tests.plain.harness import record, replay
from tests.support.replays import Person

CONTINUE = Decision(action="continue")


@pytest.fixture
def shop(build):
    return build()


@pytest.fixture
def original(shop, model, world):
    recording = record(shop.ask, "refund A1")
    model.requests.clear()
    world.__init__(price=7)
    return recording


def calls(result):
    return [f"{step.name}:{step.origin}" for step in result.run.steps if step.kind in ("model", "tool")]


def leading_to_second_turn(shop):
    return [f"{MODEL}:recorded", "lookup:recorded"] if shop.from_top else []


def said(result):
    return json.dumps(result.output)


def test_an_unedited_replay_makes_no_request_and_no_call(shop, original, model, world):
    result = replay(shop.graph, original, original.root.id)

    assert result.comparison.verdict == "reproduced"
    assert "Done: paid 100" in said(result)
    assert (model.requests, world.lookups, world.refunds) == ([], [], [])


def test_a_streamed_recording_is_served_too(shop, model, world):
    original = record(shop.stream, "refund A1")
    result = replay(shop.graph, original, shop.node)

    assert "Done: paid 100" in said(result)
    assert (len(model.requests), world.refunds) == (3, [100])


def test_from_a_model_step_earlier_steps_do_not_run_and_equal_later_ones_are_served(
    shop, original, model, world
):
    result = replay(shop.graph, original, f"{MODEL}#2")

    assert calls(result) == [
        *leading_to_second_turn(shop),
        f"{MODEL}:executed",
        "refund:recorded",
        f"{MODEL}:recorded",
    ]
    assert [conversation(request)[2] for request in model.requests] == [["100"]]
    assert (world.lookups, world.refunds) == ([], [])
    assert result.comparison.verdict == "reproduced"


def test_a_model_step_alone(shop, original, model):
    result = replay(shop.graph, original, f"{MODEL}#2", scope="node")

    assert calls(result) == [*leading_to_second_turn(shop), f"{MODEL}:executed"]
    assert "refund" in said(result)


def test_todays_prompt_is_used_and_the_changed_refund_is_held(build, original, world):
    result = replay(build("Refund half.").graph, original, f"{MODEL}#2", attended=False)

    assert result.outcome.status == "paused"
    assert "--allow refund" in result.outcome.advice
    assert world.refunds == []


def test_an_edited_prompt_reaches_the_model(shop, original, model, world):
    asked = original.detail(original.find(f"{MODEL}#2")).state.input
    edited = json.loads(json.dumps(asked).replace("You refund orders.", "Refund half."))
    result = replay(shop.graph, original, f"{MODEL}#2", input=edited, stubs={"refund": "stubbed"})

    assert conversation(model.requests[0])[0] == shop.system("Refund half.")
    assert result.run.detail(result.run.find("refund")).state.input == {"amount": 50}
    assert "Done: stubbed" in said(result)
    assert world.refunds == []


def test_a_replaced_reply_asks_no_model(shop, original, model):
    result = replay(shop.graph, original, f"{MODEL}#2", output="No refund.")

    assert "No refund." in said(result)
    assert (calls(result), model.requests) == ([*leading_to_second_turn(shop), f"{MODEL}:stubbed"], [])


def test_the_chosen_tool_is_held_and_runs_once_with_its_edited_arguments(shop, original, world):
    person = Person(CONTINUE)
    result = replay(shop.graph, original, "refund", person, input={"amount": 80})

    assert [(asked.reason, asked.name, asked.value) for asked in person.questions] == [
        ("held", "refund", {"amount": 80})
    ]
    assert (world.lookups, world.refunds) == ([], [80])
    assert "Done: paid 80" in said(result)


def test_a_tool_alone_reads_todays_world(shop, original, model):
    result = replay(shop.graph, original, "lookup", scope="node", allow=["lookup"])

    assert '"7"' in said(result)
    assert model.requests == []


def test_a_replaced_result_leads_on(shop, original, world):
    person = Person(Decision(action="answer", value="would pay"))
    result = replay(shop.graph, original, "lookup", person, output="60")

    assert (person.questions[0].value, person.questions[0].recorded_input) == (
        {"amount": 60},
        {"amount": 100},
    )
    assert "Done: would pay" in said(result)
    assert (world.lookups, world.refunds) == ([], [])


def test_a_rejected_tool_never_runs_and_the_model_is_told(shop, original, world):
    result = replay(shop.graph, original, "refund", Person(Decision(action="reject")))

    assert "was rejected" in said(result)
    assert world.refunds == []


def test_arguments_that_do_not_fit_are_refused(shop, original, world):
    result = replay(shop.graph, original, "refund", input={"amount": "plenty"}, allow=["refund"])

    assert "amount" in result.refusal
    assert world.refunds == []


def test_a_recorded_failure_is_served(shop, model, world):
    world.down = True
    original = record(shop.ask, "refund A1")
    world.down = False
    result = replay(shop.graph, original, original.root.id)

    assert "The bank is down." in (said(result) if shop.survives_tool_errors else result.outcome.error)
    assert result.comparison.verdict == "reproduced"
    assert world.refunds == []


def test_breakpoints_stop_before_a_model_and_around_a_tool(shop, original, world):
    points = [
        Breakpoint(node="lookup", when="before"),
        Breakpoint(node="lookup", when="after"),
        Breakpoint(node=MODEL, when="before"),
    ]
    person = Person(
        CONTINUE, CONTINUE, Decision(action="continue", value="40"), CONTINUE, Decision(action="stop")
    )
    result = replay(shop.graph, original, shop.node, person, breakpoints=points, allow=["refund"])

    assert [(asked.name, asked.when) for asked in person.questions] == [
        (MODEL, "before"),
        ("lookup", "before"),
        ("lookup", "after"),
        (MODEL, "before"),
        (MODEL, "before"),
    ]
    assert world.refunds == [40]
    assert result.outcome.status == "cancelled"


def test_live_models_asks_again_and_still_serves_tools(shop, original, model, world):
    result = replay(shop.graph, original, shop.node, live_models=True)

    assert (len(model.requests), world.lookups, world.refunds) == (3, [], [])
    assert result.comparison.verdict == "reproduced"


def test_a_replay_can_be_replayed(shop, original, world):
    first = replay(shop.graph, original, "lookup", output="60", allow=["refund"])
    second = replay(shop.graph, first.run, "lookup", output="60")

    assert "Done: paid 60" in said(second)
    assert world.refunds == [60]
