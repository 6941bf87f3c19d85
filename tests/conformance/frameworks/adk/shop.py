"""The refund agent in Google ADK."""

import asyncio
import os
import uuid

os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_TELEMETRY="False")

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.models import Gemini
from google.adk.models.lite_llm import LiteLlm
from google.adk.runners import InMemoryRunner
from google.genai import types

from tests.conformance.shops import MODEL, POLICY, Shop, lookup, refund


def through_litellm():
    return LiteLlm(f"openai/{MODEL}", api_base=os.environ["OPENAI_BASE_URL"], max_retries=0)


def message(text):
    return types.Content(role="user", parts=[types.Part(text=text)])


async def events_of(runner, prompt, session=None, state=None, **options):
    if session is None:
        made = await runner.session_service.create_session(
            app_name=runner.app_name, user_id="ann", state=state, session_id=uuid.uuid4().hex
        )
        session = made.id
    given = message(prompt) if isinstance(prompt, str) else prompt
    return [
        e async for e in runner.run_async(user_id="ann", session_id=session, new_message=given, **options)
    ]


def ask(runner, prompt, **options):
    last = asyncio.run(events_of(runner, prompt, **options))[-1]
    return last.content.parts[0].text if last.content else last.output


def shop_on(model, policy):
    runner = InMemoryRunner(LlmAgent(name="shop", model=model, instruction=policy, tools=[lookup, refund]))

    def stream(prompt):
        events = asyncio.run(
            events_of(runner, prompt, run_config=RunConfig(streaming_mode=StreamingMode.SSE))
        )
        return [
            part.text
            for event in events
            if event.partial and event.content
            for part in event.content.parts
            if part.text
        ]

    return Shop(
        runner,
        lambda prompt: ask(runner, prompt),
        stream,
        "shop",
        editable="message",
        system=lambda policy: f'{policy}\n\nYou are an agent. Your internal name is "shop".',
        from_top=True,
    )


def adk_litellm(policy=POLICY):
    return shop_on(through_litellm(), policy)


def adk_gemini(policy=POLICY):
    origin = os.environ["OPENAI_BASE_URL"].removesuffix("/v1")
    os.environ.update(GOOGLE_API_KEY="scripted", GOOGLE_GENAI_USE_VERTEXAI="0")
    return shop_on(Gemini(model=MODEL, base_url=origin), policy)


BUILDERS = [adk_litellm, adk_gemini]
