"""CPU that recording adds to one query and to a Redis GET, on the calling thread, beside Tusk Drift.

    python -m benchmarks.data_overhead [--queries 1000]

Each recorder has a process of its own, in which psycopg 3 fetches rows of four columns from Postgres on
loopback, and redis-py a short text from Redis. The median of a process with no recorder is subtracted.
Both recorders keep every row, and write to local files. Each figure is a median, with its quartiles.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import product
from pathlib import Path

ROWS = (1, 100)
CACHED = "Shipped on Monday"
TABLE = """CREATE TABLE orders AS SELECT n AS id, 'Customer ' || n AS customer, n * 1.5::float AS amount,
    'Deliver order ' || n || ' to the office' AS note FROM generate_series(1, 100) n"""


def flightreel_runs():
    import flightreel
    from flightreel.core.spanformat import Kind
    from flightreel.recording import start_step

    flightreel.init()

    @contextmanager
    def run():
        with start_step(Kind.GRAPH, "benchmark", None) as step:
            yield
        step.finish(None)

    return run, lambda: flightreel.flush(120)


def tusk_runs():
    os.environ["TUSK_DRIFT_MODE"] = "RECORD"
    from drift import TuskDrift
    from drift.core.tracing.span_utils import CreateSpanOptions, SpanUtils
    from opentelemetry.trace import SpanKind

    sdk = TuskDrift.initialize(sampling_rate=1.0, log_level="error")
    sdk.mark_app_as_ready()

    @contextmanager
    def run():
        request = SpanUtils.create_span(CreateSpanOptions(name="benchmark", kind=SpanKind.SERVER))
        with SpanUtils.with_span(request):
            yield
        request.span.end()

    return run, sdk.shutdown


def measure(recorder: str, url: str, port: int, count: int) -> None:
    start = {"none": lambda: (nullcontext, list), "flightreel": flightreel_runs, "tusk": tusk_runs}[recorder]
    run, end = start()
    import psycopg
    import redis

    def query(rows):
        with connection.cursor() as cursor:
            cursor.execute("SELECT * FROM orders LIMIT %s", [rows])
            cursor.fetchall()

    quartiles, cache = {}, redis.Redis("127.0.0.1", port)
    cases = {f"{rows} rows": partial(query, rows) for rows in ROWS} | {"GET": lambda: cache.get("order:1")}
    with psycopg.connect(url, autocommit=True) as connection:
        for (case, ask), (where, within) in product(
            cases.items(), [("inside", run), ("outside", nullcontext)]
        ):
            spent = []
            for _ in range(count // 20):
                with within():
                    for _ in range(20):
                        began = time.thread_time_ns()
                        ask()
                        spent.append(time.thread_time_ns() - began)
            quartiles[f"{case}, {where}"] = [ns / 1000 for ns in statistics.quantiles(spent)]
    end()
    print(json.dumps(quartiles))


def main() -> None:
    import psycopg
    import redis

    from tests.support.environments import python_with
    from tests.support.postgres import Postgres
    from tests.support.sink import Sink
    from tests.support.stores import Redis

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--queries", type=int, default=1000)
    count = max(parser.parse_args().queries, 20) // 20 * 20
    tusk = python_with("tusk", Path(__file__).with_name("tusk-requirements.txt"))
    database, found = Postgres(), {}
    try:
        with psycopg.connect(database.url) as connection:
            connection.execute(TABLE)
        with tempfile.TemporaryDirectory() as folder, Sink() as sink, Redis() as cache:
            redis.Redis("127.0.0.1", cache.port).set("order:1", CACHED)
            env = os.environ | {
                "FLIGHTREEL_SPOOL": folder,
                "FLIGHTREEL_ENDPOINT": sink.url,
                "TUSK_ANALYTICS_DISABLED": "1",
            }
            env.pop("TUSK_API_KEY", None)
            for recorder, python in (
                ("none", sys.executable),
                ("flightreel", sys.executable),
                ("tusk", tusk),
            ):
                command = [python, "-P", __file__, recorder, database.url, str(cache.port), str(count)]
                done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, check=True)
                found[recorder] = json.loads(done.stdout.splitlines()[-1])
            ours = sum(len(steps) - 1 for steps in sink.runs())
            traces = "".join(file.read_text() for file in Path(folder).rglob("*.jsonl"))
            theirs = min(traces.count("Deliver order 1 "), traces.count("order:1"))
            if ours != count * (len(ROWS) + 1) or not theirs:
                raise SystemExit(
                    f"Only {ours} queries were recorded by flightreel, and {theirs} by Tusk Drift."
                )
    finally:
        database.close()
    print(f"{'call, run':<18}{'bare µs':>10}{'flightreel adds':>30}{'Tusk Drift adds':>30}")
    for case, (_, bare, _) in found["none"].items():
        ours, theirs = (
            "{1:,.0f} ({0:,.0f} to {2:,.0f})".format(*(spent - bare for spent in found[recorder][case]))
            for recorder in ("flightreel", "tusk")
        )
        print(f"{case:<18}{bare:>10.0f}{ours:>30}{theirs:>30}")


if __name__ == "__main__":
    measure(*sys.argv[1:3], *map(int, sys.argv[3:])) if sys.argv[1:2] in (
        ["none"],
        ["flightreel"],
        ["tusk"],
    ) else main()
