"""The measured side of sdk_overhead.py: one SDK in one process. It prints its results as JSON.

usage: sdk_workloads.py SDK SINK_URL SCALE, and then on each line of its input a scenario, or `memory`
"""

import asyncio
import gc
import json
import os
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.graph import START, StateGraph, add_messages

WORDS = (Path(__file__).parents[1] / "LICENSE").read_text().split()
RANDOM = random.Random(0)


@dataclass
class Sdk:
    flush: Callable[[], Any] = lambda: None
    config: dict = field(default_factory=dict)
    graph: Callable = lambda function: function
    node: Callable = lambda function: function


def bare(url):
    return Sdk()


def flightreel(url):
    import flightreel

    def flush():
        assert flightreel.flush(120)

    flightreel.init(endpoint=url)
    return Sdk(flush, graph=lambda f: flightreel.graph(f), node=lambda f: flightreel.node(f))


def langsmith(url):
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_ENDPOINT=url, LANGSMITH_API_KEY="none")
    from langsmith import traceable
    from langsmith.run_trees import get_cached_client

    return Sdk(get_cached_client().flush, graph=traceable, node=traceable)


def openinference(url):
    from openinference.instrumentation import OITracer, TraceConfig
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    exporter = OTLPSpanExporter(f"{url}/v1/traces")
    provider.add_span_processor(BatchSpanProcessor(exporter, max_queue_size=100_000))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    tracer = OITracer(provider.get_tracer("benchmark"), TraceConfig())
    return Sdk(provider.force_flush, graph=tracer.chain, node=tracer.chain)


def langfuse(url):
    # Without gzip, its default, which would cost it several times more on large states.
    os.environ.update(LANGFUSE_OTEL_COMPRESSION="none")
    from langfuse import Langfuse, observe
    from langfuse.langchain import CallbackHandler

    client = Langfuse(public_key="none", secret_key="none", base_url=url)
    return Sdk(client.flush, {"callbacks": [CallbackHandler()]}, graph=observe, node=observe)


class State(TypedDict):
    messages: Annotated[list, add_messages]
    count: int


def prose(length):
    return " ".join(RANDOM.choices(WORDS, k=length // 4))[:length]


def history(messages, length):
    """Earlier turns have ids, as they do when a checkpointer supplies them. The newest has none yet."""
    earlier = [
        (HumanMessage, AIMessage)[turn % 2](prose(length), id=RANDOM.randbytes(16).hex())
        for turn in range(messages - 1)
    ]
    return {"messages": [*earlier, HumanMessage(prose(length))], "count": 0}


def tool_history(turns):
    """Each turn is a question, a call with a provider's metadata, its result as JSON, and an answer."""

    def fresh_id():
        return RANDOM.randbytes(16).hex()

    def from_model(content, **fields):
        used = {"input_tokens": RANDOM.randrange(5000), "output_tokens": 40, "total_tokens": 5040}
        metadata = {"model_name": "gpt-5-mini", "finish_reason": "stop", "id": f"chatcmpl-{fresh_id()}"}
        return AIMessage(content, id=fresh_id(), response_metadata=metadata, usage_metadata=used, **fields)

    messages = []
    for _ in range(turns):
        call = {"name": "search", "args": {"query": prose(40), "limit": 8}, "id": f"call_{fresh_id()}"}
        found = [{"url": f"https://docs.example/{fresh_id()}", "text": prose(300)} for _ in range(8)]
        messages += [
            HumanMessage(prose(200), id=fresh_id()),
            from_model("", tool_calls=[call]),
            ToolMessage(json.dumps(found), tool_call_id=call["id"], name="search", id=fresh_id()),
            from_model(prose(800)),
        ]
    return {"messages": [*messages, HumanMessage(prose(200))], "count": 0}


def chain(nodes, node):
    builder = StateGraph(State).add_sequence([(f"node{index}", node) for index in range(nodes)])
    return builder.add_edge(START, "node0").compile()


def count(state):
    return {"count": state["count"] + 1}


def reply(state):
    return {"messages": [AIMessage(state["messages"][0].content[:200])]}


def invoking(node):
    def prepare(sdk, nodes):
        graph = chain(nodes, node)
        return lambda inputs: [graph.invoke(state, sdk.config) for state in inputs]

    return prepare


def awaiting(sdk, nodes):
    async def acount(state):
        return count(state)

    async def run(inputs):
        return [await graph.ainvoke(state, sdk.config) for state in inputs]

    graph = chain(nodes, acount)
    return lambda inputs: asyncio.run(run(inputs))


def decorating(sdk, nodes):
    node = sdk.node(count)

    @sdk.graph
    def flow(state):
        for _ in range(nodes):
            state = state | node(state)
        return state

    return lambda inputs: [flow(state) for state in inputs]


SMALL, LARGE = partial(history, 2, 500), partial(history, 50, 1000)
# How it runs, nodes, what makes an input, runs.
SCENARIOS = {
    "1kb": (invoking(count), 10, SMALL, 100),
    "50kb": (invoking(count), 10, LARGE, 60),
    "50kb-growing": (invoking(reply), 10, LARGE, 30),
    "50kb-3-nodes": (invoking(count), 3, LARGE, 100),
    "50kb-tools": (invoking(reply), 10, partial(tool_history, 12), 20),
    "1kb-async": (awaiting, 10, SMALL, 60),
    "50kb-async": (awaiting, 10, LARGE, 40),
    "1kb-decorators": (decorating, 10, SMALL, 100),
    "1000-messages": (invoking(count), 10, partial(history, 1000, 200), 4),
}


def measure(sdk, run, scenario, scale):
    """CPU microseconds per node: on the calling thread, and in the whole process with the flush."""
    _, nodes, new_input, runs = SCENARIOS[scenario]
    runs = max(round(runs * scale), 2)
    inputs = [new_input() for _ in range(runs)]
    gc.collect()
    gc.freeze()  # the prepared inputs are not the application's garbage
    thread, process = time.thread_time(), time.process_time()
    run(inputs)
    thread = time.thread_time() - thread
    sdk.flush()
    process = time.process_time() - process
    return [seconds * 1e6 / (runs * nodes) for seconds in (thread, process)]


def memory(sdk, runs):
    """Peak resident MiB after each tenth of the runs."""
    import resource

    run, peaks = decorating(sdk, 1), []
    for _ in range(10):
        for _ in range(runs // 10):
            run([{"count": 0, "text": prose(1000)}])
        peaks.append(
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
            / (2**20 if sys.platform == "darwin" else 2**10)
        )
    return peaks


SDKS = {start.__name__: start for start in (bare, flightreel, langsmith, openinference, langfuse)}

if __name__ == "__main__":
    name, url, scale = sys.argv[1:]
    sdk = SDKS[name](url)

    @cache
    def warmed_up(scenario):
        prepare, nodes, new_input, _ = SCENARIOS[scenario]
        run = prepare(sdk, nodes)
        run([new_input() for _ in range(2)])
        sdk.flush()
        return run

    for asked in map(str.strip, sys.stdin):
        if asked == "memory":
            print(json.dumps(memory(sdk, round(100_000 * float(scale)))), flush=True)
        else:
            print(json.dumps(measure(sdk, warmed_up(asked), asked, float(scale))), flush=True)
