"""What recording costs an OpenAI Agents SDK or Pydantic AI agent, beside its peers, in one run.

The peers are OpenInference and Pydantic AI's own OpenTelemetry instrumentation; the Agents SDK has none.
A step is a model call or a tool call. Every recorder exports to a loopback sink that discards what it gets.
The peers are installed with uv into the environment that --peers names, unless it exists.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median

from benchmarks.sdk_overhead import HERE, Bench, Sink, row

PEERS = {"openai_agents": ("openinference",), "pydantic_ai": ("openinference", "own")}
SHARED_PACKAGES = ("openai", "openai-agents", "pydantic-ai-slim")
PEER_PACKAGES = (
    "openinference-instrumentation-openai-agents",
    "openinference-instrumentation-pydantic-ai",
    "opentelemetry-exporter-otlp-proto-http",
)
HISTORIES = (0, 20)


@contextmanager
def worker(bench, framework, recorder):
    """In a clean environment, so that no SDK finds a key or an address of the user's."""

    def measure(history):
        before = Sink.received
        print(history, file=process.stdin, flush=True)
        cost = json.loads(process.stdout.readline() or sys.exit(f"{recorder} has failed."))
        if recorder != "bare" and Sink.received == before:
            sys.exit(f"{recorder} sent nothing, so it was not measured.")
        return cost

    command = [bench.python, HERE / "agent_workloads.py", framework, recorder, bench.url]
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home}
        with subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            measure(0)
            yield measure


def compare(bench, framework, batches):
    """The agent costs far more than its recording, so the processes take turns: drift hits all alike."""
    peers = PEERS[framework]
    recorders = ("flightreel", *peers)
    print(
        f"\n{framework}: added CPU microseconds per step, event loop / whole process, median of {batches}\n"
    )
    row("earlier messages", "bare agent", *recorders, "flightreel / cheapest peer")
    row(*["---"] * (len(peers) + 4))
    with ExitStack() as stack:
        workers = {name: stack.enter_context(worker(bench, framework, name)) for name in ("bare", *recorders)}
        for history in HISTORIES:
            turns = [{name: measure(history) for name, measure in workers.items()} for _ in range(batches)]
            added = {
                name: [median(turn[name][side] - turn["bare"][side] for turn in turns) for side in (0, 1)]
                for name in recorders
            }
            ratios = [added["flightreel"][side] / min(added[peer][side] for peer in peers) for side in (0, 1)]
            cells = ["{:.0f} / {:.0f}".format(*each) for each in added.values()]
            bare = median(turn["bare"][0] for turn in turns)
            row(str(history), f"{bare:.0f}", *cells, "{:.2f} / {:.2f}".format(*ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv" / "agent-peers")
    parser.add_argument("--frameworks", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--batches", type=int, default=40, help="of four runs each")
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench = Bench(options.peers, f"http://127.0.0.1:{server.server_port}", SHARED_PACKAGES, PEER_PACKAGES)
    for framework in options.frameworks:
        compare(bench, framework, options.batches)


if __name__ == "__main__":
    main()
