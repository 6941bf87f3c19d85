"""Stores what this release writes, for every later release to open: python -m tests.release.stored.make

Run it once for a release that changes a format. It never overwrites an earlier release's files.
"""

import os
import shutil
import subprocess
import tempfile
from importlib.metadata import version
from pathlib import Path

from tests.support.postgres import Postgres
from tests.support.processes import Server, cli, python
from tests.support.waiting import free_port

HERE = Path(__file__).parent


def fill(server):
    python("refunds.py", cwd=HERE, env=server.env, check=True)
    [run] = server.get("/runs")["items"]
    server.client.patch(f"/api/v1/runs/{run['id']}", json={"pinned": True}).raise_for_status()
    step = server.get(f"/runs/{run['id']}/steps")["items"][1]
    server.post(f"/runs/{run['id']}/notes", {"step_id": step["id"], "text": "The fee is taken here."})
    cli("replay", run["id"], "--from", "pay", "--app", "refunds.py", cwd=HERE, env=server.env, check=True)
    return run["id"]


def store_guarded(folder, scratch):
    with Server(f"sqlite:///{scratch}/guarded.db") as server:
        server.post("/breakpoints", {"node": "refund", "gate": True, "timeout": 1})
        python("guarded.py", cwd=HERE, env=server.env, check=True)
        [run] = server.get("/runs")["items"]
        cli("export", run["id"], "-o", folder / "guarded.jsonl", env=server.env, check=True)


def main(scratch):
    folder = HERE / version("flightreel")
    folder.mkdir()
    os.environ["FLIGHTREEL_SPOOL"] = f"{scratch}/spool"
    with Server(f"sqlite:///{scratch}/store.db") as server:
        cli("export", fill(server), "-o", folder / "run.jsonl", env=server.env, check=True)
        cli("db", "backup", folder / "store.db", "--db", server.db_url, check=True)

    store_guarded(folder, scratch)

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
