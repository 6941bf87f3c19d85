"""Metrics, the log and stopping, on real servers."""

import json
import logging
import os
import pty
import signal
import socket
import subprocess
import sys

import pytest
from fastapi.testclient import TestClient

from flightreel_collector.api.guard import Anyone
from flightreel_collector.app import create_app
from flightreel_collector.collector import Collector
from flightreel_collector.observability import logs
from flightreel_collector.runs import runs
from flightreel_collector.settings import Settings
from tests.deploy.site import metric, send
from tests.storage.spans import Trace, request_of
from tests.support.postgres import Postgres
from tests.support.processes import Server
from tests.support.waiting import until


def records(server):
    return [json.loads(line) for line in server.log.split("\n")[:-1]]


def test_metrics_add_up_over_workers_and_outlive_one(tmp_path):
    def answered_by(route):
        return [record["pid"] for record in records(server) if record.get("route") == route]

    with Server(f"sqlite:///{tmp_path}/a.db", "--workers", "2", "--log-level", "debug") as server:
        server.client.headers["connection"] = "close"
        broken = Trace().step("support")
        broken.span_id = b""
        send(server, Trace().step("one"), Trace().step("two"), broken)
        (first,) = answered_by("/v1/traces")
        os.kill(first, signal.SIGSTOP)
        send(server, Trace().step("three"), broken)
        os.kill(first, signal.SIGCONT)
        assert len(set(answered_by("/v1/traces"))) == 2
        with server.client.stream("GET", "/live"):
            until(lambda: metric(server, "flightreel_http_open_requests") == 2)
            (streaming,) = answered_by("/live")
            os.kill(streaming, signal.SIGKILL)
            until(lambda: not os.path.exists(f"/proc/{streaming}"))
            until(lambda: metric(server, "flightreel_http_open_requests") == 1)
        assert metric(server, "flightreel_spans_accepted_total") == 3
        assert metric(server, "flightreel_spans_rejected_total") == 2
        assert metric(server, "flightreel_http_requests_total", route="/v1/traces", status="200") == 2
        assert metric(server, "flightreel_http_response_seconds_count", route="/v1/traces") == 2


@pytest.mark.parametrize("workers", [1, 2])
def test_a_stop_ends_streams_finishes_a_batch_under_way_and_exits_zero(tmp_path, workers):
    trace, db = Trace(), f"sqlite:///{tmp_path}/a.db"
    body = request_of(trace.step("support")).SerializeToString()
    with (
        Server(db, "--workers", workers) as server,
        server.client.stream("GET", "/live") as stream,
        socket.create_connection(("127.0.0.1", server.port), 60) as slow,
    ):
        slow.sendall(
            b"POST /v1/traces HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-type: application/x-protobuf\r\n"
            b"expect: 100-continue\r\ncontent-length: %d\r\n\r\n" % len(body)
        )
        assert b" 100 " in slow.recv(1000)
        server.process.terminate()
        stream.read()  # A stream that is cut instead of ended raises.
        slow.sendall(body)
        assert b" 200 " in slow.recv(1000)
        assert server.process.wait(60) == 0
        assert [(record["level"], record["event"]) for record in records(server)] == [
            ("info", f"flightreel is serving at {server.url}"),
            ("info", "flightreel has stopped."),
        ]
    with Collector(Settings(db=db)) as collector:
        assert runs.get_run(collector, trace.id).name == "support"


def test_readiness_and_metrics_follow_the_database(postgres):
    own = Postgres()
    try:
        with Server(own.url) as server:
            for change, up in ((own.stop, 0), (own.start, 1)):
                change()
                assert server.client.get("/healthz").status_code == 200
                assert server.client.get("/readyz").status_code == (200 if up else 503)
                assert metric(server, "flightreel_database_up") == up
            assert metric(server, "flightreel_http_requests_total", status="503") == 1
            until(lambda: metric(server, "flightreel_database_busy_connections") == 0)
    finally:
        own.close()


def test_the_log_is_text_on_a_terminal(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "flightreel", "serve", "--port", "0", "--db", f"sqlite:///{tmp_path}/a"]
    with subprocess.Popen(command, stderr=theirs) as server, open(ours) as terminal:
        os.close(theirs)
        try:
            line = terminal.readline()
        finally:
            server.kill()
    assert "flightreel is serving at http://127.0.0.1:" in line
    assert "{" not in line


@pytest.fixture
def logged(tmp_path, capsys, monkeypatch):
    """Sends a request to a route with a bug, and returns the log."""
    monkeypatch.setattr(logging.root, "handlers", [])
    levels = {each: each.level for each in map(logging.getLogger, ("", *logs.OUR_LOGGERS))}

    def ask(level):
        with Collector(Settings(db=f"sqlite:///{tmp_path}/a.db", log_level=level)) as collector:
            logs.configure(collector.settings)
            app = create_app(collector)

            @app.get("/buggy/{text}")
            def buggy(who: Anyone, text: str):
                try:
                    int(text)
                except ValueError as error:
                    raise ExceptionGroup(text, [KeyError(text)]) from error

            client = TestClient(app, "http://127.0.0.1", headers={"authorization": "Bearer PRIVATE"})
            assert client.get("/PRIVATE").status_code == 404
            try:
                client.get("/buggy/" + "private?q=private".upper())
            except ExceptionGroup:
                logging.getLogger("uvicorn.error").exception("Exception in ASGI application")
        return capsys.readouterr().err

    yield ask
    logging.captureWarnings(False)
    for logger, level in levels.items():
        logger.setLevel(level)


def test_a_bug_is_logged_with_its_place_and_type_but_nothing_that_was_sent(logged):
    log = logged("info")
    missing, failed, raised = map(json.loads, log.splitlines())
    assert (missing["route"], missing["status"]) == ("other", 404)
    assert (failed["route"], failed["status"], failed["level"]) == ("/buggy/{text}", 500, "warning")
    assert all(part in raised["exception"] for part in ("in buggy", "ValueError", "KeyError"))
    assert "PRIVATE" not in log


def test_the_debug_level_adds_an_exceptions_message(logged):
    assert "KeyError: 'PRIVATE'" in logged("debug")
