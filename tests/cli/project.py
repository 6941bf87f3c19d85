"""A project in a folder of its own, whose name no other test's service has."""

import json
import textwrap
import uuid

from tests.support.processes import cli, python


class Project:
    def __init__(self, folder, server):
        self.folder, self.server, self.name = folder, server, uuid.uuid4().hex
        self.write({"pyproject.toml": f'[project]\nname = "{self.name}"\n'})

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (self.folder / name).open("a") as file:
                file.write(textwrap.dedent(text))

    def record(self, *arguments, **env):
        python(*arguments, cwd=self.folder, env=self.server.env | env, check=True)
        return {run["name"]: run["id"] for run in self.server.get("/runs", service=self.name)["items"]}

    def cli(self, *arguments, below="."):
        return cli(*arguments, cwd=self.folder / below, env=self.server.env)

    def verdict(self, run, step, *arguments, **options):
        done = self.cli("replay", run, "--from", step, "--json", *arguments, **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)["verdict"]
