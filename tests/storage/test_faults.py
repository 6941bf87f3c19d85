"""Real servers are killed, lose their database, or run out of room."""

import os
import resource
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from flightreel_collector.collector import Collector
from flightreel_collector.runs import runs
from flightreel_collector.settings import Settings
from tests.storage.spans import Trace, found, request_of
from tests.support.postgres import Postgres
from tests.support.processes import Server
from tests.support.waiting import free_port, until


def post(server, *spans):
    body = request_of(*spans).SerializeToString()
    return server.client.post("/v1/traces", content=body, headers={"content-type": "application/x-protobuf"})


def assert_asks_to_retry(response):
    assert (response.status_code, "retry-after" in response.headers) == (503, True), response.text


def test_every_acknowledged_span_survives_a_kill_under_load(database_url):
    acknowledged, enough = [], threading.Event()

    def keep_sending(trace):
        root = trace.step("support")
        with suppress(httpx.TransportError):
            for number in range(100_000):
                span = trace.step("node", root, input={"history": list(range(number + 1))})
                assert post(server, span).status_code == 200
                acknowledged.append((trace.id, span.span_id.hex(), number))
                if len(acknowledged) > 100:
                    enough.set()

    with Server(database_url) as server, ThreadPoolExecutor() as pool:
        senders = [pool.submit(keep_sending, Trace()) for _ in range(4)]
        enough.wait(90)
        server.kill()
    assert [sender.result() for sender in senders] == [None] * 4
    assert len(acknowledged) > 100
    with Collector(Settings(db=database_url)) as collector:
        for run_id, step_id, number in acknowledged:
            assert runs.get_step(collector, run_id, step_id).state.input["history"][-1] == number
        assert found(collector, q=step_id) == [run_id]


def test_service_resumes_by_itself_when_postgres_comes_back(postgres):
    own, trace = Postgres(), Trace()
    root = trace.step("support")
    try:
        with Server(own.url) as server:
            assert post(server, trace.step("before", root)).status_code == 200
            own.stop("immediate")
            for response in (
                post(server, root),
                server.client.get("/api/v1/runs"),
                server.client.get("/readyz"),
            ):
                assert_asks_to_retry(response)
            assert server.client.get("/healthz").status_code == 200
            own.start()
            assert post(server, root).status_code == 200
            assert server.get(f"/runs/{trace.id}")["step_count"] == 2
    finally:
        own.close()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_disk_that_takes_no_more_gives_503_and_loses_nothing(tmp_path):
    trace = Trace()
    root = trace.step("support")
    spans = [trace.step("node", root, input=f"sentence number {number}") for number in range(2)]
    with Server(f"sqlite:///{tmp_path}/a.db") as server:
        assert post(server, spans[0]).status_code == 200
        unlimited = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        full = (tmp_path / "a.db-wal").stat().st_size
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (full, unlimited[1]))
        assert_asks_to_retry(post(server, spans[1]))
        assert server.get(f"/runs/{trace.id}")["step_count"] == 1
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, unlimited)
        assert post(server, spans[1]).status_code == 200
        step = server.get(f"/runs/{trace.id}/steps/{spans[1].span_id.hex()}")
        assert step["state"]["input"] == "sentence number 1"
        assert len(server.get("/runs", q='"number 1"')["items"]) == 1


@pytest.mark.slow
def test_servers_that_start_together_share_one_migration(database_url):
    # Alembic keeps its state in globals, so each needs a process of its own.
    with ThreadPoolExecutor() as pool:
        starts = [pool.submit(Server, database_url) for _ in range(3)]
    servers = [start.result() for start in starts if not start.exception()]
    try:
        assert [start.exception() for start in starts] == [None] * 3
        trace = Trace()
        post(servers[0], trace.step("support"))
        assert [server.get(f"/runs/{trace.id}")["name"] for server in servers] == ["support"] * 3
    finally:
        for server in servers:
            server.kill()


def test_several_workers_serve_and_apply_retention(tmp_path):
    with Server(f"sqlite:///{tmp_path}/a.db", "--workers", "2", "--retention-size", "0.001MB") as server:
        assert post(server, *(Trace().step("support") for _ in range(5))).status_code == 200
        until(lambda: len(server.get("/runs")["items"]) < 5)


def test_the_server_delivers_what_a_killed_process_left_behind(tmp_path):
    port = free_port()
    env = {"FLIGHTREEL_ENDPOINT": f"http://127.0.0.1:{port}", "FLIGHTREEL_SPOOL": str(tmp_path / "spool")}
    application = (
        "import os, flightreel\n"
        "flightreel.init()\n"
        "@flightreel.node\n"
        "def crash(order): os.kill(os.getpid(), 9)\n"
        "@flightreel.graph\n"
        "def support(order): crash(order)\n"
        "support('A-1042')\n"
    )
    assert subprocess.run([sys.executable, "-c", application], env=os.environ | env).returncode == -9
    with Server(f"sqlite:///{tmp_path}/a.db", port=port, env=env) as server:
        (run,) = until(lambda: server.get("/runs", q="A-1042", status="unfinished")["items"])
    assert (run["name"], run["step_count"]) == ("support", 2)
