"""What recording costs on each framework in frameworks/, beside OpenInference and its own tracing.

A step is a model call or a tool call. The model is scripted, and answers over loopback from this process.
These frameworks work in several threads, so the calling thread is all of them but the one that exports.
Each framework and its peers are installed with uv into an environment below --peers, unless that exists.
"""

import argparse
import runpy
import threading
from contextlib import ExitStack
from http.server import ThreadingHTTPServer
from pathlib import Path

from benchmarks.agent_overhead import COLUMNS, compare, heading
from benchmarks.framework_workloads import TEXT, TOOL_CALLS
from benchmarks.sdk_overhead import HERE, Bench, Sink
from tests.support.model_server import ModelServer, tool_call

FRAMEWORKS = {file.stem.removeprefix("with_"): file for file in sorted(HERE.glob("frameworks/with_*.py"))}


def script(request):
    done = sum(message["role"] == "tool" for message in request["messages"])
    return TEXT[:500] if done >= TOOL_CALLS else tool_call("lookup", order=f"A{done}")


def measure(name, options, sink, model):
    file = FRAMEWORKS[name]
    packages = (*runpy.run_path(file)["PACKAGES"], "opentelemetry-exporter-otlp-proto-http")
    bench = Bench(options.peers / name, sink, (), packages)
    with ExitStack() as stack:
        workers = {
            each: stack.enter_context(bench.worker("framework_workloads.py", file, each, sink, **model.env))
            for each in ("bare", "flightreel", *COLUMNS)
        }
        compare(name, workers, "", options.batches)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv" / "framework-peers")
    parser.add_argument("--frameworks", nargs="+", choices=FRAMEWORKS, default=list(FRAMEWORKS))
    parser.add_argument("--batches", type=int, default=30, help="of three runs each")
    options = parser.parse_args()
    sink = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=sink.serve_forever, daemon=True).start()
    heading("Framework", options.batches, "the application's threads")
    with ModelServer(script) as model:
        for name in options.frameworks:
            measure(name, options, f"http://127.0.0.1:{sink.server_port}", model)


if __name__ == "__main__":
    main()
