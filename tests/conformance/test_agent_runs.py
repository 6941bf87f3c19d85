"""What the OpenAI Agents SDK and Pydantic AI have that graphs do not: context, approvals, turns."""

import dataclasses
import json
import threading

import pytest
from pydantic import BaseModel

from flightreel.core import settings, spanformat
from flightreel.debugging.state import this_process
from flightreel.schema.replays import Decision
from flightreel.schema.runs import Shape
from flightreel_web.views.journey import Journey
from tests.conformance.kits import continued, outline, recorded
from tests.conformance.shops import MODEL, conversation, lookup, refund, script
from tests.plain.harness import replay
from tests.support.model_server import tool_call
from tests.support.replays import Person

CONTINUE = Decision(action="continue")


class Receipt(BaseModel):
    amount: int


class Bank:
    def __init__(self):
        self.paid, self.lock = [], threading.Lock()


@dataclasses.dataclass
class Customer:
    name: str
    bank: Bank
    orders: list = dataclasses.field(default_factory=list)


def test_the_picture_shows_the_agent_and_its_tools(kit):
    recording, _ = recorded(kit.run, kit.agent([lookup, refund]), "refund A1")
    shape = recording.detail(recording.root).attributes[spanformat.GRAPH]

    assert [(node["name"], node.get("kind")) for node in shape["nodes"]] == [
        ("shop", None),
        ("lookup", "tool"),
        ("refund", "tool"),
    ]
    assert {("__start__", "shop"), ("shop", "refund"), ("shop", "__end__")} <= {
        (edge["source"], edge["target"]) for edge in shape["edges"]
    }


def test_the_dashboard_marks_the_tools_that_ran(kit, model):
    model.script = lambda request: "".join(conversation(request)[2]) or tool_call("lookup", order="A1")
    recording, _ = recorded(kit.run, kit.agent([lookup, refund]), "look")
    shape = Shape.model_validate(recording.detail(recording.root).attributes[spanformat.GRAPH])

    assert list(Journey(recording, shape).visits) == [("shop",), ("lookup",)]


def test_structured_output_is_recorded_and_can_be_given_as_a_reply(kit, model):
    def structured(request):
        return tool_call("final_result", amount=100) if request.get("tools") else '{"amount": 100}'

    model.script = structured
    agent = kit.agent([], output_type=Receipt)
    recording, _ = recorded(kit.run, agent, "refund A1")
    receipt = {"$type": f"{__name__}:Receipt", "amount": 100}

    assert recording.detail(recording.root).state.output == receipt
    assert replay(agent, recording, "shop").output == receipt
    assert replay(agent, recording, MODEL, output={"amount": 80}).output == receipt | {"amount": 80}
    assert len(model.requests) == 1


@pytest.fixture
def banking(kit):
    def lookup(ctx, order: str) -> str:
        kit.context(ctx).orders.append(order)
        return "100"

    def refund(ctx, amount: int) -> str:
        customer = kit.context(ctx)
        customer.bank.paid.append(amount)
        return f"{customer.name} got {amount} for {customer.orders}"

    agent = kit.agent([lookup, refund])
    return agent, recorded(kit.run, agent, "refund A1", Customer("Ann", Bank()))[0]


@pytest.fixture
def bank(monkeypatch):
    bank = Bank()
    supplying = dataclasses.replace(settings.current(), replay_context=lambda config, context: {"bank": bank})
    monkeypatch.setattr(settings, "current", lambda: supplying)
    return bank


def test_the_context_is_restored_as_it_was_at_the_chosen_turn(banking, bank):
    result = replay(*banking, "refund", input={"amount": 80}, allow=["refund"])

    assert result.output == "Done: Ann got 80 for ['A1']"
    assert bank.paid == [80]


def test_a_served_tool_repeats_its_change_to_the_context(banking, bank):
    assert replay(*banking, "shop").comparison.verdict == "reproduced"

    result = replay(*banking, "shop", stubs={"refund": "x"}, breakpoints=[])
    assert result.run.detail(result.run.find("refund")).entry["injected"]["context"]["orders"] == ["A1"]
    assert bank.paid == []


def test_a_tool_is_not_served_once_the_context_that_it_sees_is_edited(banking, bank):
    agent, recording = banking
    given = recording.detail(recording.root).state.input
    edited = {"context": given["context"] | {"name": "Bob"}}
    result = replay(agent, recording, "shop", input=edited, allow=["*"])

    assert result.output == "Done: Bob got 100 for ['A1']"


