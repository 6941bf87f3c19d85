"""Agents and LangGraph graphs inside one another."""

from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import interrupt

import flightreel
from flightreel.schema.replays import Decision
from tests.conformance import shops
from tests.conformance.kits import continued, outline, recorded
from tests.conformance.shops import MODEL, conversation, lookup, refund
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call
from tests.support.replays import Person


class Ticket(TypedDict, total=False):
    prompt: str
    answer: str


class Payment(TypedDict):
    amount: int


class Paid(Payment, total=False):
    receipt: str


def payments(asks=0):
    def check(state: Paid):
        shops.world.lookups.append("check")
        return {}

    def pay(state: Paid, runtime: Runtime):
        answers = [interrupt(f"Pay {state['amount']}?") for _ in range(asks)]
        return {"receipt": f"{flightreel.tool(refund)(state['amount'])} {answers} {runtime.context}"}

    builder = StateGraph(Paid, input_schema=Payment).add_sequence([check, pay]).add_edge(START, "check")
    return builder.compile(name="payments", checkpointer=InMemorySaver())


@pytest.fixture
def paying(model):
    model.script = lambda request: "".join(conversation(request)[2]) or tool_call("payments", amount=100)


def test_an_agent_in_a_node_is_one_run_and_is_replayed_from_inside(kit, model, world):
    agent = kit.agent([lookup, refund])

    async def handle(state: Ticket):
        return {"answer": kit.output(await kit.arun(agent, state["prompt"]))}

    def sign(state: Ticket):
        return {"answer": state["answer"] + ". Bye"}

    graph = StateGraph(Ticket).add_sequence([handle, sign]).add_edge(START, "handle").compile(name="desk")
    recording = record(graph.ainvoke, {"prompt": "refund A1"})

    assert [step.name for step in recording.steps] == [
        "desk",
        "handle",
        "shop",
        "shop",
        MODEL,
        "lookup",
        MODEL,
        "refund",
        MODEL,
        "sign",
    ]
    assert sum(step.prompt_tokens for step in recording.steps) == 30
    assert replay(graph, recording, "handle").comparison.verdict == "reproduced"
    assert len(model.requests) == 3
    result = replay(graph, recording, "refund", input={"amount": 80}, allow=["refund"])
    assert result.output["answer"] == "Done: paid 80. Bye"
    assert (world.lookups, world.refunds, len(model.requests)) == (["A1"], [100, 80], 4)


def test_an_agent_that_ran_before_the_chosen_one_asks_no_model_though_its_prompt_changed(kit, model, world):
    def build(instructions):
        first, second = (
            kit.agent([lookup, refund], name="first", instructions=instructions),
            kit.agent([lookup, refund]),
        )

        @flightreel.node
        async def handle(prompt: str) -> list:
            return [kit.output(await kit.arun(agent, prompt)) for agent in (first, second)]

        @flightreel.graph
        async def desk(prompt: str) -> list:
            return await handle(prompt)

        return desk

    recording = record(build("Yesterday's."), "refund A1")
    model.requests.clear()
    result = replay(build("Refund half."), recording, f"{MODEL}#6", output="Bye")

    assert result.output == ["Done: paid 100", "Bye"]
    assert (model.requests, world.refunds) == ([], [100, 100])


def test_a_graph_is_a_tool_that_gets_the_context_and_is_replayed_from_inside(kit, paying, model, world):
    agent = kit.agent([flightreel.as_tool(payments())])
    recording, result = recorded(kit.run, agent, "pay", {"user": "ann"})

    assert "paid 100 [] {'user': 'ann'}" in kit.output(result)
    offered = model.requests[0]["tools"][0]
    assert offered.get("function", offered)["parameters"]["required"] == ["amount"]
    assert [step.name for step in recording.steps] == [
        "shop",
        "shop",
        MODEL,
        "payments",
        "payments",
        "check",
        "pay",
        "refund",
        MODEL,
    ]
    assert replay(agent, recording, "shop").comparison.verdict == "reproduced"
    world.lookups.clear()
    assert "paid 80" in replay(agent, recording, "pay", input={"amount": 80}, allow=["refund"]).output
    assert (world.lookups, world.refunds) == ([], [100, 80])


def test_a_plain_graph_is_a_tool(kit, paying):
    @flightreel.graph
    def payments(amount: int) -> str:
        return refund(amount)

    assert kit.output(kit.run(kit.agent([flightreel.as_tool(payments)]), "pay")) == "paid 100"


def test_bad_arguments_go_back_to_the_model(kit, model, world):
    model.script = lambda request: "".join(conversation(request)[2]) or tool_call("payments", amount="all")
    result = kit.run(kit.agent([flightreel.as_tool(payments())]), "pay")

    assert "Invalid arguments for payments: amount" in kit.output(result)
    assert world.lookups == []


def test_interrupts_reach_the_caller_and_resume_without_repeating_nodes(kit, paying, world):
    agent = kit.agent([flightreel.as_tool(payments(asks=2))])
    paused, result = recorded(kit.run, agent, "pay")

    assert kit.question(result) == "Pay 100?"
    assert outline(paused) == [
        "shop:paused",
        "shop:paused",
        f"{MODEL}:ok",
        "payments:paused",
        "payments:paused",
        "check:ok",
        "pay:paused",
    ]
    result = kit.resume(agent, kit.resume(agent, result), answer={"by": "bob"})
    assert "paid 100 [True, {'by': 'bob'}]" in kit.output(result)
    assert (world.lookups, world.refunds) == (["check"], [100])


@pytest.mark.since("openai-agents", "0.20")
def test_a_denied_interrupt_does_not_go_on(kit, paying, world):
    agent = kit.agent([flightreel.as_tool(payments(asks=1))])
    result = kit.resume(agent, kit.run(agent, "pay"), approve=False)

    assert "Not today." in kit.output(result)
    assert world.refunds == []


def test_in_a_replay_the_graphs_interrupt_is_a_pause(kit, paying, model, world):
    agent = kit.agent([flightreel.as_tool(payments(asks=1))])
    paused, result = recorded(kit.run, agent, "pay")
    resumed, _ = recorded(kit.resume, agent, result, answer="yes")
    original, person = continued(paused, resumed), Person(Decision(action="answer", value="fine"))

    assert "paid 100 ['yes']" in replay(agent, original, "shop", attended=False).output
    assert "paid 100 ['yes']" in replay(agent, resumed, "pay", attended=False).output
    assert len(model.requests) == 2
    assert "paid 100 ['fine']" in replay(agent, original, "check", person).output
    assert [(asked.reason, asked.value, asked.recorded_output) for asked in person.questions] == [
        ("interrupt", "Pay 100?", "yes")
    ]
    assert world.refunds == [100]
