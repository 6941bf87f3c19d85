"""What sign-in costs ingest, and what open streams and idle runners cost a page.

    python -m benchmarks.access [--databases sqlite postgres] [--scale 1]

Two servers, one with --auth, get the same requests in turn, and each goes first half of the time. The
figure is the ratio of their total times, and beside it the median ratio of a pair of requests, which a
busy machine disturbs less. Pages are timed the same way, with the crowd on one of two servers with --auth.
"""

import argparse
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse
from statistics import median

from benchmarks.collector import prepared
from benchmarks.servers import Running, postgres_server, started
from flightreel_collector.access import keys
from flightreel_collector.access.roles import LOCAL_USER, Role
from flightreel_collector.collector import Collector
from flightreel_collector.settings import Settings

# Spans per request, and traces.
LOADS = {"batches of 512": (512, 1500), "batches of 2": (2, 150)}
STREAMS, RUNNERS, PAGE_LOADS = 200, 50, 200


class Caller:
    def __init__(self, server: Running, key: str | None) -> None:
        self.connection = HTTPConnection(server.url.removeprefix("http://"), timeout=60)
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    def open(self, method: str, path: str, body: bytes | None = None, kind: str = "json") -> HTTPResponse:
        self.connection.request(method, path, body, self._headers | {"Content-Type": f"application/{kind}"})
        response = self.connection.getresponse()
        if response.status >= 300:
            raise HTTPException(f"{method} {path} was answered {response.status}.")
        return response

    def export(self, body: bytes) -> None:
        if refusal := self.open("POST", "/v1/traces", body, "x-protobuf").read():
            raise HTTPException(f"Spans were refused: {refusal!r}")

    def load_page(self) -> None:
        self.open("GET", "/runs").read()


def new_keys(server: Running, role: Role, count: int = 1) -> list[str]:
    with Collector(Settings(db=server.db_url)) as collector:
        return [keys.create_key(collector, LOCAL_USER, keys.KeyRequest(role=role)).key for _ in range(count)]


def compare(label: str, pairs: Sequence[Sequence[Callable[[], None]]]) -> None:
    times: tuple[list[float], list[float]] = ([], [])
    for number, pair in enumerate(pairs):
        for side in (0, 1) if number % 2 else (1, 0):
            began = time.perf_counter()
            pair[side]()
            times[side].append(time.perf_counter() - began)
    total, typical = sum(times[1]) / sum(times[0]), median(b / a for a, b in zip(*times, strict=True))
    each = " and ".join(f"{median(side) * 1000:.2f}" for side in times)
    print(f"{label:<44} total {total - 1:+.1%}   median {typical - 1:+.1%}   ({each} ms)", flush=True)


def measure_ingest(database: str, postgres_url: str | None, scale: float) -> None:
    with (
        started("flightreel", postgres_url) as plain,
        started("flightreel", postgres_url, options=("--auth",)) as guarded,
    ):
        callers = Caller(plain, None), Caller(guarded, *new_keys(guarded, Role.INGEST))
        for batch in prepared("agent", 20, 5, 0)[0]:
            for caller in callers:
                caller.export(batch.body)
        for seed, (name, (per_request, traces)) in enumerate(LOADS.items(), 1):
            batches, _ = prepared("agent", per_request, max(round(traces * scale), 1), seed)
            pairs = [[partial(caller.export, batch.body) for caller in callers] for batch in batches]
            compare(f"{database}, sign-in, {name}", pairs)


def measure_crowd(database: str, postgres_url: str | None, scale: float) -> None:
    with ExitStack() as stack:
        quiet, crowded = (
            stack.enter_context(started("flightreel", postgres_url, options=("--auth",))) for _ in range(2)
        )
        callers = [Caller(server, *new_keys(server, Role.DEVELOPER)) for server in (quiet, crowded)]
        for caller in callers:
            for batch in prepared("agent", 512, 100, 0)[0]:
                caller.export(batch.body)
            caller.load_page()
        streams = [
            Caller(crowded, key).open("GET", "/live?runs=true")
            for key in new_keys(crowded, Role.VIEWER, STREAMS)
        ]
        runners = []
        for key in new_keys(crowded, Role.RUNNER, RUNNERS):
            runners.append(threading.Thread(target=idle_runner, args=(Caller(crowded, key),), daemon=True))
            runners[-1].start()
            time.sleep(0.1)  # spreads their five-second polls evenly
        pairs = [[caller.load_page for caller in callers]] * max(round(PAGE_LOADS * scale), 1)
        compare(f"{database}, page, {len(streams)} streams and {RUNNERS} runners", pairs)
        if not all(runner.is_alive() for runner in runners):
            raise HTTPException("A runner was refused.")


def idle_runner(caller: Caller) -> None:
    path = f"/api/v1/runner/runners/{secrets.token_hex(16)}"
    caller.open("PUT", path, b'{"name": "idle", "app": "app"}').read()
    with suppress(ConnectionError):  # The server is killed at the end.
        while True:
            caller.open("POST", f"{path}/poll?wait=5", b"{}").read()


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
            measure_crowd(database, postgres_url, options.scale)


if __name__ == "__main__":
    main()
