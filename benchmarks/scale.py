"""Ingest, lists, filters and search with a tenth of the spans stored, and with all of them.

    python -m benchmarks.scale [--spans 1000000] [--shape small] [--databases sqlite]

Ingest is timed over the last half tenth before each size. Queries go over HTTP, first to an idle server
and then while one connection sends spans as fast as it takes them. Each figure is a median.
"""

import argparse
import itertools
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import nullcontext
from statistics import median

import httpx

from benchmarks import otlp_load
from benchmarks.servers import Running, postgres_server, started

_SPANS_PER_TRACE = {"small": 10, "agent": 20}
_SPANS_PER_PORTION = 5000
_REPEATS = 5
_ENGLISH, _CHINESE = otlp_load.vocabulary(False)[0], otlp_load.vocabulary(True)[0]

QUERIES = {
    "list": {},
    "status, no match": {"status": "cancelled"},
    "service, no match": {"service": "nowhere"},
    "duration, no match": {"min_duration_ms": 10**9},
    "thread": {"thread": "session-0"},
    "node": {"node": "node_3"},
    "tool and argument": {"tool": "lookup_order", "argument": _ENGLISH[3000]},
    "common word": {"q": "the"},
    "rare word": {"q": _ENGLISH[40_000]},
    "absent word": {"q": "zyzzyva"},
    "two frequent words": {"q": f"{_ENGLISH[300]} {_ENGLISH[301]}"},
    "common and rare word": {"q": f"the {_ENGLISH[5000]}"},
    "prefix": {"q": "structport*"},
    "phrase": {"q": '"of the"'},
    "Chinese, 2 characters": {"q": next(word for word in _CHINESE[200:] if len(word) == 2)},
    "Chinese, 4 characters": {"q": next(word for word in _CHINESE[200:] if len(word) == 4)},
}


def portions(shape: str) -> Iterator[list[otlp_load.Batch]]:
    """New spans without end, each portion later than the one before."""
    traces, start_ns = _SPANS_PER_PORTION // _SPANS_PER_TRACE[shape], time.time_ns() - 86_400 * 10**9
    for seed in itertools.count():
        yield otlp_load.build_batches(
            otlp_load.generate(shape, traces, seed, start_ns + seed * traces * 10**7)
        )


def fill(server: Running, source: Iterator[list[otlp_load.Batch]], size: int, timed: int) -> float:
    """Spans per second, over the last `timed` spans on the way to `size`."""
    stored, spans, seconds = server.stored_spans(), 0, 0.0
    while stored < size or not spans:
        report = otlp_load.send(server.url, next(source), max_seconds=600)
        stored += report.spans_offered
        if stored > size - timed:
            spans, seconds = spans + report.spans, seconds + report.seconds_to_last_ack
    if server.stored_spans() != stored:
        sys.exit(f"{stored} spans were sent, but {server.stored_spans()} are stored.")
    return spans / seconds


def milliseconds(client: httpx.Client, query: dict[str, object]) -> float:
    began = time.monotonic()
    client.get("/api/v1/runs", params=query).raise_for_status()
    return 1000 * (time.monotonic() - began)


def under_load(
    server: Running, client: httpx.Client, source: Iterator[list[otlp_load.Batch]]
) -> dict[str, float]:
    """Counts only queries that ran wholly while spans were being sent."""
    samples: dict[str, list[float]] = {name: [] for name in QUERIES}
    pending = list(QUERIES) * _REPEATS
    while pending:
        batches = [*next(source), *next(source)]
        sender = threading.Thread(target=otlp_load.send, args=(server.url, batches))
        sender.start()
        for turn in itertools.count():
            taken = milliseconds(client, QUERIES[pending[-1]])
            if sender.is_alive() or turn == 0:
                samples[pending.pop()].append(taken)
            if not pending or not sender.is_alive():
                break
        sender.join()
    return {name: median(taken) for name, taken in samples.items()}


def measure(database: str, postgres_url: str | None, spans: int, shape: str) -> None:
    source, rates, columns = portions(shape), {}, {}
    with started("flightreel", postgres_url) as server:
        client = httpx.Client(base_url=server.url, timeout=120, trust_env=False)
        for size in (spans // 10, spans):
            rates[size] = fill(server, source, size, spans // 20)
            idle = {
                name: median(milliseconds(client, query) for _ in range(_REPEATS))
                for name, query in QUERIES.items()
            }
            columns |= {f"{size:,}": idle, f"{size:,}, ingesting": under_load(server, client, source)}
        print(
            f"\n{database}, `{shape}`, {server.resident_mib():.0f} MiB resident at the end. Spans per second:"
        )
    print(", ".join(f"{rate:,.0f} at {size:,}" for size, rate in rates.items()))
    print(f"\n| Milliseconds | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name in QUERIES:
        print(f"| {name} | {' | '.join(f'{column[name]:.0f}' for column in columns.values())} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--spans", type=int, default=1_000_000)
    parser.add_argument(
        "--shape", choices=list(_SPANS_PER_TRACE), default="small", help="small makes more runs"
    )
    parser.add_argument(
        "--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"]
    )
    options = parser.parse_args()
    for database in options.databases:
        with postgres_server() if database == "postgres" else nullcontext() as postgres_url:
            measure(database, postgres_url, options.spans, options.shape)


if __name__ == "__main__":
    main()
