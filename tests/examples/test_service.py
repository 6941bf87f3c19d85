from contextlib import suppress

import httpx
import psycopg
import pytest

from tests.support.processes import ROOT, Process, Runner
from tests.support.waiting import free_port, until

FOLDER = ROOT / "examples" / "service"
TOKEN = "the-customers-own-token"


@pytest.mark.slow
def test_a_graph_built_per_request_replays_without_its_service(server, postgres):
    env, port = server.env | {"DATABASE_URL": postgres.new_database()}, free_port()

    def ask():
        with suppress(httpx.TransportError):
            url = f"http://127.0.0.1:{port}/returns/A-1042?customer=c-7&plan=premium"
            return httpx.post(url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60).json()

    def checkpoints():
        with psycopg.connect(env["DATABASE_URL"]) as database:
            return database.execute("SELECT count(*) FROM checkpoints").fetchone()[0]

    def replayed(**edit):
        replay = server.post("/replays", {"run_id": run["id"], "step_id": "look_up", **edit})
        until(lambda: server.get(f"/replays/{replay['id']}")["ended_at"])
        return server.get(f"/replays/{replay['id']}")

    with Process("-m", "uvicorn", "service:app", "--port", port, cwd=FOLDER, env=env) as service:
        assert service.wait_for(ask)["answer"] == "return accepted"
        [run] = until(lambda: server.get("/runs", service="support", status="ok")["items"])
    written = checkpoints()
    with Runner(server, "support:build_graph", cwd=FOLDER, env=env):
        same, other = replayed(), replayed(input={"order_id": "A-1043"})

    # 30 days is in time only on the recorded plan.
    assert (same["error"], other["error"]) == (None, None)
    assert same["output"]["answer"] == "return accepted"
    assert other["output"]["answer"] == "too late"
    assert same["caveats"] == [] and [caveat["kind"] for caveat in other["caveats"]] == ["live_read"]
    assert checkpoints() == written > 0
    assert TOKEN.encode() not in server.client.get(f"/api/v1/runs/{run['id']}/otlp").content
