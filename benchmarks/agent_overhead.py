"""What recording costs an OpenAI Agents SDK or Pydantic AI agent, beside its peers, in one run.

The peers are OpenInference and Pydantic AI's own OpenTelemetry instrumentation; the Agents SDK has none.
A step is a model call or a tool call. Every recorder exports to a loopback sink that discards what it gets.
The peers are installed with uv into the environment that --peers names, unless it exists.
"""

import argparse
import sys
import threading
from collections import defaultdict
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median

from sdk_overhead import HERE, Bench, Sink, row

PEERS = {"openai_agents": ("openinference",), "pydantic_ai": ("openinference", "own")}
SHARED_PACKAGES = ("openai", "openai-agents", "pydantic-ai-slim")
PEER_PACKAGES = (
    "openinference-instrumentation-openai-agents",
    "openinference-instrumentation-pydantic-ai",
    "opentelemetry-exporter-otlp-proto-http",
)


def compare(bench, framework, rounds, batches):
    peers = PEERS[framework]
    samples = defaultdict(lambda: defaultdict(list))
    for _ in range(rounds):
        for recorder in ("bare", "flightreel", *peers):
            Sink.received = 0
            measured = bench.run(HERE / "agent_workloads.py", framework, recorder, bench.url, batches)
            if recorder != "bare" and not Sink.received:
                sys.exit(f"{recorder} sent nothing, so it was not measured.")
            for history, taken in measured.items():
                samples[history][recorder] += taken

    print(f"\n{framework}: added CPU microseconds per step, event loop / whole process, median\n")
    row("history", "bare agent", "flightreel", *peers, "flightreel / cheapest peer")
    row(*["---"] * (len(peers) + 4))
    for history, by_recorder in samples.items():
        cost = {
            recorder: list(map(median, zip(*taken, strict=True))) for recorder, taken in by_recorder.items()
        }
        bare = cost.pop("bare")
        added = {recorder: [spent[side] - bare[side] for side in (0, 1)] for recorder, spent in cost.items()}
        ratios = [added["flightreel"][side] / min(added[peer][side] for peer in peers) for side in (0, 1)]
        cells = ["{:.0f} / {:.0f}".format(*each) for each in added.values()]
        row(history, f"{bare[0]:.0f}", *cells, "{:.2f} / {:.2f}".format(*ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv" / "agent-peers")
    parser.add_argument("--frameworks", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--batches", type=int, default=10, help="of ten runs, in each round")
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench = Bench(options.peers, f"http://127.0.0.1:{server.server_port}", SHARED_PACKAGES, PEER_PACKAGES)
    for framework in options.frameworks:
        compare(bench, framework, options.rounds, options.batches)


if __name__ == "__main__":
    main()
