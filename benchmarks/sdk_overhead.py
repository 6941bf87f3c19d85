"""What recording costs the application, beside LangSmith, OpenInference and Langfuse, in one run.

Every SDK exports to a loopback sink that discards what it gets. flightreel's spool and masking are on.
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
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path
from statistics import median

HERE = Path(__file__).parent
PEERS = ("langsmith", "openinference", "langfuse")
PEER_PACKAGES = (
    "langfuse",
    "openinference-instrumentation-langchain",
    "opentelemetry-exporter-otlp-proto-http",
)
SHARED_PACKAGES = ("langchain", "langchain-core", "langgraph", "langsmith")
SCENARIOS = (
    *("1kb", "50kb", "50kb-growing", "50kb-3-nodes"),
    *("1kb-async", "50kb-async", "1kb-decorators", "1000-messages"),
)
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

    def workload(self, sdk, *arguments, url=None):
        return self.run(HERE / "sdk_workloads.py", sdk, url or self.url, *arguments)


def cpu(bench, peers, scenarios, rounds, scale):
    sdks = ("flightreel", *peers)
    samples = {sdk: [] for sdk in ("bare", *sdks)}
    sent = {}
    for _ in range(rounds):
        for sdk, taken in samples.items():
            Sink.received = 0
            taken.append(bench.workload(sdk, scale, *scenarios))
            sent[sdk] = Sink.received
            if sdk != "bare" and not Sink.received:
                sys.exit(f"{sdk} sent nothing, so it was not measured.")

    def cost(sdk, scenario):
        return [median(sample[scenario][side] for sample in samples[sdk]) for side in (0, 1)]

    print(f"Added CPU microseconds per node, calling thread / whole process, median of {rounds}\n")
    row("scenario", "bare graph", *sdks, "flightreel / cheapest peer")
    row(*["---"] * (len(sdks) + 3))
    for scenario in scenarios:
        bare = cost("bare", scenario)
        added = {
            sdk: [spent - base for spent, base in zip(cost(sdk, scenario), bare, strict=True)] for sdk in sdks
        }
        ratios = [added["flightreel"][side] / min(added[peer][side] for peer in peers) for side in (0, 1)]
        cells = ["{:.0f} / {:.0f}".format(*added[sdk]) for sdk in sdks]
        row(scenario, f"{bare[0]:.0f}", *cells, "{:.2f} / {:.2f}".format(*ratios))
    row("MB sent in a round", "", *(f"{sent[sdk] / 1e6:.1f}" for sdk in sdks), "")


def imports(bench, rounds):
    timed = "import time; began = time.process_time(); {}; print(time.process_time() - began)"
    spent = {
        sdk: median(bench.run("-c", timed.format(code)) for _ in range(rounds + 2)) * 1000
        for sdk, code in IMPORTS.items()
    }
    for sdk, code in IMPORTS.items():
        print(f"`{code}`: {spent[sdk]:.0f} ms of CPU")
    print(f"Ratio: {spent['flightreel'] / spent['langsmith']:.2f}")


def memory(bench, scale):
    print(f"Peak MiB after each tenth of {round(100_000 * scale):,} runs")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        for state, url in ("up", bench.url), ("down", f"http://127.0.0.1:{refusing.getsockname()[1]}"):
            peaks = bench.workload("flightreel", scale, "memory", url=url)
            print(f"Collector {state}:", *(f"{peak:.0f}" for peak in peaks))


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, default=HERE.parent / ".venv" / "sdk-peers")
    parser.add_argument("--against", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument(
        "--parts", nargs="+", choices=("cpu", "import", "memory"), default=("cpu", "import", "memory")
    )
    parser.add_argument("--rounds", type=int, default=3)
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
