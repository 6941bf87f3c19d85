"""Which shards each statement on run data reaches, on a Citus cluster with 32 of them.

    python -m benchmarks.shards [--statements]

It sends a load, does what people and chores do, and reads from the coordinator's log what each
statement made it send to the workers. It fails if something that concerns one run reaches several
shards for a reason that is not listed here.
"""

import argparse
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial

import psycopg
from starlette.testclient import TestClient

from benchmarks import citus, otlp_load
from flightreel_collector.collector import Collector
from flightreel_collector.debugger.retention import Expiry
from flightreel_collector.insights import triage
from flightreel_collector.settings import Settings
from flightreel_web.app import create_app

# Why a statement about one run asks every shard, by a pattern in its text.
REASONS = {
    r"WHERE.* runs\.replay_of (=|IN)": "its replays are other runs",
    r"WHERE.* runs\.caller ": "the runs that it started are other runs",
    r"WHERE.* runs\.thread_id =": "its conversation has other runs",
    r"WHERE.* aliases\.key (=|IN)": "an id that is given may be any run's external id",
    r"FROM drops WHERE drops\.time_ns": "every page warns of steps that were dropped lately",
}
_LOGGING = (
    *("log_statement = 'all'", "citus.log_remote_commands = on", "log_min_messages = notice"),
    *("client_min_messages = warning", "log_parameter_max_length = 0", "log_min_error_statement = error"),
)
_ENTRY = re.compile(r"^\S+ \S+ \S+ \[(\d+)\] (\w+):  (.*(?:\n\t.*)*)", re.MULTILINE)
_SHARD = re.compile(r"public\.(\w+)_(\d{6})\b")


@dataclass
class Statement:
    text: str
    reached: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Shards, by table."""

    @property
    def shards(self) -> int:
        return max(map(len, self.reached.values()), default=0)

    @property
    def reason(self) -> str | None:
        return next((reason for pattern, reason in REASONS.items() if re.search(pattern, self.text)), None)


def statements_in(log: str) -> list[Statement]:
    """Those that reached a shard."""
    found, latest = [], {}
    for session, level, text in _ENTRY.findall(log):
        if level == "LOG" and text.startswith(("statement: ", "execute ")):
            latest[session] = Statement(" ".join(text.partition(": ")[2].split()))
            found.append(latest[session])
        elif text.startswith("issuing ") and session in latest:
            for table, shard in _SHARD.findall(text):
                latest[session].reached[table].add(shard)
    return [each for each in found if each.shards]


def actions(client: TestClient, url: str) -> Iterator[tuple[str, bool, Callable[[], object]]]:
    """What is done, whether it concerns one run, and how."""

    def send(batches: list[otlp_load.Batch]) -> None:
        for batch in batches:
            headers = {"Content-Type": "application/x-protobuf"}
            client.post("/v1/traces", content=batch.body, headers=headers).raise_for_status()

    def get(*paths: str) -> None:
        for path in paths:
            client.get(path).raise_for_status()

    def load(traces: int, seed: int, per_request: int, shape: str = "agent") -> list[otlp_load.Batch]:
        return otlp_load.build_batches(otlp_load.generate(shape, traces, seed), per_request)

    first = next(otlp_load.generate("agent", 1, 2))
    run, step = first.trace_id.hex(), first.span_id.hex()
    api, live = f"/api/v1/runs/{run}", load(1, 2, 2)

    def annotate() -> None:
        client.patch(api, json={"pinned": True}).raise_for_status()
        client.post(f"{api}/notes", json={"step_id": step, "text": "Look."}).raise_for_status()
        client.post("/api/v1/feedback", json={"run": run, "name": "useful", "value": 1}).raise_for_status()

    def expire() -> None:
        with Collector(Settings(db=url, retention_age=timedelta(microseconds=1))) as collector:
            Expiry(collector)()

    yield "Ingest: requests of 512 spans, of many runs", False, partial(send, load(100, 1, 512))
    yield "Ingest: one run, two spans a request", True, partial(send, live)
    yield "Ingest: the same requests again", True, partial(send, live)
    yield "Ingest: one run of 200 spans, in large requests", True, partial(send, load(1, 3, 512, "long"))
    reads = ("", "/steps", f"/steps/{step}", f"/steps/{step}/chat", "/search?q=order", "/otlp", "/recording")
    yield "Reading a run through the API", True, partial(get, *(api + each for each in reads))
    yield "A run's page, and a step's", True, partial(get, f"/runs/{run}", f"/runs/{run}/steps/{step}")
    yield "A pin, a note and a score", True, annotate
    yield "Deleting a run", True, lambda: client.delete(api).raise_for_status()
    yield "The list, and a search", False, partial(get, "/api/v1/runs", "/api/v1/runs?q=order")
    figures = ("activity", "nodes", "failures", "costs", "threads")
    yield "Charts, nodes, failures, costs, threads", False, partial(get, *(f"/api/v1/{x}" for x in figures))
    yield "Grouping new failures", False, partial(triage.catch_up, client.app.state.collector)
    yield "Retention, one batch", False, expire


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--statements", action="store_true", help="prints those that reach several shards")
    options = parser.parse_args()
    if not citus.is_installed():
        print("This machine's Postgres has no Citus, so there is nothing to check.")
        return
    unexplained = []
    with citus.cluster(durable=False) as (url, nodes), open(nodes[0].folder / "log") as log:
        with psycopg.connect(url, autocommit=True) as connection:
            for setting in _LOGGING:
                connection.execute(f"ALTER DATABASE {connection.info.dbname} SET {setting}")
        print("| Action | Statements to one shard | To several | Because |\n|---|--:|--:|---|")
        with Collector(Settings(db=url)) as collector:
            # Outside its `with`, the client starts no chores, whose statements would mix with these.
            client = TestClient(create_app(collector), base_url="http://127.0.0.1")
            for name, of_one_run, act in actions(client, url):
                log.read()
                act()
                if not (statements := statements_in(log.read())):
                    sys.exit(f"The log shows no statement for: {name}")
                wide = [each for each in statements if each.shards > 1]
                reasons = {each.reason or "**unknown**" if of_one_run else "many runs" for each in wide}
                unexplained += [each.text for each in wide if of_one_run and not each.reason]
                because = "; ".join(sorted(reasons)).capitalize()
                print(f"| {name} | {len(statements) - len(wide)} | {len(wide)} | {because} |", flush=True)
                for each in wide if options.statements else ():
                    print(f"    {each.shards}: {each.text[:60]} ... {each.text[-200:]}")
    if unexplained:
        sys.exit("\n\n".join(["These concern one run, and reach several shards:", *unexplained]))


if __name__ == "__main__":
    main()
