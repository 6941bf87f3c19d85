"""Agents: their memory, their state, their hand-offs and their retrievers."""

import asyncio
import json
import os
import sqlite3

import pytest
from llama_index.core import Document, VectorStoreIndex
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent, ReActAgent
from llama_index.core.memory import Memory
from llama_index.core.tools import QueryEngineTool
from llama_index.embeddings.openai import OpenAIEmbedding
from workflows import Context
from workflows.events import HumanResponseEvent, InputRequiredEvent

import flightreel
from flightreel.core import spanformat
from flightreel.schema.replays import Breakpoint
from tests.conformance.frameworks.llamaindex.shop import llm, run
from tests.conformance.frameworks.llamaindex.test_workflows import continued, saying_yes, until_it_asks
from tests.conformance.shops import MODEL, POLICY, conversation, lookup, refund
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call
from tests.support.replays import Person


def shop(*tools, **options):
    options = {"name": "shop", "system_prompt": POLICY, **options}
    return FunctionAgent(llm=llm(), tools=list(tools or (lookup, refund)), **options)


def calling(*replies):
    """A model that makes these calls in turn, and then repeats the last result."""

    def script(request):
        results = conversation(request)[2]
        return replies[len(results)] if len(results) < len(replies) else f"Done: {results[-1]}"

    return script


def test_the_memory_of_earlier_turns_is_restored_and_the_real_one_is_left_alone(model, tmp_path):
    agent, file = shop(), tmp_path / "memory.db"

    def memory():
        return Memory.from_defaults(session_id="ann", async_database_uri=f"sqlite+aiosqlite:///{file}")

    def rows():
        with sqlite3.connect(file) as database:
            return database.execute("select count(*) from llama_index_memory").fetchone()

    @flightreel.graph
    async def desk(text: str):
        kept = memory()
        await agent.run(user_msg=text, memory=kept)
        return len(await kept.aget_all())

    run(agent, user_msg="refund A1", memory=memory())
    for graph, original in [
        (agent, record(run, agent, user_msg="refund B2", memory=memory())),
        (desk, record(desk, "refund C3")),
    ]:
        before = rows()
        model.requests.clear()
        result = replay(graph, original, f"{MODEL}#2")

        assert "refund A1" in json.dumps(model.requests[0])
        assert (result.comparison.verdict, len(model.requests), rows()) == ("reproduced", 1, before)


async def add(ctx: Context, amount: int) -> str:
    """Add to the total."""
    async with ctx.store.edit_state() as store:
        store["state"]["total"] += amount
    return str(store["state"]["total"])


def test_a_served_tool_changes_the_state_as_it_did_and_other_state_holds_it(model):
    model.script = calling(tool_call("add", amount=2), tool_call("add", amount=3))
    agent = shop(add, initial_state={"total": 0})
    original = record(run, agent, user_msg="Add.")
    same = replay(agent, original, original.root.id)
    other = replay(agent, original, "tools#2", input={"store": {"state": {"total": 40}}}, allow=["add"])

    assert (same.output, same.comparison.verdict) == (
        {"message": "Done: 5", "store": {"state": {"total": 5}}},
        "reproduced",
    )
    assert other.output["message"] == "Done: 43"


def test_a_context_carries_a_conversation_into_a_replay(model):
    agent = shop()

    async def second_turn():
        context = Context(agent)
        with flightreel.calls.unrecorded():
            await agent.run(user_msg="refund A1", ctx=context)
        await agent.run(user_msg="refund B2", ctx=context)

    original = record(second_turn)
    model.requests.clear()

    assert replay(agent, original, original.root.id).comparison.verdict == "reproduced"
    assert model.requests == []


def test_a_hand_off_is_drawn_and_replayed(model, world):
    def script(request):
        system, _, results = conversation(request)
        if "route" in system:
            return tool_call("handoff", to_agent="shop", reason="a refund")
        return tool_call("refund", amount=100) if "paid" not in results[-1] else f"Done: {results[-1]}"

    model.script = script
    team = AgentWorkflow(
        [
            shop(lookup, name="front", system_prompt="You route.", description="Routes."),
            shop(description="Refunds."),
        ],
        root_agent="front",
    )
    original = record(run, team, user_msg="refund A1")
    drawn = original.detail(original.root).attributes[spanformat.GRAPH]

    assert [step.name for step in original.steps if step.kind == "node"] == [
        "front",
        "tools",
        "shop",
        "tools",
        "shop",
    ]
    assert [node["name"] for node in drawn["nodes"] if node["kind"] == "node"] == ["front", "shop", "tools"]
    for start in ("AgentWorkflow", "shop", "shop#2"):
        result = replay(team, original, start)
        assert (result.output, result.comparison.verdict) == ("Done: paid 100", "reproduced")
    assert world.refunds == [100]


