"""Ingest, disk, idle memory and start, beside MLflow and Phoenix in one run.

    python -m benchmarks.collector [--servers flightreel mlflow] [--databases sqlite] [--loads agent]

One connection sends each load to a warmed-up server. The clock stops when a separate connection counts
every span, and for flightreel, when a search also finds the last one. Peers get a smaller load, which
favours them. They are installed with uv under --peers, unless they are there. A rate is the median
of the rounds, with the lowest and the highest.
"""

import argparse
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from statistics import median

import httpx

from benchmarks import otlp_load
from benchmarks.servers import PEERS, Running, install_peer, postgres_server, spread, started

# The shape, spans per request, and how many traces each server gets in a round.
LOADS = {
    "agent": ("agent", 512, {"flightreel": 500, "mlflow": 60, "phoenix": 15}),
    "small": ("small", 512, {"flightreel": 1000, "mlflow": 150, "phoenix": 30}),
    "long": ("long", 512, {"flightreel": 8, "mlflow": 1, "phoenix": 1}),
    "live": ("agent", 2, {"flightreel": 75, "mlflow": 12, "phoenix": 8}),
}
_PATIENCE_SECONDS = 600


@dataclass
class Result:
    start_seconds: float
    idle_mib: float
    spans_per_second: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    disk_per_raw_byte: dict[str, float] = field(default_factory=dict)


@cache
def prepared(shape: str, per_request: int, traces: int, seed: int) -> tuple[list[otlp_load.Batch], str]:
    """The requests, and the id of the last span."""
    spans = list(otlp_load.generate(shape, traces, seed, time.time_ns() - 3600 * 10**9))
    return otlp_load.build_batches(spans, per_request), spans[-1].span_id.hex()


def seconds_to_store(server: Running, batches: list[otlp_load.Batch], search_for: str | None) -> float:
    expected = server.stored_spans() + sum(batch.spans for batch in batches)
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        began = time.monotonic()
        report = otlp_load.send(server.url, batches, server.launch.headers, max_seconds=_PATIENCE_SECONDS)
        if report.spans != report.spans_offered:
            sys.exit(f"Not every span was acknowledged: {report}")
        while server.stored_spans() < expected:
            if time.monotonic() - began > _PATIENCE_SECONDS:
                sys.exit(f"Only {server.stored_spans()} of {expected} spans were stored.")
            time.sleep(0.02)
        if search_for and not client.get("/api/v1/runs", params={"q": search_for}).json()["items"]:
            sys.exit("The last span was stored, but a search does not find it.")
        return time.monotonic() - began


def measure(name: str, postgres_url: str | None, options: argparse.Namespace) -> Result:
    ours = name == "flightreel"
    with started(name, postgres_url, options.peers) as server:
        time.sleep(3)
        result = Result(server.start_seconds, server.resident_mib())
        warm_up, last = prepared("agent", 20, 3, 0)
        seconds_to_store(server, warm_up, last if ours else None)
        for number, load in enumerate(options.loads, 1):
            shape, per_request, traces = LOADS[load]
            count, before, raw_bytes = max(round(traces[name] * options.scale), 1), server.disk_bytes(), 0
            for turn in range(options.rounds):
                batches, last = prepared(shape, per_request, count, 1000 * number + turn)
                seconds = seconds_to_store(server, batches, last if ours else None)
                result.spans_per_second[load].append(sum(batch.spans for batch in batches) / seconds)
                raw_bytes += sum(batch.raw_bytes for batch in batches)
            result.disk_per_raw_byte[load] = (server.disk_bytes() - before) / raw_bytes
    return result


def show(database: str, results: dict[str, Result], loads: list[str]) -> None:
    print(f"\n| {database} | {' | '.join(results)} | times better than the best peer |")
    print("|---|" + "--:|" * (len(results) + 1))

    def row(title: str, values: list[list[float]], digits: int, more_is_better: bool = False) -> None:
        by_name = dict(zip(results, map(median, values), strict=True))
        ours, ratio = by_name.pop("flightreel", None), ""
        if ours and by_name:
            times = ours / max(by_name.values()) if more_is_better else min(by_name.values()) / ours
            ratio = f"{times:.1f}"
        print(f"| {title} | {' | '.join(spread(each, digits) for each in values)} | {ratio} |", flush=True)

    servers = results.values()
    for load in loads:
        row(f"`{load}`, spans per second", [each.spans_per_second[load] for each in servers], 0, True)
    for load in loads:
        row(f"`{load}`, disk per raw byte", [[each.disk_per_raw_byte[load]] for each in servers], 3)
    row("Idle memory, MiB", [[each.idle_mib] for each in servers], 0)
    row("Start on an empty database, seconds", [[each.start_seconds] for each in servers], 1)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    choices = {"servers": ["flightreel", *PEERS], "databases": ["sqlite", "postgres"], "loads": list(LOADS)}
    for name, values in choices.items():
        parser.add_argument(f"--{name}", nargs="+", choices=values, default=values)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every load")
    parser.add_argument("--peers", type=Path, default=Path(tempfile.gettempdir()) / "flightreel-peers")
    options = parser.parse_args()
    for name in sorted(set(options.servers) & set(PEERS)):
        install_peer(name, options.peers)
    for database in options.databases:
        with postgres_server() if database == "postgres" else nullcontext() as postgres_url:
            results = {name: measure(name, postgres_url, options) for name in options.servers}
        show(database, results, options.loads)


if __name__ == "__main__":
    main()
