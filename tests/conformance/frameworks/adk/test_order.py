import asyncio

from tests.conformance.frameworks.adk.shop import ask
from tests.conformance.frameworks.adk.test_agents import by_instruction, pipeline, reproduces
from tests.plain.harness import record


def test_agents_side_by_side_speak_in_their_recorded_order(model):
    async def later(callback_context, llm_response):
        await asyncio.sleep(delay)

    model.script = by_instruction
    runner, delay = pipeline(), 0.3
    runner.agent.find_agent("left").after_model_callback = later
    original, delay = record(ask, runner, "Go."), 0
    runner.agent.find_agent("right").after_model_callback = lambda callback_context, llm_response: (
        asyncio.sleep(0.1)
    )

    reproduces(runner, original, model, "left", "merge")
