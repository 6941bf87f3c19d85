"""What each release stored still opens, whole, and replays. These tests only ever gain releases."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import Server, cli

STORED = Path(__file__).with_name("stored")
pytestmark = pytest.mark.parametrize("release", sorted(STORED.glob("[0-9]*")), ids=lambda path: path.name)


def replayed(run, *arguments, env):
    done = cli(
        "replay", run, "--from", "quote", "--app", "refunds.py", "--json", *arguments, cwd=STORED, env=env
    )
    assert done.returncode == 0, done.stdout + done.stderr
    state = json.loads(done.stdout)["output"]
    assert state["amount"] == {"$type": "decimal", "$value": "80.50"}
    assert state["quoted_in"] == 2027
    return [message["content"] for message in state["messages"]]


def test_a_database_opens_and_replays(release, database_url, request):
    if database_url.startswith("sqlite"):
        shutil.copy(release / "store.db", database_url.removeprefix("sqlite:///"))
    else:
        psql = request.getfixturevalue("postgres").bin / "psql"
        subprocess.run(
            [psql, "-q", "-v", "ON_ERROR_STOP=1", "-f", release / "store.sql", database_url], check=True
        )

    with Server(database_url) as server:
        [run] = server.get("/runs", q="退款", tool="refund")["items"]
        steps = server.get(f"/runs/{run['id']}/steps")["items"]
        [note] = server.get(f"/runs/{run['id']}/notes")["items"]
        [earlier] = server.get("/replays", run=run["id"])["items"]

        assert (run["status"], run["pinned"], note["text"]) == ("ok", True, "The fee is taken here.")
        assert [step["name"] for step in steps] == ["refunds", "quote", "pay", "refund"]
        assert "Reproduced" in server.client.get(f"/replays/{earlier['id']}").text
        assert replayed(run["id"], env=server.env) == ["Refund order A-1042", "已退款 80.50"]


def test_a_run_file_replays_and_imports(release, server):
    assert replayed(release / "run.jsonl", env=server.env)[-1] == "已退款 80.50"

    cli("import", release / "run.jsonl", env=server.env, check=True)

    [run] = server.get("/runs", service="stored", status="ok")["items"]
    assert (run["step_count"], run["pinned"]) == (4, True)


def test_a_dead_process_s_spool_is_delivered_and_replays(release, server, tmp_path):
    # A spool's folder is named after its endpoint, which was another one then.
    [area] = (release / "spool").iterdir()
    endpoint = hashlib.sha256(server.url.encode()).hexdigest()[:16]
    shutil.copytree(area, tmp_path / f"{area.name.partition('-')[0]}-{endpoint}")
    env = server.env | {"FLIGHTREEL_SPOOL": str(tmp_path)}

    cli("flush", env=env, check=True)

    [run] = server.get("/runs", service="stored", status="unfinished")["items"]
    assert replayed(run["id"], "--stub", 'refund="stubbed"', env=env)[-1] == "stubbed"


def test_a_rejected_call_and_a_signed_in_user_come_back_as_their_classes(release):
    done = cli(
        "replay", release / "guarded.jsonl", "--from", "pay", "--app", "guarded.py", "--json", cwd=STORED
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["output"] == {
        "user": "ada",
        "outcome": "The call to refund was rejected and did not run.",
    }
