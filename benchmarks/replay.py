"""How soon a replay starts and ends, with a collector, a runner and the application as real processes.

It times a short and a long LangGraph run, an early step against a late one, a batch, and a decision.
"""

import argparse
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import median

from flightreel.client import ApiError, Client, patiently
from flightreel.schema.batches import Batch
from flightreel.schema.replays import Pause, Replay
from flightreel.schema.runs import Run, Step

APP = """
import operator
import sys
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph

import flightreel

flightreel.init()


class State(TypedDict):
    steps: int
    notes: Annotated[list[str], operator.add]


@flightreel.tool(read_only=True)
def look_up(page):
    return f"Page {page}. " * 20


def work(state: State):
    return {"notes": [look_up(len(state["notes"]))]}


def route(state: State):
    return "work" if len(state["notes"]) < state["steps"] else "__end__"


builder = StateGraph(State).add_node(work).add_edge(START, "work")
builder.add_conditional_edges("work", route)
graph = builder.compile(name="reader")

if __name__ == "__main__":
    for steps in sys.argv[1:]:
        graph.invoke({"steps": int(steps), "notes": []}, {"recursion_limit": 10_000})
    flightreel.flush(120)
"""
REST_SECONDS = 1.0
"""Between replays, as between two presses of the button: the runner has a child waiting."""


@contextmanager
def command(*arguments, **options):
    process = subprocess.Popen([sys.executable, "-m", "flightreel", *arguments], **options)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def finished(client: Client, replay: Replay) -> Replay:
    while not replay.ended:
        replay = client.get(Replay, f"/replays/{replay.id}", wait=5)
    assert replay.status == "ok", replay.error
    return replay


def first_node_start(client: Client, replay: Replay) -> float:
    steps = client.items(Step, f"/runs/{replay.run_id}/steps")
    return min(step.start_ns for step in steps if step.kind == "node") / 1e9


def time_replay(client: Client, run: Run, step: str, scope: str) -> tuple[float, float]:
    """Seconds from the request to the first node's start, and to the stored result."""
    time.sleep(REST_SECONDS)
    asked = time.time()
    replay = finished(
        client, client.post(Replay, "/replays", {"run_id": run.id, "step_id": step, "scope": scope})
    )
    ended = time.time()
    return first_node_start(client, replay) - asked, ended - asked


def time_decision(client: Client, run: Run) -> float:
    request = {"run_id": run.id, "step_id": "work", "scope": "node", "breakpoints": [{"node": "work"}]}
    replay = client.post(Replay, "/replays", request)
    while not (waiting := list(client.items(Pause, "/pauses", run=replay.run_id))):
        assert not client.get(Replay, f"/replays/{replay.id}", wait=5).ended
    time.sleep(REST_SECONDS)
    decided = time.time()
    client.post(Pause, f"/pauses/{waiting[0].id}", {"action": "continue"})
    return first_node_start(client, finished(client, replay)) - decided


def time_batch(client: Client, runs: list[Run]) -> float:
    time.sleep(REST_SECONDS)
    asked = time.perf_counter()
    batch = client.post(Batch, "/batches", {"node": "work", "run_ids": [run.id for run in runs]})
    while batch.status == "running":
        batch = client.get(Batch, f"/batches/{batch.id}", done=batch.done, wait=5)
    assert batch.verdicts["unchanged"] == len(runs), batch.items[0]
    return time.perf_counter() - asked


def wait_for_runner(client: Client) -> None:
    def look() -> None:
        if not client.request("GET", "/runners")["items"]:
            raise ApiError("The runner did not connect.")

    patiently(look, 120)


def measure(client: Client, long: Run, short: list[Run], repeats: int) -> None:
    for _ in range(3):  # until the fork server is up
        time_replay(client, short[0], "work", "node")
    print(f"{'Median of ' + str(repeats):<44}{'first step':>12}{'result':>12}")
    for title, run, step, scope in (
        ("3 nodes, one node", short[0], "work#2", "node"),
        ("3 nodes, downstream", short[0], "work#1", "downstream"),
        ("200 nodes, node 2 alone", long, "work#2", "node"),
        ("200 nodes, node 199 alone", long, "work#199", "node"),
        ("200 nodes, downstream from node 2", long, "work#2", "downstream"),
    ):
        starts, ends = zip(*(time_replay(client, run, step, scope) for _ in range(repeats)), strict=True)
        print(f"{title:<44}{median(starts) * 1000:>9.0f} ms{median(ends) * 1000:>9.0f} ms")
    decisions = [time_decision(client, short[0]) for _ in range(repeats)]
    print(f"{'A decision reaches the waiting run':<44}{median(decisions) * 1000:>9.0f} ms")
    print(f"{f'A batch of {len(short)} served replays':<44}{'':>12}{time_batch(client, short):>10.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--db", help="An empty database. Default: a temporary SQLite file.")
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--batch", type=int, default=200)
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = Client(f"http://127.0.0.1:{port}")
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        Path(folder, "reader.py").write_text(APP)
        env = os.environ | {"FLIGHTREEL_ENDPOINT": client.endpoint, "FLIGHTREEL_SPOOL": f"{folder}/spool"}
        there = {"cwd": folder, "env": env, "stdout": subprocess.DEVNULL}
        database = options.db or f"sqlite:///{folder}/flightreel.db"
        stack.enter_context(command("serve", "--port", str(port), "--db", database, **there))
        patiently(lambda: client.send("GET", "/readyz"), 60)
        subprocess.run([sys.executable, "reader.py", "200", *["3"] * options.batch], check=True, **there)
        stack.enter_context(command("runner", "reader.py", stderr=subprocess.DEVNULL, **there))
        wait_for_runner(client)
        *short, long = client.items(Run, "/runs")
        measure(client, long, short, options.repeats)


if __name__ == "__main__":
    main()
