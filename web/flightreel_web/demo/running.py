"""Starts the demo's server, application and runner, each as the process that a user would start."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import click
import dotenv

from flightreel.cli import Refusal
from flightreel.client import ApiError, Client
from flightreel_web.demo import customers, scripted_model, week

_AGENT = week.AGENT.name
_FOREIGN_SETTINGS = ("FLIGHTREEL_", "LANGSMITH_", "LANGCHAIN_")


def run(port: int, model: str | None, db: str | None) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="flightreel-demo-")))
        client = Client(f"http://127.0.0.1:{port}")
        ignored = _FOREIGN_SETTINGS if model else (*_FOREIGN_SETTINGS, "OPENAI_")
        env = {name: value for name, value in os.environ.items() if not name.startswith(ignored)}
        of_model = {"DEMO_MODEL": model} if model else stack.enter_context(scripted_model.serving())
        _make_project(folder, of_model)
        env |= of_model
        env |= {"FLIGHTREEL_ENDPOINT": client.endpoint, "FLIGHTREEL_SPOOL": str(folder / "spool")}
        env["FLIGHTREEL_CODE_VERSION"] = week.VERSION
        processes = _Processes(stack, folder, env)

        click.echo("Starting the server and recording the agent's runs...")
        server = processes.start(
            "flightreel", "serve", "--port", str(port), "--db", db or "sqlite:///demo.db"
        )
        processes.wait_until(lambda: client.endpoint in processes.log(server))
        if not model:
            client.request("PUT", "/prices", {"model": scripted_model.NAME, "input": 2.5, "output": 10})
        runner = processes.start("flightreel", "runner", _AGENT)
        application = processes.start(week.__name__, "today" if model else "week")
        processes.wait_until(lambda: application.poll() == 0 and _has_runner(client))
        click.echo(_tour(client, folder, model))
        processes.wait_until(lambda: server.poll() == 0 or runner.poll() == 0, pause=0.5)


def _make_project(folder: Path, env: dict[str, str]) -> None:
    """So that the user's own commands work in this folder too."""
    shutil.copy(Path(__file__).with_name(_AGENT), folder)
    (folder / "pyproject.toml").write_text(f'[tool.flightreel]\napp = "{_AGENT}"\n')
    for name, value in env.items():
        dotenv.set_key(folder / ".env", name, value)


class _Processes:
    def __init__(self, stack: ExitStack, folder: Path, env: dict[str, str]) -> None:
        self._stack, self._folder, self._env = stack, folder, env
        self._logs: dict[subprocess.Popen[bytes], Path] = {}

    def start(self, module: str, *arguments: str) -> subprocess.Popen[bytes]:
        log = self._folder / f"{arguments[0]}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-u", "-m", module, *arguments],
                cwd=self._folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._logs[self._stack.enter_context(process)] = log
        self._stack.callback(process.terminate)
        return process

    def log(self, process: subprocess.Popen[bytes]) -> str:
        return self._logs[process].read_text(errors="replace")

    def wait_until(self, condition: Callable[[], bool], pause: float = 0.05) -> None:
        """A process that fails meanwhile ends the demo, with its last words."""
        while not condition():
            for process in self._logs:
                if process.poll():
                    last_words = self.log(process).strip().rpartition("\n")[2]
                    raise Refusal(last_words.removeprefix("Error: "))
            time.sleep(pause)


def _has_runner(client: Client) -> bool:
    with suppress(ApiError):
        return any(graph["runners"] for graph in client.request("GET", "/graphs")["items"])
    return False


def _tour(client: Client, folder: Path, model: str | None) -> str:
    wrong = client.request("GET", "/runs", thread=customers.WRONG_ADDRESS_THREAD)["items"][0]
    went = (
        ". If the model took that down as it stands, the order went home"
        if model
        else ", and the order went home"
    )
    return f"""
The demo is running at {client.page_url("/runs")}
The model is {model or "scripted: its replies follow fixed rules"}.

A customer wrote "deliver to the office, not home"{went}.

  1. Open that run: {client.page_url("/runs/" + wrong["id"])}
  2. Under Output, click `address` to see which step changed it.
  3. Beside that step press "Replay from here", remove ", not home" from `delivery_note`, and replay.
  4. The corrected order is held, since it would reach the kitchen. Answer it or run it.

On that step, "Step through" shows the line that went wrong.
Then fix the bug in {folder / _AGENT} and replay with no edit.
Failures shows what else release {week.VERSION} broke.
docs/tutorial.md goes on from there, to a test and a gated merge.
Ctrl-C stops the demo and removes its files."""
