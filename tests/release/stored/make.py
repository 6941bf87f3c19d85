"""Stores what this release writes, for every later release to open: python -m tests.release.stored.make

Run it once for a release that changes a format. It never overwrites an earlier release's files.
"""

import json
import os
import shutil
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.conformance.shops import script
from tests.support.model_server import ModelServer
from tests.support.postgres import Postgres
from tests.support.processes import ROOT, Server, cli, python
from tests.support.waiting import free_port

HERE = Path(__file__).parent
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1"}
EXAMPLES = ["langgraph", "plain_python", "openai_agents", "pydantic_ai"]
APPLICATIONS = [*(ROOT / f"examples/refunds/with_{name}.py" for name in EXAMPLES), HERE / "analyst.py"]


def fill(server):
    python("refunds.py", cwd=HERE, env=server.env, check=True)
    [run] = server.get("/runs")["items"]
    server.client.patch(f"/api/v1/runs/{run['id']}", json={"pinned": True}).raise_for_status()
    step = server.get(f"/runs/{run['id']}/steps")["items"][1]
    server.post(f"/runs/{run['id']}/notes", {"step_id": step["id"], "text": "The fee is taken here."})
    server.post("/feedback", {"run": run["id"], "name": "helpful", "value": 0.25})
    cli("suites", "add", "fees", run["id"], env=server.env, check=True)
    replay = "replay", run["id"], "--from", "pay", "--app", "refunds.py", "--lines"
    cli(*replay, cwd=HERE, env=server.env, check=True)
    return run["id"]


def store_guarded(folder, scratch):
    with Server(f"sqlite:///{scratch}/guarded.db") as server:
        server.post("/breakpoints", {"node": "refund", "gate": True, "timeout": 1})
        python("guarded.py", cwd=HERE, env=server.env, check=True)
        [run] = server.get("/runs")["items"]
        file = folder / "guarded.jsonl"
        cli("export", run["id"], "-o", file, env=server.env, check=True)
        file.write_text(file.read_text().replace(f"{ROOT}/", ""))  # its traceback names this checkout


def store_applications(folder, scratch, applications):
    """Of each: a copy, a run file, and the test that is exported from a replay of that run."""
    folder.mkdir()

    def answer(request):
        return script(request) if request.get("tools") else "Many orders came in today."

    with Server(f"sqlite:///{scratch}/applications.db") as server, ModelServer(answer) as model:
        here = {"cwd": folder, "env": server.env | model.env | QUIET, "check": True}
        for application in applications:
            app = Path(shutil.copy(application, folder)).name
            python(app, **here)
            run = server.get("/runs", status="ok")["items"][0]["id"]
            cli("export", run, "-o", f"{application.stem}.jsonl", **here)
            root = server.get(f"/runs/{run}/steps")["items"][0]["id"]
            replay = json.loads(cli("replay", run, "--from", root, "--app", app, "--json", **here).stdout)
            cli("export", replay["run_id"], "--pytest", "--app", app, "-o", ".", **here)
    (folder / "orders.db").unlink(missing_ok=True)
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)


def main(scratch):
    folder = HERE / version("flightreel")
    folder.mkdir()
    os.environ["FLIGHTREEL_SPOOL"] = f"{scratch}/spool"
    with Server(f"sqlite:///{scratch}/store.db") as server:
        cli("export", fill(server), "-o", folder / "run.jsonl", env=server.env, check=True)
        cli("db", "backup", folder / "store.db", "--db", server.db_url, check=True)

    store_guarded(folder, scratch)
    store_applications(folder / "applications", scratch, APPLICATIONS)

    postgres = Postgres()
    try:
        with Server(postgres.new_database()) as server:
            fill(server)
        dump = [postgres.bin / "pg_dump", "--no-owner", "--file", folder / "store.sql", server.db_url]
        subprocess.run(dump, check=True)
    finally:
        postgres.close()

    silent = {"FLIGHTREEL_ENDPOINT": f"http://127.0.0.1:{free_port()}", "FLIGHTREEL_SPOOL": f"{scratch}/dead"}
    python("refunds.py", "die", cwd=HERE, env=silent, check=True)
    shutil.copytree(f"{scratch}/dead", folder / "spool")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