def test_a_react_agent(model, world):
    def script(request):
        if "Observation: paid" in json.dumps(request["messages"][1:]):
            return "Thought: It is paid.\nAnswer: Paid."
        return 'Thought: I pay.\nAction: refund\nAction Input: {"amount": 100}'

    model.script = script
    agent = ReActAgent(name="shop", llm=llm(), tools=[refund])
    original = record(run, agent, user_msg="refund A1")
    result = replay(agent, original, "shop#2")

    assert (result.output, result.comparison.verdict) == ("Paid.", "reproduced")
    assert (len(model.requests), world.refunds) == (2, [100])


def test_a_person_has_the_agent_call_another_tool(model, world):
    agent = shop()
    original = record(run, agent, user_msg="refund A1")
    wanted = {"tool_calls": [{"name": "lookup", "args": {"order": "Z9"}}]}
    person, point = (
        Person(("continue", wanted), "continue", "continue"),
        Breakpoint(node="shop", when="after"),
    )
    result = replay(agent, original, original.root.id, person, breakpoints=[point], allow=["lookup"])

    assert (world.lookups, result.output) == (["A1", "Z9"], "Done: paid 100")
    call, answer = model.requests[-1]["messages"][2:4]
    assert call["tool_calls"][0]["id"] == answer["tool_call_id"]


async def careful_refund(ctx: Context, amount: int) -> str:
    """Pay once a person agrees."""
    answer = await ctx.wait_for_event(HumanResponseEvent, InputRequiredEvent(prefix=f"Pay {amount}?"), "pay")
    return refund(amount) if answer.response == "yes" else "declined"


def test_a_tool_that_waits_for_a_person(model, world):
    model.script = calling(tool_call("careful_refund", amount=100))
    agent, saved = shop(careful_refund), []
    whole = record(saying_yes, agent, user_msg="Pay.")
    first = record(until_it_asks, agent, saved, user_msg="Pay.")
    second = record(continued, agent, saved)
    model.requests.clear()

    assert (first.root.status, second.root.status) == ("paused", "ok")
    assert [step.status for step in whole.steps if step.kind == "tool"] == ["paused", "ok"]
    for original in (whole, first, second):
        assert replay(agent, original, original.root.id).comparison.verdict == "reproduced"
    assert (world.refunds, model.requests) == ([100, 100], [])


@pytest.fixture
def index():
    embeddings = OpenAIEmbedding(api_base=os.environ["OPENAI_BASE_URL"], reuse_client=False)
    return VectorStoreIndex.from_documents([Document(text="Refunds take a week.")], embed_model=embeddings)


@pytest.mark.parametrize("method", ["retrieve", "aretrieve"])
def test_a_retriever_is_a_read_only_tool(index, model, method):
    def build(top):
        @flightreel.graph
        def search(text: str):
            found = getattr(index.as_retriever(similarity_top_k=top), method)(text)
            return [each.text for each in (asyncio.run(found) if method == "aretrieve" else found)]

        return search

    original = record(build(1), "How long?")
    model.requests.clear()
    same = replay(build(1), original, "search")
    assert (same.output, model.requests) == (["Refunds take a week."], [])

    for changed in (
        replay(build(2), original, "search"),
        replay(build(1), original, "search", input={"text": "When?"}),
    ):
        assert changed.origins[0] == "VectorIndexRetriever:executed"
        assert changed.output == ["Refunds take a week."]
    assert replay(build(1), original, "VectorIndexRetriever", output=["Never."]).output == ["Never."]


def test_a_query_engine_as_a_tool_needs_no_service(index, model):
    agents_turn = calling(tool_call("policy", input="How long?"))
    model.script = lambda request: agents_turn(request) if request.get("tools") else "A week."
    agent = shop(QueryEngineTool.from_defaults(index.as_query_engine(llm=llm()), name="policy"))
    original = record(run, agent, user_msg="How long?")
    model.requests.clear()
    result = replay(agent, original, original.root.id)

    assert (result.output, result.comparison.verdict, model.requests) == ("Done: A week.", "reproduced", [])
    assert "VectorIndexRetriever:recorded" in result.origins


def test_tools_that_ran_side_by_side_reach_the_model_in_their_recorded_order(model):
    async def wait(tenths: int) -> str:
        """Wait."""
        await asyncio.sleep(tenths / 10)
        return str(tenths)

    both = {
        "tool_calls": [*tool_call("wait", tenths=2)["tool_calls"], *tool_call("wait", tenths=0)["tool_calls"]]
    }
    model.script = calling(both)
    agent = shop(wait)
    original = record(run, agent, user_msg="Wait.")
    model.requests.clear()

    assert (replay(agent, original, original.root.id).output, model.requests) == ("Done: 2", [])
