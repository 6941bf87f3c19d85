"""The refund agent in LlamaIndex."""

import asyncio
import os

from llama_index.core import Settings
from llama_index.core.agent.workflow import AgentStream, FunctionAgent
from llama_index.llms.openai_like import OpenAILike

from tests.conformance.shops import MODEL, POLICY, Shop, lookup, refund

# Older releases copy an agent's memory whenever they store a value, and tiktoken's tables with it.
Settings.tokenizer = str.split


def llm(**options):
    return OpenAILike(
        model=MODEL,
        api_base=os.environ["OPENAI_BASE_URL"],
        is_chat_model=True,
        is_function_calling_model=True,
        context_window=100_000,
        max_retries=0,
        reuse_client=False,
        **options,
    )


def run(workflow, *args, **kwargs):
    async def wait():
        return await workflow.run(*args, **kwargs)

    return asyncio.run(wait())


def llamaindex(policy=POLICY):
    agent = FunctionAgent(name="shop", llm=llm(), system_prompt=policy, tools=[lookup, refund])

    async def stream(prompt):
        handler = agent.run(user_msg=prompt)
        pieces = [each.delta async for each in handler.stream_events() if isinstance(each, AgentStream)]
        await handler
        return list(filter(None, pieces))

    return Shop(
        agent,
        lambda prompt: str(run(agent, user_msg=prompt)),
        lambda prompt: asyncio.run(stream(prompt)),
        "shop",
        editable="message",
        from_top=True,
        survives_tool_errors=True,
    )


BUILDERS = [llamaindex]
