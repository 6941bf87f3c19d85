"""A user's folder, with an application in it."""

import json
import re
import shutil
import uuid
from pathlib import Path

from click.testing import CliRunner

from flightreel.cli import main
from tests.support.processes import cli, python

FIXED = {"FIXED": "1"}
QUIET_PYTEST = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "flightreel.testing.plugin"}


def echo(request):
    return f"A letter about {request['messages'][0]['content']}"


def command(server, *arguments):
    """In this process, for commands that import no application."""
    return CliRunner().invoke(main, list(map(str, arguments)), env=server.env, catch_exceptions=False)


class Project:
    def __init__(self, server, model, folder, app="refunds.py"):
        self.server, self.model, self.folder, self.app = server, model, folder, app
        self.tag = uuid.uuid4().hex
        self.env = server.env | model.env | {"TAG": self.tag}
        shutil.copy(Path(__file__).with_name(app), folder)

    def record(self, *arguments):
        done = python(self.app, *arguments, cwd=self.folder, env=self.env)
        found = re.search("[0-9a-f]{32}", done.stderr)
        assert found, done.stderr
        return found[0]

    def cli(self, *arguments, env=None):
        return cli(*arguments, cwd=self.folder, env=self.env | (env or {}))

    def replay(self, run, step, *arguments):
        """On the fixed code. Returns the new run's id."""
        done = self.cli("replay", run, "--from", step, "--app", self.app, "--json", *arguments, env=FIXED)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)["run_id"]

    def export(self, run, *arguments, into="tests"):
        return self.cli("export", run, "--pytest", "--app", self.app, "-o", into, *arguments, env=FIXED)

    def pytest(self, *arguments, env=None, cwd=None):
        """With no collector to reach."""
        offline = {"FLIGHTREEL_ENDPOINT": self.model.origin + "/no-collector"}
        given = self.env | offline | QUIET_PYTEST | (env or {})
        return python("-m", "pytest", "-q", *arguments, cwd=cwd or self.folder, env=given)

    def written(self, suffix, into="tests"):
        [path] = (self.folder / into).glob(f"test_*{suffix}")
        return path

    @property
    def refunded(self):
        return (self.folder / "ledger").read_text().split()
