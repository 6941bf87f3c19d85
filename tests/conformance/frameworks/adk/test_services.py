"""Artifact and memory services: a replay gets what they gave, and writes to neither unasked."""

import asyncio

import pytest
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, ToolContext
from google.adk.tools.preload_memory_tool import preload_memory_tool
from google.genai import types

from tests.conformance.frameworks.adk.shop import ask
from tests.conformance.frameworks.adk.test_agents import agent, by_instruction, reproduces
from tests.conformance.shops import MODEL
from tests.plain.harness import record, replay


@pytest.fixture(autouse=True)
def _script(model):
    model.script = by_instruction


def versions(runner):
    place = {"app_name": runner.app_name, "user_id": "ann", "filename": "user:notes"}
    return asyncio.run(runner.artifact_service.list_versions(**place, session_id="any"))


def noting(text):
    async def note(callback_context):
        await callback_context.save_artifact("user:notes", types.Part(text=text))

    return note


def test_an_artifact_is_the_recorded_one_and_is_not_saved_again(model):
    def runner():
        return InMemoryRunner(
            agent("clerk", "Say {artifact.user:notes}", before_agent_callback=noting("paid"))
        )

    original, today = record(ask, runner(), "Go."), runner()

    assert [step.name for step in original.steps if step.kind == "tool"] == ["save_artifact", "load_artifact"]
    reproduces(today, original, model, "clerk")
    assert versions(today) == []


def test_another_artifact_is_held_until_it_is_allowed():
    def runner(text):
        return InMemoryRunner(agent("clerk", "Say hello", before_agent_callback=noting(text)))

    original, today = record(ask, runner("paid"), "Go."), runner("unpaid")

    assert replay(today, original, "clerk", attended=False).outcome.status == "paused"
    assert versions(today) == []
    replay(today, original, "clerk", allow=["save_artifact"])
    assert versions(today) == [0]


def test_an_agent_as_a_tool_saves_once(model):
    async def file(tool_context: ToolContext) -> int:
        """Files a note."""
        return await tool_context.save_artifact("user:notes", types.Part(text="paid"))

    inner = agent("inner", "Call file", tools=[file])
    runner = InMemoryRunner(agent("outer", "Call inner request=go", tools=[AgentTool(inner)]))
    original = record(ask, runner, "Go.")

    assert [step.name for step in original.steps].count("save_artifact") == 1
    reproduces(runner, original, model)
    assert versions(runner) == [0]


def test_memories_are_the_recorded_ones_and_none_is_added(model):
    async def remember(callback_context):
        await callback_context.add_session_to_memory()

    def runner():
        return InMemoryRunner(
            agent("clerk", "Say noted", tools=[preload_memory_tool], after_agent_callback=remember)
        )

    live, today = runner(), runner()
    ask(live, "My parcel is blue")
    original = record(ask, live, "Which parcel")

    reproduces(today, original, model, "clerk")
    replay(today, original, MODEL)
    assert "parcel is blue" in str(model.requests[0])
    found = today.memory_service.search_memory(app_name=today.app_name, user_id="ann", query="parcel")
    assert asyncio.run(found).memories == []
