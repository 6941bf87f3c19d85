"""What each release stored still opens, whole, and replays. These tests only ever gain releases."""

import base64
import hashlib
import json
import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from flightreel.runfiles.reading import recording
from flightreel_collector.otlp.compression import zstd
from tests.support.processes import Server, cli, python
from tests.support.waiting import free_port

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


def added_by(*command, server, env):
    """The one run that the command brings. The releases share a server."""
    before = {run["id"] for run in server.get("/runs", service="stored")["items"]}
    cli(*command, env=env, check=True)
    [run] = [run for run in server.get("/runs", service="stored")["items"] if run["id"] not in before]
    return run


@pytest.mark.slow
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

    run = added_by("import", release / "run.jsonl", server=server, env=server.env)

    assert (run["status"], run["step_count"], run["pinned"]) == ("ok", 4, True)


def test_spans_are_taken_as_that_release_s_sdk_sends_them(release, server):
    """Protobuf in a zstd frame. The ids are new, since another test imports the same run."""
    run = secrets.token_hex(16)
    for line in map(json.loads, (release / "run.jsonl").read_text().splitlines()):
        if "resourceSpans" not in line:
            continue
        for resource in line["resourceSpans"]:
            resource["resource"]["attributes"][0]["value"]["stringValue"] = "sent"
            for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
                ids = {name: span[name] for name in ("spanId", "parentSpanId") if span.get(name)}
                for name, digits in (ids | {"traceId": run}).items():
                    span[name] = base64.b64encode(bytes.fromhex(digits)).decode()
        body = zstd.compress(ParseDict(line, ExportTraceServiceRequest()).SerializeToString())
        headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "zstd"}
        assert server.client.post("/v1/traces", content=body, headers=headers).status_code == 200

    stored = server.get(f"/runs/{run}")
    assert (stored["service"], stored["status"], stored["step_count"]) == ("sent", "ok", 4)
    assert replayed(run, env=server.env)[-1] == "已退款 80.50"


def test_a_dead_process_s_spool_is_delivered_and_replays(release, server, tmp_path):
    # A spool's folder is named after its endpoint, which was another one then.
    [area] = (release / "spool").iterdir()
    endpoint = hashlib.sha256(server.url.encode()).hexdigest()[:16]
    shutil.copytree(area, tmp_path / f"{area.name.partition('-')[0]}-{endpoint}")
    env = server.env | {"FLIGHTREEL_SPOOL": str(tmp_path)}

    run = added_by("flush", server=server, env=env)

    assert run["status"] == "unfinished"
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


@pytest.fixture
def applications(release, tmp_path):
    """How to run a command among copies of them, with no model to reach."""
    nowhere = {"OPENAI_BASE_URL": f"http://127.0.0.1:{free_port()}", "OPENAI_API_KEY": "none"}
    return {"cwd": shutil.copytree(release / "applications", tmp_path / "applications"), "env": nowhere}


@pytest.mark.slow
def test_exported_tests_pass_and_notice_a_changed_prompt(applications):
    exported = list(applications["cwd"].glob("test_*.py"))
    assert f"{len(exported)} passed" in python("-m", "pytest", "-q", check=True, **applications).stdout

    changed = applications["cwd"] / "with_plain_python.py"
    changed.write_text(changed.read_text().replace("You refund orders.", "You refund half."))
    assert "1 failed" in python("-m", "pytest", "-q", "-k", "plain", **applications).stdout


@pytest.mark.slow
def test_each_framework_s_run_file_is_reproduced(applications):
    files = sorted(applications["cwd"].glob("*.jsonl"))
    assert len(files) >= 4
    for file in files:
        nodes = [step for step in recording(file).steps if step.kind == "node"]
        for step in nodes[:1] + nodes[1:][-1:]:
            replay = "replay", file, "--from", step.id, "--app", file.with_suffix(".py").name
            cli(*replay, "--expect", "reproduced", check=True, **applications)
