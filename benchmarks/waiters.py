"""What 200 open event streams and 50 idle runners cost a page, while runs keep arriving.

    python -m benchmarks.waiters [--databases sqlite] [--seconds 10]

Five runs arrive a second, and one long run grows, so every stream has something to say all the time.
"""

import argparse
import multiprocessing
import multiprocessing.synchronize
import statistics
import time
from contextlib import nullcontext

import httpx

from benchmarks.servers import Running, cpu_seconds, postgres_server, started
from tests.storage.spans import Trace, request_of
from tests.support.crowd import Crowd

_PAUSE_SECONDS = 0.2


def keep_crowd(url: str, run_id: str, gathered: multiprocessing.synchronize.Event) -> None:
    with Crowd(url, run_id) as crowd:
        gathered.set()
        crowd.wait_for(lambda: False)


def measure(server: Running, growing: Trace, seconds: float) -> tuple[float, float, float]:
    """A page's median and 95th percentile in milliseconds, and the server's share of a core."""
    times, root = [], growing.step("support")
    with httpx.Client(base_url=server.url, timeout=60, trust_env=False) as client:
        began, used = time.monotonic(), cpu_seconds(server.pid)
        while time.monotonic() - began < seconds:
            body = request_of(Trace().step("support"), growing.step("node", root)).SerializeToString()
            headers = {"content-type": "application/x-protobuf"}
            client.post("/v1/traces", content=body, headers=headers).raise_for_status()
            for _ in range(4):
                time.sleep(_PAUSE_SECONDS / 4)
                times.append(client.get("/runs").raise_for_status().elapsed.total_seconds() * 1000)
        share = (cpu_seconds(server.pid) - used) / (time.monotonic() - began)
    return statistics.median(times), statistics.quantiles(times, n=20)[-1], share


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"]
    )
    parser.add_argument("--seconds", type=float, default=10)
    options = parser.parse_args()
    print("| Database | Waiting | Runs page, median ms | 95th percentile | Server's share of a core |")
    print("|---|---|--:|--:|--:|")
    for database in options.databases:
        with (
            postgres_server() if database == "postgres" else nullcontext() as postgres_url,
            started("flightreel", postgres_url) as server,
        ):
            full_page = request_of(*(Trace().step("support") for _ in range(200))).SerializeToString()
            headers = {"content-type": "application/x-protobuf"}
            httpx.post(f"{server.url}/v1/traces", content=full_page, headers=headers, trust_env=False)
            growing, gathered = Trace(), multiprocessing.Event()
            measure(server, growing, 1)
            results = {"nothing": measure(server, growing, options.seconds)}
            # In a process of its own, so that it does not hold up the client that is timed.
            crowd = multiprocessing.Process(target=keep_crowd, args=(server.url, growing.id, gathered))
            crowd.start()
            try:
                assert gathered.wait(120), "The streams and runners did not connect."
                results["200 streams, 50 runners"] = measure(server, growing, options.seconds)
                assert crowd.is_alive(), "A stream or a runner failed."
            finally:
                crowd.kill()
        for waiting, (median, slow, share) in results.items():
            print(f"| {database} | {waiting} | {median:.1f} | {slow:.1f} | {share:.0%} |", flush=True)


if __name__ == "__main__":
    main()
