"""Applications as people write them, recorded and replayed in processes of their own."""

import json
import sys
import textwrap
import uuid

from tests.support.processes import python


class App:
    def __init__(self, server, folder, source, executable=sys.executable, **env):
        self.server, self.file, self.service = server, folder / "app.py", uuid.uuid4().hex
        self.env = server.env | {"FLIGHTREEL_SERVICE": self.service, "PYTHONDONTWRITEBYTECODE": "1"} | env
        self._options = {"cwd": folder, "executable": executable}
        self.file.write_text(textwrap.dedent(source))

    def python(self, *arguments, check=True, **env):
        return python(*arguments, env=self.env | env, check=check, **self._options)

    def record(self, *arguments):
        """The id of the new run."""
        self.python(*arguments or [self.file])
        runs = self.server.get("/runs", service=self.service)["items"]
        return max((run for run in runs if not run["replay_of"]), key=lambda run: run["started_at"])["id"]

    def edit(self, old, new):
        assert old in self.file.read_text()
        self.file.write_text(self.file.read_text().replace(old, new))

    def replay(self, run, step, *options, app=("--app", "app.py"), **env):
        done = self.python(
            "-m", "flightreel", "replay", run, "--from", step, *app, "--json", *options, check=False, **env
        )
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def export(self, replayed, *options):
        self.python(
            "-m",
            "flightreel",
            "export",
            replayed["run_id"],
            "--pytest",
            "--app",
            "app.py",
            "-o",
            "tests",
            *options,
        )
