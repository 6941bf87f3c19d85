"""What sign-in costs ingest.

    python -m benchmarks.access [--databases sqlite postgres] [--scale 1]

Two servers, one with --auth, get the same requests in turn, and each goes first half of the time. The
figure is the ratio of their total times in each fifth of the load: the median, the lowest and the highest.
Beside it is the median ratio of a pair of requests, which a busy machine disturbs less.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from http.client import HTTPConnection, HTTPException
from statistics import median

from benchmarks.collector import prepared
from benchmarks.servers import Running, postgres_server, spread, started
from flightreel_collector.access import keys
from flightreel_collector.collector import Collector
from flightreel_collector.roles import LOCAL_USER, Role
from flightreel_collector.settings import Settings

# Spans per request, and traces.
LOADS = {"batches of 512": (512, 1000), "batches of 2": (2, 250)}
_PARTS = 5


class Producer:
    def __init__(self, server: Running) -> None:
        with Collector(Settings(db=server.db_url)) as collector:
            key = keys.create_key(collector, LOCAL_USER, keys.KeyRequest(role=Role.INGEST)).key
        self._connection = HTTPConnection(server.url.removeprefix("http://"), timeout=60)
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/x-protobuf"}

    def export(self, body: bytes) -> None:
        self._connection.request("POST", "/v1/traces", body, self._headers)
        response = self._connection.getresponse()
        if (refusal := response.read()) or response.status != 200:
            raise HTTPException(f"Spans were refused with {response.status}: {refusal!r}")


def compare(label: str, pairs: Sequence[Sequence[Callable[[], None]]]) -> None:
    times: tuple[list[float], list[float]] = ([], [])
    for number, pair in enumerate(pairs):
        for side in (0, 1) if number % 2 else (1, 0):
            began = time.perf_counter()
            pair[side]()
            times[side].append(time.perf_counter() - began)
    size = -(-len(pairs) // _PARTS)
    parts = [slice(start, start + size) for start in range(0, len(pairs), size)]
    added = spread([100 * (sum(times[1][part]) / sum(times[0][part]) - 1) for part in parts], 1)
    typical = median(b / a for a, b in zip(*times, strict=True))
    each = " and ".join(f"{median(side) * 1000:.2f}" for side in times)
    print(f"{label:<44} adds {added} %   median {typical - 1:+.1%}   ({each} ms)", flush=True)


def measure_ingest(database: str, postgres_url: str | None, scale: float) -> None:
    with (
        started("flightreel", postgres_url) as plain,
        started("flightreel", postgres_url, options=("--auth",)) as guarded,
    ):
        callers = Producer(plain), Producer(guarded)
        for batch in prepared("agent", 20, 5, 0)[0]:
            for caller in callers:
                caller.export(batch.body)
        for seed, (name, (per_request, traces)) in enumerate(LOADS.items(), 1):
            batches, _ = prepared("agent", per_request, max(round(traces * scale), 1), seed)
            pairs = [[partial(caller.export, batch.body) for caller in callers] for batch in batches]
            compare(f"{database}, sign-in, {name}", pairs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--databases", nargs="+", choices=("sqlite", "postgres"), default=("sqlite", "postgres")
    )
    parser.add_argument("--scale", type=float, default=1, help="Multiplies the loads.")
    options = parser.parse_args()
    for database in options.databases:
        with postgres_server() if database == "postgres" else nullcontext() as postgres_url:
            measure_ingest(database, postgres_url, options.scale)


if __name__ == "__main__":
    main()