def test_a_client_that_nobody_supplies_is_named(banking):
    result = replay(*banking, "shop")

    assert [caveat.detail for caveat in result.outcome.caveats] == [
        "The recorded context lacks bank (opaque)."
    ]
    assert result.comparison.verdict == "reproduced"


def test_the_second_of_two_equal_calls_can_be_chosen(kit, model, world):
    model.script = lambda request: (
        tool_call("lookup", order="A1") if len(results := conversation(request)[2]) < 2 else " ".join(results)
    )
    agent = kit.agent([lookup])
    recording, _ = recorded(kit.run, agent, "poll")

    assert replay(agent, recording, "lookup#2", output="9").output == "100 9"
    assert replay(agent, recording, "lookup#1", output="9").output == "9 100"
    assert world.lookups == ["A1", "A1"]


def test_a_tool_beside_the_chosen_one_is_served(kit, model, world):
    both = {
        "tool_calls": [
            *tool_call("lookup", order="A1")["tool_calls"],
            *tool_call("refund", amount=5)["tool_calls"],
        ]
    }
    model.script = lambda request: " ".join(conversation(request)[2]) or both
    agent = kit.agent([lookup, refund])
    recording, _ = recorded(kit.run, agent, "both")

    assert replay(agent, recording, "lookup", output="9").output == "9 paid 5"
    alone = replay(agent, recording, "lookup", scope="node", allow=["lookup"])
    assert [step.name for step in alone.run.steps if step.kind == "tool"] == ["lookup"]
    assert world.refunds == [5]


def test_an_edited_message_holds_for_the_turns_that_follow(kit, model):
    agent = kit.agent([lookup, refund])
    recording, _ = recorded(kit.run, agent, "refund A1")
    asked = recording.detail(recording.find(MODEL)).state.input
    edited = json.loads(json.dumps(asked).replace("A1", "B2")) | {"instructions": "Refund half."}
    model.requests.clear()

    assert replay(agent, recording, MODEL, input=edited, allow=["*"]).output == "Done: paid 50"
    assert [conversation(request)[:2] for request in model.requests] == [("Refund half.", "refund B2")] * 3


def test_a_run_starts_from_an_edited_or_a_mock_prompt(kit, world):
    agent = kit.agent([lookup, refund])
    recording, _ = recorded(kit.run, agent, "refund A1")

    assert (
        replay(agent, recording, "shop", input={"prompt": "refund B2"}, allow=["lookup"]).output
        == "Done: paid 100"
    )
    assert replay(agent, None, "shop", input={"prompt": "refund C3"}, allow=["*"]).output == "Done: paid 100"
    assert (world.lookups, world.refunds) == (["A1", "B2", "C3"], [100, 100])
    assert "context and prompt" in replay(agent, recording, "shop", input={"question": "?"}).refusal
    assert "refund is a tool" in replay(agent, None, "refund", input={"prompt": "?"}).refusal


def test_a_gate_in_a_live_run_rejects_the_tool_and_tells_the_model(kit, world, monkeypatch):
    class Gate:
        def stops_at(self, spot):
            return (spot.name, spot.when) == ("refund", "before")

        def wait_at(self, spot):
            assert threading.current_thread() is not threading.main_thread()
            return Decision(action="reject", decided_by="ann")

    monkeypatch.setattr(this_process, "debugger", Gate())
    recording, result = recorded(kit.run, kit.agent([lookup, refund]), "refund A1")

    assert "was rejected and did not run" in kit.output(result)
    assert (world.refunds, recording.root.status, recording.find("refund").edited) == ([], "ok", True)


@pytest.fixture
def approval(kit, model, world):
    """An agent, its paused run, and the run that went on after approval."""
    agent = kit.agent([lookup, refund], guarded=[refund])
    paused, result = recorded(kit.run, agent, "refund A1")
    resumed, _ = recorded(kit.resume, agent, result)
    assert world.refunds == [100]
    world.refunds.clear()
    model.requests.clear()
    return agent, continued(paused, resumed), resumed


def test_a_request_for_approval_is_a_pause_that_the_next_run_resumes(approval):
    _, paused, resumed = approval
    first, second = (run.detail(run.root).attributes for run in (paused, resumed))

    assert outline(paused) == [
        "shop:paused",
        "shop:paused",
        f"{MODEL}:ok",
        "lookup:ok",
        f"{MODEL}:ok",
        "refund:paused",
    ]
    assert outline(resumed) == ["shop:ok", "shop:ok", "refund:ok", f"{MODEL}:ok"]
    assert first[spanformat.THREAD] == second[spanformat.THREAD]
    assert second[spanformat.RESUMES] is True


