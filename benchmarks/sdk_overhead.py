"""What recording costs the application, beside LangSmith, OpenInference and Langfuse, in one run.

Every SDK exports to a loopback sink that discards what it gets. flightreel's spool and masking are on.
Each has a process of its own, and they take turns with one that records nothing, so drift hits all alike.
The peers are installed with uv into the environment that --peers names, unless it exists.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path
from statistics import median, quantiles

HERE = Path(__file__).parent
PEERS = ("langsmith", "openinference", "langfuse")
PEER_PACKAGES = (
    "langfuse",
    "openinference-instrumentation-langchain",
    "opentelemetry-exporter-otlp-proto-http",
)
SHARED_PACKAGES = ("langchain", "langchain-core", "langgraph", "langsmith")
NAMES = {
    "flightreel": "flightreel",
    "langsmith": "LangSmith",
    "openinference": "OpenInference",
    "langfuse": "Langfuse",
}
SCENARIOS = {
    "1kb": "1 KB of fresh messages",
    "50kb": "50 KB",
    "50kb-growing": "50 KB, growing",
    "50kb-3-nodes": "50 KB, three nodes",
    "50kb-tools": "50 KB with tool calls and JSON, growing",
    "1kb-async": "1 KB, async",
    "50kb-async": "50 KB, async",
    "1kb-decorators": "1 KB, decorators",
    "1000-messages": "1,000 messages",
}
IMPORTS = {
    "flightreel": "import flightreel; flightreel.init()",
    "langsmith": "from langsmith import Client, traceable",
}
# What LangSmith's own server offers, so that its client takes its fastest path.
LANGSMITH_INFO = {
    "version": "0.18.0",
    "instance_flags": {"zstd_compression_enabled": True},
    "batch_ingest_config": {
        "use_multipart_endpoint": True,
        "size_limit": 100,
        "size_limit_bytes": 20 * 2**20,
        "scale_up_nthreads_limit": 16,
        "scale_up_qsize_trigger": 1000,
        "scale_down_nempty_trigger": 4,
    },
}


class Sink(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    received = 0

    def do_GET(self):
        self.answer(json.dumps(LANGSMITH_INFO).encode())

    def do_POST(self):
        if "Content-Length" in self.headers:
            Sink.received += len(self.rfile.read(int(self.headers["Content-Length"])))
        else:
            while size := int(self.rfile.readline(), 16):
                Sink.received += len(self.rfile.read(size + 2))
            self.rfile.readline()
        self.answer(b"")

    def answer(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Bench:
    def __init__(self, peers: Path, url: str, shared=SHARED_PACKAGES, others=PEER_PACKAGES):
        self.python = peers / "bin" / "python"
        self.url = url
        if not self.python.exists():
            uv = [sys.executable, "-m", "uv", "-q"]
            pinned = [f"{name}=={version(name)}" for name in shared]
            subprocess.run([*uv, "venv", "-p", sys.executable, peers], check=True)
            packages = [*pinned, *others, "-e", HERE.parent]
            subprocess.run([*uv, "pip", "install", "--compile-bytecode", "-p", peers, *packages], check=True)

    def run(self, *arguments):
        """In a clean environment, so that no SDK finds a key or an address of the user's."""
        with tempfile.TemporaryDirectory() as home:
            env = {"PATH": os.environ["PATH"], "HOME": home, "FLIGHTREEL_ENDPOINT": self.url}
            done = subprocess.run(
                [self.python, *map(str, arguments)], env=env, capture_output=True, text=True
            )
        if done.returncode:
            sys.exit(done.stderr)
        return json.loads(done.stdout)

    @contextmanager
    def worker(self, file, *arguments, **variables):
        """A process, in an environment as clean, that answers each line with one of JSON."""

        def ask(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline() or sys.exit(f"{file} {arguments} has failed."))

        with tempfile.TemporaryDirectory() as home:
            command = [self.python, HERE / file, *map(str, arguments)]
            env = {"PATH": os.environ["PATH"], "HOME": home, **variables}
            with subprocess.Popen(
                command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            ) as process:
                yield ask


def spread(figures, form):
    """The median, and the quartiles around it."""
    low, middle, high = quantiles(figures, method="inclusive") if len(figures) > 1 else figures * 3
    return f"{middle:{form}} ({low:{form}} to {high:{form}})"


def cpu(bench, peers, scenarios, rounds, scale):
    sdks = ("flightreel", *peers)

    def turn(scenario):
        """By SDK, what it adds on each side; and the bare graph's own cost."""
        bare, added = workers["bare"](scenario), {}
        for sdk in sdks:
            before = Sink.received
            added[sdk] = [spent - base for spent, base in zip(workers[sdk](scenario), bare, strict=True)]
            if Sink.received == before:
                sys.exit(f"{sdk} sent nothing, so it was not measured.")
        return added | {"bare": bare}

    print(f"Added CPU microseconds per node, calling thread / whole process: medians of {rounds} rounds.")
    print("The ratios are to the cheapest peer, with their quartiles.\n")
    row("Ten nodes, unless stated", "Bare", *map(NAMES.get, sdks), "Ratio, thread", "Ratio, process")
    row("---", *["--:"] * (len(sdks) + 3))
    with ExitStack() as stack:
        workers = {
            sdk: stack.enter_context(bench.worker("sdk_workloads.py", sdk, bench.url, scale))
            for sdk in ("bare", *sdks)
        }
        for scenario in scenarios:
            turns = [turn(scenario) for _ in range(rounds)]
            costs = {sdk: [median(each[sdk][side] for each in turns) for side in (0, 1)] for sdk in turns[0]}
            ratios = []
            for side in (0, 1):
                _, cheapest = min((costs[peer][side], peer) for peer in peers)
                ratios.append(
                    spread([each["flightreel"][side] / each[cheapest][side] for each in turns], ".2f")
                )
            cells = ["{:,.0f} / {:,.0f}".format(*costs[sdk]) for sdk in sdks]
            row(SCENARIOS[scenario], f"{costs['bare'][0]:,.0f}", *cells, *ratios)


def imports(bench, rounds):
    timed = "import time; began = time.process_time(); {}; print(time.process_time() - began)"
    turns = [
        {sdk: bench.run("-c", timed.format(code)) for sdk, code in IMPORTS.items()} for _ in range(rounds)
    ]
    row("Start", "CPU, ms")
    row("---", "--:")
    for sdk, code in IMPORTS.items():
        row(f"`{code}`", spread([each[sdk] * 1000 for each in turns], ".0f"))


def memory(bench, scale):
    print(f"Peak MiB after each tenth of {round(100_000 * scale):,} runs")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for state, url in ("up", bench.url), ("down", f"http://127.0.0.1:{refusing.getsockname()[1]}"):
            with bench.worker("sdk_workloads.py", "flightreel", url, scale) as ask:
                print(f"Collector {state}:", *(f"{peak:.0f}" for peak in ask("memory")))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv" / "sdk-peers")
    parser.add_argument("--against", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    parser.add_argument(
        "--parts", nargs="+", choices=("cpu", "import", "memory"), default=("cpu", "import", "memory")
    )
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    options = parser.parse_args()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench = Bench(options.peers, f"http://127.0.0.1:{server.server_port}")
    parts = {
        "cpu": lambda: cpu(bench, options.against, options.scenarios, options.rounds, options.scale),
        "import": lambda: imports(bench, options.rounds),
        "memory": lambda: memory(bench, options.scale),
    }
    for part in options.parts:
        parts[part]()
        print()


if __name__ == "__main__":
    main()
