"""What one span costs in CPU time and disk, and what that makes for a day of them. Linux only.

    python -m benchmarks.sizing [--databases postgres] [--loads agent] [--scale 1]

CPU time is read from the kernel, for the server and for all of Postgres's processes. It includes a
vacuum and a checkpoint at the end, so that work which Postgres puts off is counted.
"""

import argparse
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass

import psycopg

from benchmarks import otlp_load
from benchmarks.collector import LOADS, prepared
from benchmarks.servers import Running, cpu_seconds, postgres_cpu_seconds, postgres_server, started

_DAY = 86_400


@dataclass
class Cost:
    """Of one span."""

    sent_bytes: float
    server_seconds: float
    database_seconds: float
    disk_bytes: float


def totals(server: Running) -> tuple[float, float, int]:
    if server.db_url.startswith("sqlite"):
        return cpu_seconds(server.pid), 0, server.disk_bytes()
    with psycopg.connect(server.db_url, autocommit=True) as connection:
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")
    return cpu_seconds(server.pid), postgres_cpu_seconds(server.db_url), server.disk_bytes()


def measure(postgres_url: str | None, load: str, scale: float) -> Cost:
    shape, per_request, traces = LOADS[load]
    batches, _ = prepared(shape, per_request, max(round(2 * traces["flightreel"] * scale), 1), 1)
    spans = sum(batch.spans for batch in batches)
    with started("flightreel", postgres_url) as server:
        otlp_load.send(server.url, prepared("agent", 20, 3, 0)[0])
        time.sleep(1)
        before, stored = totals(server), server.stored_spans()
        otlp_load.send(server.url, batches, max_seconds=600)
        after = totals(server)
        if server.stored_spans() != stored + spans:
            sys.exit("Not every span was stored.")
    used = ((end - start) / spans for start, end in zip(before, after, strict=True))
    return Cost(sum(batch.raw_bytes for batch in batches) / spans, *used)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"]
    )
    parser.add_argument("--loads", nargs="+", choices=list(LOADS), default=["agent", "small", "live"])
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every load")
    options = parser.parse_args()
    print("| Database | Load | Bytes sent | Server CPU, µs | Postgres CPU, µs | Bytes on disk |")
    print("|---|---|--:|--:|--:|--:|")
    costs = {}
    for database in options.databases:
        with postgres_server() if database == "postgres" else nullcontext() as postgres_url:
            for load in options.loads:
                cost = costs[database, load] = measure(postgres_url, load, options.scale)
                postgres = f"{cost.database_seconds * 1e6:,.0f}" if postgres_url else ""
                print(
                    f"| {database} | `{load}` | {cost.sent_bytes:,.0f} | {cost.server_seconds * 1e6:,.0f} "
                    f"| {postgres} | {cost.disk_bytes:,.0f} |",
                    flush=True,
                )
    if cost := costs.get(("postgres", "agent")):
        print("\nCalculated for `agent` on Postgres, at the day's average rate:\n")
        print("| Spans a day | A second | Server cores | Postgres cores | Disk a day, GB |")
        print("|--:|--:|--:|--:|--:|")
        for spans in (10**6, 10**7, 10**8, 10**9):
            rate = spans / _DAY
            print(
                f"| {spans:,} | {rate:,.0f} | {rate * cost.server_seconds:.2g} "
                f"| {rate * cost.database_seconds:.2g} | {spans * cost.disk_bytes / 1e9:,.1f} |"
            )


if __name__ == "__main__":
    main()
