"""A copy of an application in a folder of its own, under a service name that no other test has."""

import secrets
import shutil
from pathlib import Path

from tests.support.processes import Process, python
from tests.support.waiting import until

APPS = Path(__file__).parent / "apps"


class Project:
    def __init__(self, server, folder, app="shop.py"):
        self.server, self.folder, self.app = server, folder, app
        self.service = f"shop-{secrets.token_hex(4)}"
        self.env = server.env | {"FLIGHTREEL_SERVICE": self.service}
        shutil.copy(APPS / app, folder)
        (folder / "greeting.txt").write_text("hello")

    def record(self, *arguments):
        """The ids of all its runs, oldest first."""
        python(self.app, *arguments, cwd=self.folder, env=self.env, check=True)
        return [run["id"] for run in self.server.get("/runs", service=self.service, limit=1000)["items"]][
            ::-1
        ]

    def start(self, *arguments, **env):
        return Process(*arguments, cwd=self.folder, env=self.env | env)

    def runner(self):
        runner = self.start("-m", "flightreel", "runner", self.app)
        try:
            runner.wait_for(lambda: "Waiting for replays" in runner.log)
        except BaseException:
            runner.kill()
            raise
        return runner

    def graphs(self):
        return [
            graph
            for graph in self.server.get("/graphs", limit=1000)["items"]
            if graph["service"] == self.service
        ]

    def save(self, old, new, file=None):
        path = self.folder / (file or self.app)
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def ask(self, run_id, step="quote", scope="node", **options):
        return self.server.post("/replays", {"run_id": run_id, "step_id": step, "scope": scope, **options})

    def ended(self, replay):
        def look():
            now = self.server.get(f"/replays/{replay['id']}", wait=5)
            return now["ended_at"] and now

        return until(look)

    def replay(self, *arguments, **options):
        return self.ended(self.ask(*arguments, **options))

    def pause(self, run_id):
        return until(lambda: self.server.get("/pauses", run=run_id)["items"])[0]

    def decide(self, pause, action, **value):
        return self.server.post(f"/pauses/{pause['id']}", {"action": action, **value})


def has_ended(pid):
    """Also true of a process that nobody has reaped yet."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True
