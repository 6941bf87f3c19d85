"""How a replay's memory and CPU time grow with its run. The collector and each command are real processes.

Memory is the peak resident size for 10 and for 100 steps that carry the same 4 MB. Each figure has a
collector of its own, which stores the run and serves the replay. With --interfaces it also serves every
other way of reading the run. CPU time is that of `flightreel replay --app`, from its start to its end.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

from benchmarks.servers import Running, started
from flightreel.client import Client
from flightreel.schema.runs import Run

SHAPES = {
    "string": "One string",
    "documents": "A list of 2,000 documents",
    "messages": "2,000 messages, and one more at each step",
    "send_string": "One string, in each `Send` of a fan-out",
    "send_documents": "The documents, in each `Send` of a fan-out",
    "nested": "The documents, in an object that changes at each step",
    "keys": "A dict of 2,000 texts",
    "plain": "The documents, as the argument of plain functions",
    "agent": "One string, in the conversation of an OpenAI Agents SDK agent",
    "array": "An array of 6 MB",
    "frame": "A data frame of 6 MB",
}
USUAL = ("string", "documents", "messages", "send_string")


class Used(NamedTuple):
    printed: str
    mib: float
    seconds: float


class Bench:
    def __init__(self, server: Running, folder: str, shape: str) -> None:
        self.server, self.folder, self.client = server, folder, Client(server.url)
        self.env = {"SHAPE": shape, "FLIGHTREEL_ENDPOINT": server.url, "FLIGHTREEL_SPOOL": f"{folder}/spool"}

    def python(self, *arguments: str, given: str = "", **env: str) -> Used:
        with TemporaryFile("w+") as output:
            process = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=self.folder,
                env=os.environ | self.env | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            printed = output.read()
        assert process.returncode == 0, printed[-2000:]
        return Used(printed, usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime)

    def flightreel(self, *arguments: str, **env: str) -> Used:
        return self.python("-m", "flightreel", *arguments, **env)

    def record(self, steps: int) -> Run:
        self.python("app.py", str(steps))
        return next(self.client.items(Run, "/runs"))

    def replay(self, run: str, verdict: str = "reproduced", **env: str) -> Used:
        return self.flightreel(
            "replay", run, "--from", "step#1", "--app", "app.py", "--expect", verdict, **env
        )

    def collector_mib(self) -> float:
        status = Path(f"/proc/{self.server.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@contextmanager
def bench(shape: str) -> Iterator[Bench]:
    with started("flightreel") as server, TemporaryDirectory() as folder:
        shutil.copy(Path(__file__).with_name("growth_apps.py"), f"{folder}/app.py")
        yield Bench(server, folder, shape)


def peaks(shape: str, steps: int, interfaces: bool) -> dict[str, float]:
    with bench(shape) as here:
        run = here.record(steps)
        used = here.replay(run.id)
        found = {"Replay": used.mib, "Collector": here.collector_mib()}
        return found | other_peaks(here, run) if interfaces else found


def other_peaks(here: Bench, run: Run) -> dict[str, float]:
    replay = here.client.request("GET", "/replays", run=run.id)["items"][0]
    found = {
        "`export`": here.flightreel("export", run.id, "-o", "run.jsonl"),
        "`import`": here.flightreel("import", "run.jsonl"),
        "Replay of the file": here.replay("run.jsonl"),
        "`try`": here.flightreel("try", "--app", "app.py"),
        "`export --pytest`": here.flightreel(
            "export", replay["id"], "--pytest", "-o", "tests", "--app", "app.py"
        ),
        "The exported test": here.python("-m", "pytest", "-q", "tests"),
        "`show`": here.flightreel("show", run.id, "--step", "step#2"),
    }
    step = here.client.recording(run.id).find("step#2").id
    for page in (
        f"/runs/{run.id}",
        f"/runs/{run.id}/steps/{step}",
        f"/runs/{run.id}/steps/{step}/replay",
        f"/runs/{run.id}/follow?path=carried",
        f"/runs/{run.id}/matches?q=depot",
        f"/replays/{replay['id']}",
        f"/api/v1/runs/{run.id}/compare/{replay['run_id']}",
    ):
        here.client.send("GET", page, timeout=600)
    return {name: used.mib for name, used in found.items()} | {
        "Collector, with the pages": here.collector_mib()
    }


def spread(figures: list[float], digits: int) -> str:
    middle = f"{median(figures):,.{digits}f}"
    return f"{middle} ({min(figures):,.{digits}f} to {max(figures):,.{digits}f})" if figures[1:] else middle


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def memory(shapes: list[str], interfaces: bool) -> None:
    row("What the steps carry", "Process", "10 steps, MiB", "100 steps, MiB", "Ratio")
    print("|---|---|--:|--:|--:|")
    for shape in shapes:
        few, many = (peaks(shape, steps, interfaces) for steps in (10, 100))
        for at, name in enumerate(few):
            ratio = many[name] / few[name]
            row("" if at else SHAPES[shape], name, f"{few[name]:.0f}", f"{many[name]:.0f}", f"{ratio:.2f}")


def cpu(rounds: int) -> None:
    row("Each call", "2,000 steps, s", "8,000 steps, s", "Ratio")
    print("|---|--:|--:|--:|")
    with bench("small") as here:
        runs = [here.record(steps // 2) for steps in (2000, 8000)]  # a node and its tool
        for title, verdict, shift in (
            ("Is served", "reproduced", 0),
            ("Has new arguments", "inconclusive", 10**6),
        ):
            seconds = [
                [here.replay(run.id, verdict, SHIFT=str(shift)).seconds for run in runs]
                for _ in range(rounds)
            ]
            few, many = map(list, zip(*seconds, strict=True))
            row(title, spread(few, 1), spread(many, 1), spread([long / short for short, long in seconds], 1))


def encoding(rounds: int) -> None:
    row("Unchanged in the state", "1 step, ms", "Each further step, ms")
    print("|---|--:|--:|")
    for shape in ("array", "frame"):
        with bench(shape) as here:
            costs = json.loads(here.python("app.py", "1", *["1", "21"] * rounds).printed)[1:]
        one, more = (
            costs[::2],
            [(long - short) / 20 for short, long in zip(costs[::2], costs[1::2], strict=True)],
        )
        row(SHAPES[shape], *(spread([each * 1000 for each in seconds], 1) for seconds in (one, more)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="Of memory, cpu and encoding. Default: all three.")
    parser.add_argument("--shapes", nargs="+", choices=[*SHAPES, "all"], default=USUAL)
    parser.add_argument("--interfaces", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    tables = {
        "memory": lambda: memory(
            [*SHAPES] if "all" in options.shapes else options.shapes, options.interfaces
        ),
        "cpu": lambda: cpu(options.rounds),
        "encoding": lambda: encoding(options.rounds),
    }
    for name in options.tables or tables:
        tables[name]()
        print()


if __name__ == "__main__":
    main()
