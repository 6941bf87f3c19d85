"""OpenInference sees CrewAI's model calls through its OpenAI instrumentor.

CrewAI's own tracing uploads to its makers, so its session is given the local exporter instead.
"""

import asyncio
import logging
import os
import uuid
from contextlib import nullcontext
from types import SimpleNamespace

PACKAGES = ("crewai==1.15.44", "openinference-instrumentation-crewai", "openinference-instrumentation-openai")

os.environ.update(CREWAI_DISABLE_TELEMETRY="true", CREWAI_DISABLE_VERSION_CHECK="true", CREWAI_TESTING="true")
sessions = [nullcontext]


def trace(recorder, provider):
    if recorder == "own":
        from crewai.telemetry.tracing.session import telemetry_session

        providers = SimpleNamespace(
            tracer_provider=provider,
            get_tracer=lambda name="crewai": provider.get_tracer(name),
            emit_log=lambda *_, **__: None,
            flush=lambda _: True,
            shutdown=lambda _: None,
        )
        sessions.append(lambda: telemetry_session(str(uuid.uuid4()), "shop", providers=providers))
        return

    from openinference.instrumentation.crewai import CrewAIInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    CrewAIInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)


def prepare(instructions, tool):
    from crewai import LLM, Agent, Crew, Task, tools

    logging.getLogger("crewai").setLevel(logging.ERROR)  # it warns on every call that it estimates tokens
    model = LLM(model="gpt-4o", provider="openai", base_url=os.environ["OPENAI_BASE_URL"])
    agent = Agent(role="clerk", goal="Help.", backstory=instructions, tools=[tools.tool(tool)], llm=model)
    crew = Crew(agents=[agent], tasks=[Task(description="{prompt}", expected_output="Words.", agent=agent)])

    def run(prompt):
        with sessions[-1]():
            crew.kickoff({"prompt": prompt})

    return lambda prompt: asyncio.to_thread(run, prompt)
