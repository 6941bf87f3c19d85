"""Ingest with one worker and with two, on SQLite, on Postgres and, where it is installed, on Citus.

    python -m benchmarks.scale_out [--databases postgres citus] [--loads agent] [--workers 1 2]

Eight connections send at once, each with runs of its own. The sender, the server and the database share
this machine's cores, so CPU time is given too: it shows what more cores could do. Linux only.
"""

import argparse
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

from benchmarks import citus, otlp_load
from benchmarks.collector import prepared
from benchmarks.servers import Running, cpu_seconds, postgres_cpu_seconds, postgres_server, spread, started

CONNECTIONS = 8
# Spans per request, and traces for each connection in a round.
LOADS = {"agent": (512, 36), "live": (2, 5)}


@contextmanager
def database(name: str) -> Iterator[tuple[str | None, list[str]]]:
    """Its URL, and those of its Postgres servers, a coordinator first."""
    if name == "citus":
        with citus.cluster() as (url, nodes):
            yield url, [node.url for node in nodes]
    elif name == "postgres":
        with postgres_server() as url:
            yield url, [url]
    else:
        yield None, []


def send_at_once(server: Running, shares: Sequence[Sequence[otlp_load.Batch]]) -> tuple[int, float]:
    """How many spans were stored, and in how many seconds."""
    spans, before = sum(batch.spans for share in shares for batch in share), server.stored_spans()
    began = time.monotonic()
    with ThreadPoolExecutor(len(shares)) as pool:
        reports = list(pool.map(lambda share: otlp_load.send(server.url, share, max_seconds=600), shares))
    seconds = time.monotonic() - began
    if server.stored_spans() != before + spans or any(set(each.statuses) != {"200"} for each in reports):
        sys.exit(f"Not every span was stored at the first try: {[each.statuses for each in reports]}")
    return spans, seconds


def measure(
    server: Running, nodes: list[str], load: str, seeds: Iterator[int], options: argparse.Namespace
) -> list[str]:
    def shares(traces: int) -> list[list[otlp_load.Batch]]:
        return [prepared("agent", per_request, traces, next(seeds))[0] for _ in range(CONNECTIONS)]

    def used() -> list[float]:
        return [cpu_seconds(server.pid), *map(postgres_cpu_seconds, nodes)]

    per_request, traces = LOADS[load]
    send_at_once(server, shares(1))
    rounds = [shares(max(round(traces * options.scale), 1)) for _ in range(options.rounds)]
    before = used()
    sent = [send_at_once(server, each) for each in rounds]
    total = sum(spans for spans, _ in sent)
    micros = [(end - start) / total * 1e6 for start, end in zip(before, used(), strict=True)]
    costs = (f"{sum(part):,.0f}" if part else "" for part in (micros[:1], micros[1:2], micros[2:]))
    return [spread([spans / seconds for spans, seconds in sent]), *costs]


def wait_until_idle(server: Running) -> None:
    """One worker answers while another is still starting."""
    used = 0.0
    while (now := cpu_seconds(server.pid)) - used > 0.02:
        used = now
        time.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    databases = ["sqlite", "postgres", *(["citus"] if citus.is_installed() else [])]
    parser.add_argument("--databases", nargs="+", choices=databases, default=databases)
    parser.add_argument("--loads", nargs="+", choices=list(LOADS), default=list(LOADS))
    parser.add_argument("--workers", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every load")
    options = parser.parse_args()
    costs = "Server CPU, µs a span | Postgres or coordinator | Citus's workers"
    print(f"| Database | Workers | Load | Spans per second | {costs} |\n|---|--:|---|--:|--:|--:|--:|")
    for name in options.databases:
        seeds = count(1)
        with database(name) as (url, nodes):
            for workers in options.workers:
                with started("flightreel", options=("--workers", str(workers)), db_url=url) as server:
                    wait_until_idle(server)
                    for load in options.loads:
                        cells = " | ".join(measure(server, nodes, load, seeds, options))
                        print(f"| {name} | {workers} | `{load}` | {cells} |", flush=True)


if __name__ == "__main__":
    main()
