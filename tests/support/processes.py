"""flightreel's commands and users' scripts, as real processes."""

import os
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.waiting import free_port, until

ROOT = Path(__file__).parents[2]


def python(*arguments, env=None, cwd=ROOT, input="", check=False, timeout=150, executable=sys.executable):
    """Run Python to its end."""
    done = subprocess.run(
        [executable, *map(str, arguments)],
        env=os.environ | (env or {}),
        cwd=cwd,
        input=input,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert not check or done.returncode == 0, f"{done.stdout}{done.stderr}Exit status {done.returncode}"
    return done


def cli(*arguments, **options):
    return python("-m", "flightreel", *arguments, **options)


class Process:
    """Python in the background, in a process group of its own."""

    def __init__(self, *arguments, env=None, cwd=ROOT, executable=sys.executable):
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [executable, "-u", *map(str, arguments)],
            env=os.environ | (env or {}),
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    @property
    def log(self):
        return os.pread(self._log.fileno(), 1 << 24, 0).decode(errors="replace")

    def wait_for(self, condition, timeout=90):
        def met():
            result = condition()
            assert result or self.process.poll() is None, f"the process ended:\n{self.log}"
            return result

        return until(met, timeout, lambda: self.log)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(15)
        self.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


class Server(Process):
    def __init__(self, db_url, *arguments, port=None, env=None):
        self.db_url = db_url
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"FLIGHTREEL_ENDPOINT": self.url}
        self.client = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        super().__init__(
            "-m", "flightreel", "serve", "--port", self.port, "--db", db_url, *arguments, env=env
        )
        try:
            self.wait_for(self._ready)
        except BaseException:
            self.kill()
            raise

    def get(self, path, **query):
        """The JSON of a path below /api/v1."""
        return _json(self.client.get("/api/v1" + path, params=query or None))

    def post(self, path, body=None):
        return _json(self.client.post("/api/v1" + path, json=body))

    def _ready(self):
        with suppress(httpx.TransportError):
            return self.client.get("/readyz").status_code == 200


class Runner(Process):
    def __init__(self, server, app, *arguments, env=None, **options):
        def connected():
            return sum(graph["runners"] for graph in server.get("/graphs", limit=1000)["items"])

        before = connected()
        super().__init__(
            "-m", "flightreel", "runner", app, *arguments, env=server.env | (env or {}), **options
        )
        try:
            self.wait_for(lambda: connected() > before)
        except BaseException:
            self.kill()
            raise


def _json(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response.json() if response.content else None