def test_an_unattended_replay_reuses_the_recorded_approval(approval, model, world):
    agent, paused, _ = approval
    result = replay(agent, paused, "shop", attended=False)

    assert result.output == "Done: paid 100"
    assert result.comparison.verdict == "reproduced"
    assert [caveat.kind for caveat in result.outcome.caveats] == ["answer_reused"]
    assert (model.requests, world.refunds) == ([], [])


def test_a_changed_call_gets_no_recorded_approval(approval, world):
    agent, paused, _ = approval
    result = replay(agent, paused, "lookup", output="60", attended=False, allow=["refund"])

    assert (result.outcome.status, world.refunds) == ("paused", [])


@pytest.mark.parametrize(
    ("decision", "said", "paid"),
    [
        (Decision(action="continue", value={"amount": 80}), "Done: paid 80", [80]),
        (Decision(action="reject", value="Not today."), "Not today.", []),
        (Decision(action="answer", value="would pay"), "Done: would pay", []),
    ],
)
def test_in_a_replay_a_person_answers_the_approval(approval, world, decision, said, paid):
    agent, paused, _ = approval
    person = Person(decision)
    result = replay(agent, paused, "refund", person, allow=["refund"])

    assert [(asked.reason, asked.name, asked.value) for asked in person.questions] == [
        ("interrupt", "refund", {"amount": 100})
    ]
    assert said in result.output
    assert world.refunds == paid


def test_an_approved_call_that_is_chosen_is_still_held(approval, world):
    agent, paused, resumed = approval

    for recording in (paused, resumed):
        result = replay(agent, recording, "refund", attended=False)
        assert "refund was held" in result.outcome.error
    assert world.refunds == []


def test_a_resumed_run_is_replayed_by_itself(approval, model, world):
    agent, _, resumed = approval

    assert replay(agent, resumed, "shop").comparison.verdict == "reproduced"
    assert (model.requests, world.refunds) == ([], [])
    assert replay(agent, resumed, "refund", input={"amount": 80}, allow=["refund"]).output == "Done: paid 80"
    assert conversation(model.requests[0])[2] == ["100", "paid 80"]


def test_a_recorded_denial_is_repeated(kit, model, world):
    agent = kit.agent([lookup, refund], guarded=[refund])
    paused, result = recorded(kit.run, agent, "refund A1")
    resumed, _ = recorded(kit.resume, agent, result, approve=False)
    model.script = lambda _: 400

    assert "Not today." in replay(agent, continued(paused, resumed), "shop", attended=False).output
    assert "Not today." in replay(agent, resumed, "shop", attended=False).output
    assert world.refunds == []


def test_an_agent_inside_a_tool_is_part_of_the_run_and_replayed_from_inside(kit, model, world):
    clerk = kit.agent([lookup, refund], name="clerk")

    async def delegate(task: str) -> str:
        return kit.output(await kit.arun(clerk, task))

    def both(request):
        system, asked, results = conversation(request)
        if system != "Delegate.":
            return script(request)
        return f"Clerk: {results[0]}" if results else tool_call("delegate", task=asked)

    model.script = both
    boss = kit.agent([delegate], name="boss", instructions="Delegate.")
    recording, _ = recorded(kit.run, boss, "refund A1")

    assert [step.name for step in recording.path(recording.find("refund"))] == [
        "boss",
        "boss",
        "delegate",
        "clerk",
        "clerk",
        "refund",
    ]
    assert (
        replay(boss, recording, "refund", input={"amount": 8}, allow=["refund"]).output
        == "Clerk: Done: paid 8"
    )
    assert (world.lookups, world.refunds) == (["A1"], [100, 8])


@pytest.mark.parametrize("length", [10, 20_000, 300_000])
def test_a_result_of_any_size_is_masked_and_whole_in_the_next_prompts(kit, model, length):
    secret, text = "sk-proj-" + "a1B2" * 12, "word " * (length // 5)

    def lookup(order: str) -> str:
        return f"{text}{secret}"

    model.script = lambda request: (
        "Done." if len(conversation(request)[2]) == 2 else tool_call("lookup", order="A1")
    )
    agent = kit.agent([lookup])
    recording, _ = recorded(kit.run, agent, "go")
    last = json.dumps(recording.detail(recording.find(f"{MODEL}#3")).state.input)

    assert (last.count(text), secret in last) == (2, False)
    assert replay(agent, recording, "shop").comparison.verdict == "reproduced"
