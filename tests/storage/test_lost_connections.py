"""Postgres's connection breaks at every point of a request, or its session changes under the collector."""

import select
import socket
import socketserver
import threading
from contextlib import closing, suppress

import psycopg
import pytest

from flightreel_collector.collector import Collector
from flightreel_collector.errors import Unavailable
from flightreel_collector.runs import runs
from flightreel_collector.settings import Settings
from tests.storage.spans import Trace, found, send


class Wire(socketserver.ThreadingTCPServer):
    """Passes on so many of the client's messages, and breaks in place of the answer to the last."""

    daemon_threads = True

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), None)
        self.target_port, self.messages_left = target_port, None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, client, _):
        with socket.create_connection(("127.0.0.1", self.target_port)) as server, suppress(ConnectionError):
            for each in (client, server):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                (server if source is client else client).sendall(data)
                if source is client and self.messages_left:
                    self.messages_left -= 1
                    if not self.messages_left:
                        return

    def close(self):
        self.shutdown()
        self.server_close()


def some_runs(count):
    traces = [Trace() for _ in range(count)]
    return [each.id for each in traces], [each.step("support", input=f"w{traces[0].id}") for each in traces]


@pytest.mark.parametrize("count", [1, 20], ids=["one statement", "copy"])
def test_a_request_is_stored_whole_or_asked_for_again_wherever_its_connection_breaks(postgres, count):
    url, refusals = postgres.new_database(), 0
    with (
        closing(Wire(postgres.port)) as wire,
        Collector(Settings(db=url)) as witness,
        Collector(Settings(db=url.replace(f":{postgres.port}/", f":{wire.server_address[1]}/"))) as collector,
    ):
        send(collector, *some_runs(count)[1])
        for messages in range(1, 100):
            run_ids, spans = some_runs(count)
            wire.messages_left = messages
            try:
                send(collector, *spans)
            except Unavailable:
                refusals += 1
                assert len(found(witness, q=f"w{run_ids[0]}")) in (0, count)
                send(collector, *spans)
            assert sorted(found(witness, q=f"w{run_ids[0]}")) == sorted(run_ids)
            assert runs.get_run(witness, run_ids[-1]).step_count == 1
            if wire.messages_left:
                break
        else:
            pytest.fail("No request got through before its connection broke.")
    assert refusals >= 4


def forget_statements(collector):
    """As a pooler that swaps sessions, and passes the server's own greeting on."""
    with collector.db.write() as connection:
        connection.exec_driver_sql("DEALLOCATE ALL")


def widen_a_column(collector):
    """As a newer server's migration may."""
    with psycopg.connect(collector.settings.db) as connection:
        connection.execute("ALTER TABLE runs ALTER COLUMN cause_node TYPE varchar(1000)")


@pytest.mark.parametrize("change", [forget_statements, widen_a_column])
def test_a_prepared_statement_that_no_longer_works_costs_one_retry(postgres, change):
    with Collector(Settings(db=postgres.new_database())) as collector:
        send(collector, *some_runs(1)[1])
        change(collector)
        [run_id], spans = some_runs(1)
        with suppress(Unavailable):
            send(collector, *spans)
        send(collector, *spans)
        assert found(collector, q=f"w{run_id}") == [run_id]
