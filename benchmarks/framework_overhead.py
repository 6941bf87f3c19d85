"""What recording costs on each framework in frameworks/, beside OpenInference and its own tracing.

A step is a model call or a tool call. The model is scripted, and answers over loopback from this process.
Each framework and its peers are installed with uv into an environment below --peers, unless that exists.
"""

import argparse
import json
import os
import runpy
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from statistics import median

from benchmarks.framework_workloads import TEXT, TOOL_CALLS
from benchmarks.sdk_overhead import HERE, Bench, Sink, row
from tests.support.model_server import ModelServer, tool_call

FRAMEWORKS = {file.stem.removeprefix("with_"): file for file in sorted(HERE.glob("frameworks/with_*.py"))}
PEERS = ("openinference", "own")


def script(request):
    done = sum(message["role"] == "tool" for message in request["messages"])
    return TEXT[:500] if done >= TOOL_CALLS else tool_call("lookup", order=f"A{done}")


@contextmanager
def worker(bench, file, recorder, model):
    """In a clean environment, so that no SDK finds a key or an address of the user's."""

    def measure():
        before = Sink.received
        print(file=process.stdin, flush=True)
        cost = json.loads(process.stdout.readline() or sys.exit(f"{recorder} has failed."))
        if recorder != "bare" and Sink.received == before:
            sys.exit(f"{recorder} sent nothing, so it was not measured.")
        return cost

    command = [bench.python, HERE / "framework_workloads.py", file, recorder, bench.url]
    with tempfile.TemporaryDirectory() as home:
        env = {"PATH": os.environ["PATH"], "HOME": home, **model.env}
        with subprocess.Popen(
            command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as process:
            measure()
            yield measure


def compare(name, options, sink, model):
    """The agent costs far more than its recording, so the processes take turns: drift hits all alike."""
    declared = runpy.run_path(FRAMEWORKS[name])
    peers = declared.get("PEERS", PEERS)
    packages = (*declared["PACKAGES"], "opentelemetry-exporter-otlp-proto-http")
    bench = Bench(options.peers / name, sink, (), packages)
    with ExitStack() as stack:
        recorders = ("bare", "flightreel", *peers)
        workers = {
            each: stack.enter_context(worker(bench, FRAMEWORKS[name], each, model)) for each in recorders
        }
        turns = [{each: measure() for each, measure in workers.items()} for _ in range(options.batches)]
    added = {each: median(turn[each] - turn["bare"] for turn in turns) for each in recorders[1:]}
    ratio = added["flightreel"] / min(added[peer] for peer in peers)
    cells = [f"{added[each]:.0f}" if each in added else "none" for each in ("flightreel", *PEERS)]
    row(name, f"{median(turn['bare'] for turn in turns):.0f}", *cells, f"{ratio:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv" / "framework-peers")
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--batches", type=int, default=30, help="of three runs each")
    options = parser.parse_args()
    sink = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    print(f"Added CPU microseconds per step in the whole process, median of {options.batches}\n")
    row("framework", "bare agent", "flightreel", *PEERS, "flightreel / cheapest peer")
    row(*["---"] * 6)
    with ModelServer(script) as model:
        for name in options.frameworks:
            compare(name, options, f"http://127.0.0.1:{sink.server_port}", model)


if __name__ == "__main__":
    main()
