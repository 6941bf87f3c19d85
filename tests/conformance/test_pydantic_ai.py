"""Retries, system prompts, histories and the other parts that only Pydantic AI has."""

import asyncio

import pytest
from pydantic_ai import Agent, ApprovalRequired, CallDeferred, ModelRetry, RunContext, UsageLimits
from pydantic_ai.capabilities import ProcessHistory

import flightreel
from flightreel.core import spanformat
from flightreel.schema.replays import Breakpoint, Decision
from tests.conformance import shops
from tests.conformance.kits import PydanticAI, continued, outline, recorded
from tests.conformance.shops import MODEL, conversation, lookup, refund
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call
from tests.support.replays import Person

kit = PydanticAI()
CHAT = f"openai-chat:{MODEL}"


def test_an_agent_without_a_name_goes_by_its_modules_variable_and_keeps_its_own_inferred_one(monkeypatch):
    def ask(local):
        return local.run_sync("refund A1")

    monkeypatch.setattr(shops, "helpdesk", Agent(CHAT, tools=[lookup, refund]), raising=False)
    recording = record(ask, shops.helpdesk)

    assert (shops.helpdesk.name, recording.root.name, recording.root.status) == ("local", "helpdesk", "ok")


def test_the_responses_api_is_recorded_and_served(model):
    agent = Agent(f"openai-responses:{MODEL}", name="shop", tools=[lookup, refund])
    recording = record(agent.run, "refund A1")

    assert replay(agent, recording, f"{MODEL}#2").comparison.verdict == "reproduced"
    assert len(model.requests) == 4


def test_a_system_prompt_that_the_run_wrote_is_todays(model):
    def build(policy):
        return Agent(CHAT, name="shop", system_prompt=policy, tools=[lookup, refund])

    recording = record(build("Refund all.").run, "refund A1")

    assert replay(build("Refund all."), recording, f"{MODEL}#2").comparison.verdict == "reproduced"
    assert replay(build("Refund half."), recording, f"{MODEL}#2", allow=["refund"]).output == "Done: paid 50"


def test_a_second_turn_is_replayed_with_its_history(model):
    agent = kit.agent([lookup, refund])
    first, result = recorded(kit.run, agent, "refund A1")
    second = record(agent.run, "refund B2", message_history=result.all_messages())

    assert len({run.detail(run.root).attributes[spanformat.THREAD] for run in (first, second)}) == 1
    assert replay(agent, second, "shop").comparison.verdict == "reproduced"
    assert len(model.requests) == 6
    assert replay(agent, second, MODEL, scope="node").output["parts"][0]["tool_name"] == "lookup"
    assert model.requests[6]["messages"] == model.requests[3]["messages"]


def test_a_history_processor_is_not_applied_twice(model):
    def shout(messages):
        first = messages[0].parts[0]
        return [type(messages[0])([type(first)(f"!{first.content}")]), *messages[1:]]

    agent = Agent(CHAT, name="shop", tools=[lookup, refund], capabilities=[ProcessHistory(shout)])
    recording = record(agent.run, "refund A1")
    replay(agent, recording, f"{MODEL}#2", scope="node")

    assert model.requests[3]["messages"] == model.requests[1]["messages"]


def test_a_retry_is_a_failed_step_and_is_served(model):
    asked = []

    def flaky(order: str) -> str:
        asked.append(order)
        raise ModelRetry("Try another.")

    model.script = lambda request: "".join(conversation(request)[2]) or tool_call("flaky", order="A1")
    agent = kit.agent([flaky])
    recording = record(agent.run, "go")

    assert outline(recording)[3] == "flaky:failed"
    assert replay(agent, recording, "shop").comparison.verdict == "reproduced"
    assert (asked, len(model.requests)) == (["A1"], 2)


def test_a_usage_limit_is_reached_again():
    agent = kit.agent([lookup, refund])
    recording = record(agent.run, "refund A1", usage_limits=UsageLimits(request_limit=2))

    for step in ("shop", "lookup", f"{MODEL}#2"):
        assert replay(agent, recording, step, allow=["lookup"]).comparison.verdict == "reproduced"
    assert recording.root.status == "failed"


