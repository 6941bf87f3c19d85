"""What an exported test costs beyond a test that only imports the application, and the plugin when unused.

Each figure is the median CPU time of whole pytest processes, taken in turns, with bytecode cached.
"""

import argparse
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from flightreel.client import Client, patiently

SHARED = """
import sys
import flightreel

flightreel.init()

@flightreel.tool(read_only=True)
def look_up(page: int) -> str:
    return f"Page {page}. " * 20
"""
APPS = {
    "LangGraph": """
from typing import TypedDict
from langgraph.graph import START, StateGraph

class State(TypedDict):
    text: str

def read(state):
    return {"text": look_up(1)}

def shorten(state):
    return {"text": state["text"][:20]}

graph = StateGraph(State).add_sequence([read, shorten]).add_edge(START, "read").compile()
run = graph.invoke
""",
    "plain Python": """
@flightreel.node
def read(state):
    return {"text": look_up(1)}

@flightreel.graph
def run(state):
    return read(state)["text"][:20]
""",
}
MAIN = """
if __name__ == "__main__":
    run({"text": ""})
    sys.exit(not flightreel.flush(60))
"""
PLUGIN = ("-p", "flightreel.testing.plugin")
NO_PLUGIN = ("-p", "empty")
"""For any `-p`, pytest reads every installed entry point, as it does in an ordinary run."""


def python(folder: Path, env: dict[str, str], *arguments: str) -> bytes:
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=env, capture_output=True, check=True
    ).stdout


def cpu_ms(folder: Path, env: dict[str, str], *arguments: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    python(folder, env, "-m", "pytest", "-q", *arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime) * 1000


def measure(title: str, folder: Path, env: dict[str, str], client: Client, repeats: int) -> None:
    (folder / "app.py").write_text(SHARED + APPS[title] + MAIN)
    (folder / "test_imports.py").write_text("def test_imports():\n    import app\n")
    (folder / "empty.py").touch()
    python(folder, env, "app.py")
    run = client.request("GET", "/runs")["items"][0]["id"]
    replay = python(folder, env, "-m", "flightreel", "replay", run, "--from=read", "--app=app.py", "--json")
    export = ("export", json.loads(replay)["run_id"], "--pytest", "--app=app.py", "-o", "exported")
    python(folder, env, "-m", "flightreel", *export)
    kinds = [(*NO_PLUGIN, "test_imports.py"), (*PLUGIN, "test_imports.py"), (*PLUGIN, "exported")]
    rounds = [[cpu_ms(folder, env, *kind) for kind in kinds] for _ in range(repeats + 1)][1:]
    imports = median(each[0] for each in rounds)
    unused, exported = (median(each[at] - each[0] for each in rounds) for at in (1, 2))
    print(f"{title:<16}{imports:>15.0f} ms{unused:>+13.0f} ms{exported:>+13.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=15)
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as scratch:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        client = Client(f"http://127.0.0.1:{port}")
        env = os.environ | {
            "FLIGHTREEL_ENDPOINT": client.endpoint,
            "FLIGHTREEL_SPOOL": f"{scratch}/spool",
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        serve = [
            sys.executable,
            "-m",
            "flightreel",
            "serve",
            f"--port={port}",
            f"--db=sqlite:///{scratch}/db",
        ]
        with subprocess.Popen(serve, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                patiently(lambda: client.send("GET", "/readyz"), 120)
                print(
                    f"{'Application':<16}{'only its imports':>18}{'plugin, unused':>16}{'exported test':>16}"
                )
                for title in APPS:
                    measure(title, Path(tempfile.mkdtemp(dir=scratch)), env, client, repeats)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
