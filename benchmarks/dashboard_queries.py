"""Times the services behind the dashboard's pages on a full store.

    python -m benchmarks.dashboard_queries [--spans 1000000] [--db URL]

A database that already holds runs is measured as it is.
"""

import argparse
import json
import random
import tempfile
import time
from datetime import UTC, datetime, timedelta
from statistics import median

from flightreel.core import spanformat
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import compare
from flightreel_collector.ingestion.ingest import ingest
from flightreel_collector.insights import activity, failures, nodes, threads
from flightreel_collector.runs import runs, state
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.follow import follow
from flightreel_collector.settings import Settings
from tests.otlp.spans import request, span

STEPS_PER_RUN, RUNS_PER_BATCH, DAYS = 10, 200, 7


def one_run(number, at, chance):
    """A graph of four nodes and five calls. One run in ten fails, and a thread has four runs."""
    error = (f"Error{chance.randrange(8)}", "it broke") if chance.random() < 0.1 else None
    asked = json.dumps({"messages": [["user", f"Where is order {number}?"]]})
    root = {spanformat.KIND: "graph", spanformat.THREAD: f"t{number // 4}", spanformat.INPUT: asked}
    graph = span(
        "support", root | {spanformat.GRAPH_MODULE: "app"}, at=at, ms=chance.randrange(5000), error=error
    )
    usage = {spanformat.MODEL: "gpt-4o-mini", spanformat.PROMPT_TOKENS: 900, spanformat.COMPLETION_TOKENS: 50}
    spans = [graph]
    for step, name in enumerate(("plan", "tools", "plan", "answer")):
        attributes = {spanformat.KIND: "node", spanformat.SUPERSTEP: step, spanformat.INPUT: asked}
        node = span(
            name, attributes, parent=graph, ms=chance.randrange(900), error=error if step == 3 else None
        )
        if name == "tools":
            spans += node, *(span("lookup", {spanformat.KIND: "tool"}, parent=node) for _ in range(2))
        else:
            spans += node, span("gpt-4o-mini", {spanformat.KIND: "model"} | usage, parent=node)
    return spans


def fill(collector, spans):
    chance, count, now = random.Random(0), spans // STEPS_PER_RUN, time.time_ns()
    gap = DAYS * 86_400 * 10**9 // count
    for first in range(0, count, RUNS_PER_BATCH):
        numbers = range(first, min(first + RUNS_PER_BATCH, count))
        batch = [one for number in numbers for one in one_run(number, now - (count - number) * gap, chance)]
        ingest(collector, request(batch, {spanformat.CODE_VERSION: f"v{10 * first // count}"}))


def measure(collector):
    latest, other = runs.list_runs(collector, limit=2).items
    node = next(step for step in runs.all_steps(collector, latest.id) if step.kind == "node")
    everything, today = RunFilters(), RunFilters(since=datetime.now(UTC) - timedelta(days=1))
    queries = {
        "activity, all runs": lambda: activity.activity(collector, everything),
        "activity, one day": lambda: activity.activity(collector, today),
        "failures, all runs": lambda: failures.list_failures(collector, everything),
        "failures, one day": lambda: failures.list_failures(collector, today),
        "nodes, all runs": lambda: nodes.node_stats(collector, RunFilters(name="support")),
        "nodes, one day": lambda: nodes.node_stats(collector, today),
        "threads": lambda: threads.list_threads(collector),
        "threads, rare word": lambda: threads.list_threads(collector, "17"),
        "threads, common word": lambda: threads.list_threads(collector, "order"),
        "one thread": lambda: threads.get_thread(collector, latest.thread_id),
        "state change": lambda: state.state_change(collector, latest.id, node.id),
        "follow a value": lambda: follow(collector, latest.id, "messages"),
        "compare": lambda: compare.compare_runs(collector, latest.id, other.id),
    }
    print(f"{'median of 5, ms':24}{'wall':>8}{'own CPU':>10}")
    for name, query in queries.items():
        wall, cpu = zip(*(timed(query) for _ in range(5)), strict=True)
        print(f"{name:24}{median(wall) * 1000:8.0f}{median(cpu) * 1000:10.0f}")


def timed(query):
    wall, cpu = time.perf_counter(), time.process_time()
    query()
    return time.perf_counter() - wall, time.process_time() - cpu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument("--db", help="default: a temporary SQLite file")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Collector(Settings(db=options.db or f"sqlite:///{folder}/flightreel.db")) as collector,
    ):
        if not runs.list_runs(collector, limit=1).items:
            fill(collector, options.spans)
        measure(collector)


if __name__ == "__main__":
    main()
