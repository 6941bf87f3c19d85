"""How long reading commands and MCP reads take against a local server, and the server and demo to start.

Each is timed as a user meets it: a command from its start to its exit, and an MCP read from a client
that talks to `flightreel mcp`. Cells are the median, then the least and the most.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from statistics import median

import mcp

from benchmarks.replay import APP
from benchmarks.servers import postgres_server, started
from flightreel.client import Client
from tests.support.waiting import free_port

FLIGHTREEL = (sys.executable, "-m", "flightreel")
NODES = (10, 100)
"""Each node calls a tool, so a run has twice as many steps."""


def show(title: str, seconds: Sequence[float]) -> None:
    middle, least, most = (f"{pick(seconds) * 1000:,.0f}" for pick in (median, min, max))
    print(f"{title:<44}{middle:>8} ms  ({least} to {most})", flush=True)


def timed(action: Callable[..., object], *arguments: object, **options: object) -> float:
    began = time.perf_counter()
    action(*arguments, **options)
    return time.perf_counter() - began


def time_commands(runs: dict[int, str], there: dict, repeats: int) -> None:
    commands = {"--help": ["--help"], "runs": ["runs"]}
    for nodes, run in runs.items():
        commands[f"show, {nodes} nodes"] = ["show", run]
        commands[f"show --step, {nodes} nodes"] = ["show", run, "--step", f"work#{nodes}"]
    for title, arguments in commands.items():
        command = [*FLIGHTREEL, *arguments]
        taken = [timed(subprocess.run, command, check=True, **there) for _ in range(repeats + 1)]
        show(f"flightreel {title}", taken[1:])


async def time_reads(runs: dict[int, str], there: dict, repeats: int) -> None:
    reads: list[tuple[str, str, dict]] = [("search_runs", "", {"query": "page"}), ("list_failures", "", {})]
    for nodes, run in runs.items():
        reads += [
            ("read_run", f", {nodes} nodes", {"run": run}),
            ("read_step", f", {nodes} nodes", {"run": run, "step": f"work#{nodes}"}),
            ("follow_value", f", {nodes} nodes", {"run": run, "path": "notes"}),
        ]
    server = mcp.StdioServerParameters(
        command=FLIGHTREEL[0], args=[*FLIGHTREEL[1:], "mcp"], cwd=there["cwd"], env=there["env"]
    )
    async with mcp.Client(server) as client:
        for tool, size, arguments in reads:
            taken = []
            for _ in range(repeats + 1):
                began = time.perf_counter()
                answer = await client.call_tool(tool, arguments)
                taken.append(time.perf_counter() - began)
                assert not answer.is_error, answer
            show(f"MCP {tool}{size}", taken[1:])


def reading(repeats: int) -> None:
    with started("flightreel") as server, tempfile.TemporaryDirectory() as folder:
        Path(folder, "reader.py").write_text(APP)
        env = os.environ | {"FLIGHTREEL_ENDPOINT": server.url, "FLIGHTREEL_SPOOL": f"{folder}/spool"}
        there = {"cwd": folder, "env": env, "stdout": subprocess.DEVNULL}
        subprocess.run([sys.executable, "reader.py", *["3"] * 100, *map(str, NODES)], check=True, **there)
        newest = Client(server.url).request("GET", "/runs", limit=len(NODES))["items"]
        runs = {nodes: run["id"] for nodes, run in zip(NODES, reversed(newest), strict=True)}
        time_commands(runs, there, repeats)
        asyncio.run(time_reads(runs, there, repeats))


def first_start(postgres_url: str | None = None) -> float:
    with started("flightreel", postgres_url) as server:
        return server.start_seconds


def starting(repeats: int) -> None:
    show("First start, SQLite", [first_start() for _ in range(repeats)])
    with postgres_server() as url:
        show("First start, Postgres", [first_start(url) for _ in range(repeats)])


def demo_start() -> float:
    began = time.perf_counter()
    command = [*FLIGHTREEL, "demo", "--port", str(free_port())]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("The demo is running" in line for line in process.stdout), "The demo did not start."
            return time.perf_counter() - began
        finally:
            process.terminate()


def demo(repeats: int) -> None:
    show("flightreel demo, until it is ready", [demo_start() for _ in range(repeats)])


PARTS = {"reading": (reading, 9), "starting": (starting, 5), "demo": (demo, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append")
    parser.add_argument("--repeats", type=int)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in options.part or PARTS:
        measure, repeats = PARTS[name]
        measure(options.repeats or repeats)


if __name__ == "__main__":
    main()
