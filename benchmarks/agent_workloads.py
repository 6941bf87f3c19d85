"""The measured side of agent_overhead.py: one framework and one recorder in one process.

usage: agent_workloads.py FRAMEWORK RECORDER SINK_URL
Each line of input, a number of earlier messages, is answered with the cost of a batch of runs.
The model is the framework's real OpenAI class, answered inside the process.
"""

import asyncio
import gc
import json
import sys
import time
import uuid
from pathlib import Path

import httpx2
from openai import AsyncOpenAI

TEXT = " ".join((Path(__file__).parents[1] / "LICENSE").read_text().split())
TOOL_CALLS = 4
STEPS = 2 * TOOL_CALLS + 1
RUNS = 4


def lookup(order: str) -> str:
    """What is known about an order."""
    return f"{order}: {TEXT[:500]}"


def respond(request):
    asked = json.loads(request.content)
    done = sum(item.get("type") == "function_call_output" for item in asked["input"])
    unique = uuid.uuid4().hex
    item = {
        "type": "function_call",
        "call_id": f"call_{unique}",
        "name": "lookup",
        "arguments": f'{{"order": "A{done}"}}',
    }
    if done == TOOL_CALLS:
        item = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": TEXT[:500], "annotations": []}],
        }
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    reply = {
        "id": f"resp_{unique}",
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "usage": usage,
    }
    reply |= {name: asked.get(name) for name in ("model", "instructions", "tools")}
    reply |= {"tool_choice": "auto", "parallel_tool_calls": True}
    return httpx2.Response(
        200, json=reply | {"output": [item | {"id": f"item_{unique}", "status": "completed"}]}
    )


def client():
    transport = httpx2.MockTransport(respond)
    return AsyncOpenAI(
        api_key="none", base_url="http://127.0.0.1/v1", http_client=httpx2.AsyncClient(transport=transport)
    )


def earlier(count):
    return [
        (("user", "assistant")[turn % 2], f"{uuid.uuid4().hex[:8]} {TEXT[turn * 100 :][:500]}")
        for turn in range(count)
    ]


def openai_agents():
    from agents import Agent, OpenAIResponsesModel, Runner, function_tool

    model = OpenAIResponsesModel("scripted", client())
    agent = Agent(name="shop", instructions=TEXT[:1000], model=model, tools=[function_tool(lookup)])

    def prepare(count):
        items = [{"role": role, "content": text} for role, text in [*earlier(count), ("user", "Look.")]]
        return lambda: Runner.run(agent, items)

    return prepare


def pydantic_ai():
    from pydantic_ai import Agent, ModelRequest, ModelResponse, TextPart, UserPromptPart
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.openai import OpenAIProvider

    model = OpenAIResponsesModel("scripted", provider=OpenAIProvider(openai_client=client()))
    agent = Agent(model, name="shop", instructions=TEXT[:1000], tools=[lookup])

    def prepare(count):
        history = [
            ModelRequest([UserPromptPart(text)]) if role == "user" else ModelResponse([TextPart(text)])
            for role, text in earlier(count)
        ]
        return lambda: agent.run("Look.", message_history=history)

    return prepare


def start(framework, recorder, url):
    """Turns the recorder on, and returns its flush."""
    if framework == "openai_agents":
        import agents

        # The SDK's own tracing uploads to its vendor. It is off unless it feeds the recorder.
        agents.set_trace_processors([])
        agents.set_tracing_disabled(recorder != "openinference")
    if recorder == "bare":
        return lambda: True
    if recorder == "flightreel":
        import flightreel

        flightreel.init(endpoint=url)
        return lambda: flightreel.flush(120)

    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    if framework == "openai_agents":
        from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

        OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
    else:
        from pydantic_ai import Agent, InstrumentationSettings

        Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
        if recorder == "openinference":
            from openinference.instrumentation.pydantic_ai import OpenInferenceSpanProcessor

            provider.add_span_processor(OpenInferenceSpanProcessor())
    provider.add_span_processor(
        BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces"), max_queue_size=100_000)
    )
    return provider.force_flush


async def batch(prepare, count, flush):
    """CPU microseconds per step: on the event loop's thread, and in the whole process with the flush."""
    runs = [prepare(count) for _ in range(RUNS)]
    thread, process = time.thread_time(), time.process_time()
    for run in runs:
        await run()
    thread = time.thread_time() - thread
    assert flush()
    return [seconds * 1e6 / (RUNS * STEPS) for seconds in (thread, time.process_time() - process)]


async def measure(framework, recorder, url):
    flush = start(framework, recorder, url)
    prepare = {"openai_agents": openai_agents, "pydantic_ai": pydantic_ai}[framework]()
    await batch(prepare, 2, flush)
    gc.collect()
    gc.freeze()
    for line in sys.stdin:
        print(json.dumps(await batch(prepare, int(line), flush)), flush=True)


if __name__ == "__main__":
    asyncio.run(measure(*sys.argv[1:]))
