"""A team's traffic, seeded: four graphs with users, threads, priced calls, failures and scores.

Between their runs lie those of `otlp_load`, from spans of 0.6 KB to spans of 71 KB.
"""

import json
import random
from collections.abc import Iterator
from itertools import pairwise

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks import otlp_load
from flightreel.core import spanformat as sf
from flightreel.schema.runs import END, START
from tests.otlp.spans import request, span

_GRAPHS = {
    "support": ("plan", "tools", "plan", "answer"),
    "triage": ("classify", "route"),
    "research": ("plan", "tools", "read", "tools", "read", "write"),
    "billing": ("check", "tools", "answer"),
}
_MODELS = {"gpt-4o-mini": "openai", "gpt-4o": "openai", "claude-sonnet-4-5": "anthropic", "own-7": None}
_EVERY = {"long": 800, "small": 8, "agent": 14}
"""One run in so many has this shape."""
_RUNS_PER_REQUEST = 20


def requests(seed: int, runs: int, start_ns: int, gap_ns: int) -> Iterator[ExportTraceServiceRequest]:
    rng = random.Random(seed)
    for first in range(0, runs, _RUNS_PER_REQUEST):
        spans: list[Span] = []
        for number in range(first, min(first + _RUNS_PER_REQUEST, runs)):
            at = start_ns + number * gap_ns
            if shape := next((shape for shape, every in _EVERY.items() if number % every == 7), None):
                spans += otlp_load.generate(shape, 1, rng.getrandbits(48), at)
            else:
                spans += _graph_run(rng, at, f"t{seed}-{number // 40}-{rng.randrange(10)}")
        environment = "production" if rng.random() < 0.9 else "staging"
        yield request(spans, {"deployment.environment.name": environment, sf.CODE_VERSION: "v0"})


def _graph_run(rng: random.Random, at: int, thread: str) -> Iterator[Span]:
    """One in ten fails, and one in five is scored."""
    name = rng.choices(list(_GRAPHS), (6, 2, 1, 1))[0]
    nodes, chinese = _GRAPHS[name], rng.random() < 0.2
    question, answer = (otlp_load.text(rng, rng.randint(60, 240), chinese) for _ in range(2))
    asked, said = (json.dumps({"messages": [each]}) for each in (["user", question], ["assistant", answer]))
    error = (f"Error{rng.randrange(8)}", "it broke") if rng.random() < 0.1 else None
    values = {sf.INPUT: asked, sf.OUTPUT: said}
    labels = {sf.THREAD: thread, sf.USER: f"user-{random.Random(thread).randrange(2000)}"}
    about = {sf.KIND: "graph", sf.GRAPH_MODULE: "app", sf.GRAPH: _shape(nodes)}
    graph = span(
        name, values | labels | about, at=at, ms=rng.randrange(9000), error=error, trace_id=rng.randbytes(16)
    )
    models = rng.choices(list(_MODELS), (8, 4, 4, 1), k=2)
    for step, title in enumerate(nodes):
        last = step == len(nodes) - 1
        about = {sf.KIND: "node", sf.SUPERSTEP: step}
        node = span(title, values | about, parent=graph, ms=rng.randrange(900), error=error if last else None)
        yield node
        if title == "tools":
            order = json.dumps({"order_id": f"A-{rng.randrange(5000)}"})
            for tool in ("lookup_order", "read_policy"):
                yield span(tool, {sf.KIND: "tool", sf.INPUT: order, sf.OUTPUT: "true"}, parent=node)
        else:
            yield span(models[last], values | _usage(rng, models[last]), parent=node)
    yield graph
    if rng.random() < 0.2:
        score, value = rng.choice((("helpful", rng.random() ** 0.3), ("correct", rng.random() < 0.9)))
        given = {sf.SCORE_RUN: graph.trace_id.hex(), sf.SCORE_NAME: score, sf.SCORE_VALUE: value}
        yield span("score", {sf.RECORD: "score", **given}, at=at)


def _usage(rng: random.Random, model: str) -> dict[str, object]:
    prompt = 200 + int(rng.lognormvariate(7.5, 1.2))
    usage = {sf.KIND: "model", sf.MODEL: model, sf.PROVIDER: _MODELS[model]}
    usage |= {sf.PROMPT_TOKENS: prompt, sf.COMPLETION_TOKENS: rng.randrange(10, 600)}
    if _MODELS[model] == "anthropic":
        usage |= {sf.CACHE_READ_TOKENS: prompt // 2, sf.CACHE_WRITE_TOKENS: prompt // 4}
    return usage


def _shape(nodes: tuple[str, ...]) -> str:
    edges = [{"source": a, "target": b} for a, b in dict.fromkeys(pairwise((START, *nodes, END)))]
    return json.dumps({"nodes": [{"name": name} for name in dict.fromkeys(nodes)], "edges": edges})
