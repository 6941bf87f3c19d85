"""A Pydantic AI run that is taken up at a later turn sends what it sent then."""

import pytest
from pydantic import BaseModel
from pydantic_ai import Agent, BinaryContent, ModelRetry, RunContext
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.support import replays
from tests.support.model_server import ModelServer, tool_call


class Count(BaseModel):
    n: int


def look() -> str:
    return "found"


@pytest.fixture
def taken_up(providers):
    """Records the agent that `build` makes, and replays it from its last `look`."""

    def check(build, replies, prompt="Hi", model_class=OpenAIChatModel):
        with ModelServer(lambda _: replies[len(server.requests) - 1]) as server:
            agent = build(model_class("m", provider=OpenAIProvider(base_url=server.url, api_key="none")))
            run = replays.record(lambda: agent.run_sync(prompt))
            replay = replays.replay(agent, run.recording(), run.named("look")[-1].id, output="found")

            assert replay.outcome.status == "ok" and not replay.outcome.caveats, replay.outcome.caveats
            assert len(server.requests) == len(replies) and replay.of_kind("model")[-1].origin == "recorded"
            return server.requests

    return check


def test_an_image_keeps_its_class(taken_up):
    prompt = ["What is it?", BinaryContent(b"\xff\xd8\xff", media_type="image/jpeg")]

    taken_up(lambda model: Agent(model, name="a", tools=[look]), [tool_call("look"), "done"], prompt)


def test_a_reply_keeps_its_id(taken_up):
    def build(model):
        return Agent(model, name="a", tools=[look], model_settings={"openai_previous_response_id": "auto"})

    requests = taken_up(
        build, [tool_call("look"), tool_call("look"), "done"], model_class=OpenAIResponsesModel
    )

    assert requests[-1]["previous_response_id"]


def test_steps_and_retries_are_counted_on(taken_up):
    def picky(ctx: RunContext) -> str:
        raise ModelRetry(f"No, after {ctx.retry} retries.")

    def build(model):
        agent = Agent(model, name="a", tools=[look, picky], output_type=Count, retries=4)
        agent.instructions(
            lambda ctx: f"This is turn {ctx.run_step}, with {ctx.usage.tool_calls} tools used."
        )

        @agent.output_validator
        def check(ctx: RunContext, count: Count) -> Count:
            if count.n < 3:
                raise ModelRetry(f"Too low, after {ctx.retry} retries.")
            return count

        return agent

    def count(n):
        return tool_call("final_result", n=n)

    taken_up(build, [count(1), tool_call("picky"), tool_call("look"), tool_call("picky"), count(2), count(3)])
