"""A git repository that holds an application, and the runs that it has recorded."""

import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

from tests.support.processes import cli, python

_GIT = {f"GIT_{who}_{what}": "a@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
_GIT |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}


class Repository:
    def __init__(self, server, model, folder):
        self.server, self.model, self.root = server, model, folder / "shop"
        self.service, self.ledger = uuid.uuid4().hex, folder / "ledger"
        self.env = server.env | model.env | _GIT | {"SERVICE": self.service, "LEDGER": str(self.ledger)}
        self.root.mkdir()
        shutil.copy(Path(__file__).with_name("desk.py"), self.root)
        (self.root / "pyproject.toml").write_text('[tool.flightreel]\napp = "desk.py"\n')
        self.git("init", "--initial-branch=main")
        self.commit()

    def git(self, *arguments):
        options = {"cwd": self.root, "env": os.environ | self.env, "capture_output": True, "text": True}
        done = subprocess.run(["git", *arguments], **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def commit(self):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def edit(self, old, new, name="desk.py"):
        source = (self.root / name).read_text()
        assert old in source
        (self.root / name).write_text(source.replace(old, new))

    def record(self, *words):
        """Their ids, in the order given."""
        python("desk.py", *words, cwd=self.root, env=self.env, check=True)
        return [
            run["id"] for run in self.server.get("/runs", service=self.service, limit=len(words))["items"]
        ][::-1]

    def cli(self, *arguments, below=".", **env):
        return cli(*arguments, cwd=self.root / below, env=self.env | env)

    def gate(self, *arguments, below="."):
        """The batch, whose `passed` is known to agree with the exit status."""
        done = self.cli("try", "--json", *arguments, below=below)
        assert done.stdout, done.stderr
        batch = json.loads(done.stdout)
        assert done.returncode == (0 if batch["passed"] else 1), done.stderr
        return batch

    def snapshot(self):
        """Every file, git's own too."""
        return {
            path: (path.read_bytes(), path.stat().st_mtime_ns)
            for path in self.root.rglob("*")
            if path.is_file()
        }


def verdicts(batch):
    return {name: count for name, count in batch["verdicts"].items() if count}


def changes(batch, *, reached):
    return [code["name"] for code in batch["trial"]["changes"] if code["reached"] is reached]