def test_a_tool_that_asks_for_approval_itself_is_a_pause(world):
    def refund(ctx: RunContext, amount: int) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return shops.refund(amount)

    agent = kit.agent([lookup, refund])
    paused, result = recorded(kit.run, agent, "refund A1")
    resumed, _ = recorded(kit.resume, agent, result)

    assert outline(paused)[-2:] == [f"{MODEL}:ok", "refund:paused"]
    assert (
        replay(agent, continued(paused, resumed), "shop", attended=False).comparison.verdict == "reproduced"
    )
    assert world.refunds == [100]


def test_a_result_from_outside_is_asked_of_a_person():
    def refund(amount: int) -> str:
        raise CallDeferred

    agent = kit.agent([lookup, refund])
    recording = record(agent.run, "refund A1")

    assert (
        replay(agent, recording, "shop", Person(Decision(action="answer", value="wired"))).output
        == "Done: wired"
    )


def test_a_stream_is_served_and_can_be_edited_before_the_application_reads_it(model):
    agent = kit.agent([lookup, refund])

    @flightreel.graph
    async def chat(prompt: str) -> list:
        async with agent.run_stream(prompt) as response:
            return [await response.get_output(), len(response.new_messages())]

    recording = record(chat, "refund A1")
    assert replay(chat, recording, recording.root.id).output == ["Done: paid 100", 6]
    assert len(model.requests) == 3
    person, stop = (
        Person(Decision(action="continue", value="Edited.")),
        [Breakpoint(node=MODEL, when="after")],
    )
    assert replay(chat, recording, f"{MODEL}#3", person, breakpoints=stop).output == ["Edited.", 6]


@pytest.mark.since("pydantic-ai-slim", "2.71")
def test_a_conversation_store_is_never_written(model):
    from pydantic_ai.conversation_store import InMemoryConversationStore

    agent, store = kit.agent([lookup, refund]), InMemoryConversationStore()

    @flightreel.graph
    async def chat(prompt: str) -> str:
        so_far = await store.load("ann")
        result = await agent.run(prompt, **{"conversation": so_far} if so_far else {"conversation_id": "ann"})
        await store.save(result)
        return result.output

    asyncio.run(chat("refund A1"))
    recording = record(chat, "refund B2")
    stored = asyncio.run(store.load("ann"))
    assert len(stored.messages) == 12

    assert replay(chat, recording, recording.root.id).comparison.verdict == "reproduced"
    assert replay(chat, recording, "refund", output="nothing").output == "Done: nothing"
    assert asyncio.run(store.load("ann")) == stored


async def first_output(agent):
    async with agent.run_stream("refund A1") as response:
        return await response.get_output()


async def events(agent):
    async with agent.run_stream_events("refund A1") as stream:
        return [event async for event in stream]


@pytest.mark.parametrize("way", [first_output, events])
def test_a_streamed_run_is_replayed_streamed(way, model, world):
    agent = kit.agent([lookup, refund])
    recording = record(way, agent)

    for step in ("shop", f"{MODEL}#2", "lookup"):
        replayed = replay(agent, recording, step, allow=["lookup"], live_models=True)
        assert replayed.comparison.verdict == "reproduced", replayed.outcome
    assert all(request["stream"] for request in model.requests) and world.refunds == [100]


def test_run_stream_ends_at_its_first_text_in_a_replay_too(model):
    model.script = lambda _: {"content": "One moment."} | tool_call("lookup", order="A1")
    agent = kit.agent([lookup])
    recording = record(first_output, agent)

    assert replay(agent, recording, "shop").output == "One moment."
    assert len(model.requests) == 1


def test_a_stream_that_asks_for_approval_is_resumed_in_a_replay(world):
    agent = kit.agent([lookup, refund], guarded=[refund])
    recording = record(first_output, agent)

    person = Person(Decision(action="answer", value="wired"))
    assert replay(agent, recording, "shop", person).output == "Done: wired"
    assert world.refunds == []
