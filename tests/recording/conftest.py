import textwrap

import pytest

from tests.support.processes import Process, python
from tests.support.sink import Sink
from tests.support.waiting import free_port

PRELUDE = """
import contextlib, os, signal, sys, threading, time
import flightreel
from flightreel.recording import current_step, start_step

@contextlib.contextmanager
def step(name, input=None, kind="node", **attributes):
    with start_step(kind, name, input, attributes=attributes) as started:
        try:
            yield started
        except BaseException as error:
            started.fail(error)
            raise
    started.finish(input)

def run(name="flow", input=None):
    with step(name, input, "graph"), step("only", input):
        pass

def die():
    os.kill(os.getpid(), signal.SIGKILL)
"""


class Application:
    """Scripts that share one spool and one endpoint, where nothing listens until a test starts a sink."""

    def __init__(self, folder):
        self.folder = folder
        self.spool = folder / "spool"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._count = 0

    def run(self, code, check=True, **env):
        return python(self._write(code), env=self._env(env), cwd=self.folder, check=check)

    def start(self, code, **env):
        return Process(self._write(code), env=self._env(env), cwd=self.folder)

    def sink(self):
        return Sink(self.port)

    def waiting(self):
        return list(self.spool.rglob("*.run"))

    def _env(self, env):
        # These tests are about memory and exits, so they do without the suite's sitecustomize.
        return {"FLIGHTREEL_SPOOL": str(self.spool), "FLIGHTREEL_ENDPOINT": self.url, "PYTHONPATH": "", **env}

    def _write(self, code):
        self._count += 1
        script = self.folder / f"script{self._count}.py"
        script.write_text(PRELUDE + textwrap.dedent(code))
        return script


@pytest.fixture
def app(tmp_path):
    return Application(tmp_path)


@pytest.fixture
def sink(app):
    with app.sink() as listening:
        yield listening
