"""What recording costs an OpenAI Agents SDK or Pydantic AI agent, beside its peers, in one run.

The peers are OpenInference and Pydantic AI's own OpenTelemetry instrumentation; the Agents SDK has none.
A step is a model call or a tool call. Every recorder exports to a loopback sink that discards what it gets.
The peers are installed with uv into the environment that --peers names, unless it exists.
"""

import argparse
import sys
import threading
from contextlib import ExitStack
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median

from benchmarks.sdk_overhead import HERE, Bench, Sink, row, spread

PEERS = {"openai_agents": ("openinference",), "pydantic_ai": ("openinference", "own")}
SHARED_PACKAGES = ("openai", "openai-agents", "pydantic-ai-slim")
PEER_PACKAGES = (
    "openinference-instrumentation-openai-agents",
    "openinference-instrumentation-pydantic-ai",
    "opentelemetry-exporter-otlp-proto-http",
)
HISTORIES = (0, 20)
COLUMNS = ("openinference", "own")


def heading(first, batches, thread):
    print(f"Added CPU microseconds per step, {thread} / whole process: medians of {batches} batches.")
    print("The ratios are to the cheapest peer's median, with their quartiles.\n")
    row(first, "Bare", "flightreel", "OpenInference", "Its own tracing", "Ratio, thread", "Ratio, process")
    row("---", *["--:"] * 6)


def compare(label, workers, line, batches):
    """The agent costs far more than its recording, so the processes take turns: drift hits all alike."""
    bare, added = [], {name: ([], []) for name in workers if name != "bare"}
    for ask in workers.values():
        ask(line)  # all have started before any is measured
    for _ in range(batches):
        bare.append(workers["bare"](line))
        for name, sides in added.items():
            before = Sink.received
            for side, spent, base in zip(sides, workers[name](line), bare[-1], strict=True):
                side.append(spent - base)
            if Sink.received == before:
                sys.exit(f"{name} sent nothing, so it was not measured.")
    costs = {name: list(map(median, sides)) for name, sides in added.items()}
    cells = [
        "{:,.0f} / {:,.0f}".format(*costs[name]) if name in costs else "none"
        for name in ("flightreel", *COLUMNS)
    ]
    for side, ours in enumerate(added["flightreel"]):
        cheapest = min(costs[peer][side] for peer in COLUMNS if peer in costs)
        cells.append(spread([each / cheapest for each in ours], ".2f") if cheapest > 0 else "no peer's cost")
    row(label, f"{median(thread for thread, _ in bare):,.0f}", *cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv" / "agent-peers")
    parser.add_argument("--frameworks", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--batches", type=int, default=40, help="of four runs each")
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench = Bench(options.peers, f"http://127.0.0.1:{server.server_port}", SHARED_PACKAGES, PEER_PACKAGES)
    heading("Framework, earlier messages", options.batches, "event loop")
    for framework in options.frameworks:
        with ExitStack() as stack:
            workers = {
                name: stack.enter_context(bench.worker("agent_workloads.py", framework, name, bench.url))
                for name in ("bare", "flightreel", *PEERS[framework])
            }
            for history in HISTORIES:
                compare(f"{framework}, {history}", workers, history, options.batches)


if __name__ == "__main__":
    main()
