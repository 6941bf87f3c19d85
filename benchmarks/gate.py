"""How long the gate takes on 200 runs, and 1,000 served replays of a ten-step run, as a user starts them."""

import argparse
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.replay import command, wait_for_runner
from flightreel.client import Client, patiently

COMMON = """
import sys

import flightreel

flightreel.init()


@flightreel.tool
def look_up(page):
    return f"Page {page}. " * 20
"""
APPS = {
    "LangGraph": """
import operator
from typing import Annotated, TypedDict

from langgraph.graph import START, StateGraph


class State(TypedDict):
    first: int
    notes: Annotated[list[str], operator.add]


def work(state: State):
    return {"notes": [look_up(state["first"] + len(state["notes"]))]}


def finish(state: State):
    return {"notes": ["done"]}


builder = StateGraph(State).add_node(work).add_node(finish).add_edge(START, "work")
builder.add_conditional_edges("work", lambda state: "work" if len(state["notes"]) < 4 else "finish")
graph = builder.compile(name="reader")


def run(first):
    graph.invoke({"first": first, "notes": []})
""",
    "Plain Python": """
@flightreel.node
def work(page):
    return [look_up(page)]


@flightreel.node
def finish(notes):
    return {"notes": ["done"]}


@flightreel.graph
def run(first):
    return finish([note for page in range(4) for note in work(first + page)])
""",
}
MAIN = """

if __name__ == "__main__":
    for first in range(int(sys.argv[1])):
        run(first)
    flightreel.flush(120)
"""


def cpu_of_tree() -> float:
    """Of this process's finished children, and of the collector and the runner, which are still there."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, pending = ended.ru_utime + ended.ru_stime, [str(os.getpid())]
    while pending:
        for children in Path(f"/proc/{pending.pop()}/task").glob("*/children"):
            for pid in children.read_text().split():
                fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
                seconds += sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
                pending.append(pid)
    return seconds


def timed(arguments: list[str], runs: int, verdict: str, there: dict) -> tuple[float, float]:
    how_many = "--times" if arguments[0] == "replay" else "--last"
    began, cpu = time.perf_counter(), cpu_of_tree()
    attempt = [sys.executable, "-m", "flightreel", *arguments, "--json", how_many, str(runs)]
    done = subprocess.run(attempt, **there | {"stdout": subprocess.PIPE})
    spent = time.perf_counter() - began, cpu_of_tree() - cpu
    assert json.loads(done.stdout)["verdicts"][verdict] == runs, done.stdout[:2000]
    return spent


def show(title: str, arguments: list[str], runs: int, verdict: str, there: dict) -> None:
    """The same command on one run stands for starting up and importing the application."""
    start, whole = (timed(arguments, count, verdict, there) for count in (1, runs))
    wall, cpu = (all_of_it - first for all_of_it, first in zip(whole, start, strict=True))
    print(f"{title:<52}{whole[0]:>8.1f} s{wall:>12.1f} s{cpu:>12.1f} s", flush=True)


def measure(name: str, options: argparse.Namespace) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = Client(f"http://127.0.0.1:{port}")
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder := home / "reader").mkdir()
        (app := folder / "reader.py").write_text(source := COMMON + APPS[name] + MAIN)
        env = os.environ | {"FLIGHTREEL_ENDPOINT": client.endpoint, "FLIGHTREEL_SPOOL": f"{home}/spool"}
        there = {"cwd": folder, "env": env, "stdout": subprocess.DEVNULL}
        who = ("-c", "user.name=bench", "-c", "user.email=bench@example.com")
        for arguments in (["init", "-q", "-b", "main"], ["add", "."], [*who, "commit", "-m", "First"]):
            subprocess.run(["git", *arguments], check=True, **there)
        stack.enter_context(command("serve", "--port", str(port), "--db", f"sqlite:///{home}/a.db", **there))
        patiently(lambda: client.send("GET", "/readyz"), 60)
        subprocess.run([sys.executable, "reader.py", str(options.replays)], check=True, **there)
        here, gate = ["try", "--app", "reader.py"], ["try", "--app", "reader.py", "--base", "main"]
        show(f"{name}: {options.replays:,} served replays", here, options.replays, "unchanged", there)
        [newest] = client.request("GET", "/runs", limit=1)["items"]
        again = ["replay", newest["id"], "--from", newest["name"], "--app", "reader.py"]
        show(f"{name}: {options.replays:,} repeats, each stored", again, options.replays, "unchanged", there)
        app.write_text(source.replace('["done"]', '[str("done")]'))
        show(f"{name}: gate, {options.runs} runs, none differs", gate, options.runs, "unchanged", there)
        app.write_text(source.replace('["done"]', '["over"]'))
        show(f"{name}: gate, {options.runs} runs, all differ", gate, options.runs, "changed", there)
        if options.runner:
            app.write_text(source)
            stack.enter_context(command("runner", "reader.py", stderr=subprocess.DEVNULL, **there))
            wait_for_runner(client)
            client.request("POST", "/suites", {"name": "all", "filters": {}})
            show(
                f"{name}: {options.replays:,} on a runner, stored",
                ["try", "--suite", "all"],
                options.replays,
                "unchanged",
                there,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replays", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--app", choices=APPS, action="append")
    parser.add_argument(
        "--runner", action="store_true", help="Also replay through a runner, which is slower."
    )
    options = parser.parse_args()
    print(f"{'Runs of ten steps':<52}{'in all':>10}{'past import':>14}{'CPU, the same':>14}")
    for name in options.app or APPS:
        measure(name, options)


if __name__ == "__main__":
    main()
