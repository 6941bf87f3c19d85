"""Effects that leave the step's own thread: in pools, in a client's sender, or after the step has ended."""

import asyncio
import http.client
import logging.handlers
import multiprocessing
import queue
import smtplib
import socket
import socketserver
import subprocess
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress

import pytest
import uvloop

import flightreel
from flightreel import calls
from flightreel.cli import asking
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.fence.gate import gate
from flightreel.schema.replays import Decision
from tests.fence.only_today import replay
from tests.support.replays import Person
from tests.support.waiting import until


@pytest.fixture
def server():
    """Says yes to each line, as a mail server would, and keeps them in `heard`."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                self.request.sendall(b"220 hello\r\n")
                for line in self.rfile:
                    listener.heard += line
                    if line.lower() == b"data\r\n":
                        self.request.sendall(b"354 go on\r\n")
                        listener.heard += b"".join(iter(self.rfile.readline, b".\r\n"))
                    self.request.sendall(b"221 bye\r\n" if line.lower() == b"quit\r\n" else b"250 ok\r\n")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as listener:
        listener.heard, listener.daemon_threads = b"", True
        threading.Thread(target=listener.serve_forever, args=(0.01,), daemon=True).start()
        yield listener
        listener.shutdown()


def send(address):
    with socket.create_connection(address) as connection:
        connection.sendall(b"receipt\n")
        while b"250" not in connection.recv(100):
            pass


def mail_in_a_thread(address):
    with smtplib.SMTP(*address, "shop") as mailer:
        asyncio.run(asyncio.to_thread(mailer.sendmail, "shop", "ann", "receipt"))


def mail_by_commands(address):
    with smtplib.SMTP(*address, "shop") as mailer:
        mailer.mail("shop")
        mailer.rcpt("ann")
        mailer.data("receipt")


def post_in_a_pool(address):
    connection = http.client.HTTPConnection(*address)
    with ThreadPoolExecutor() as pool:
        pool.submit(connection.request, "POST", "/receipt").result()
    connection.sock.recv(1)
    connection.close()


@pytest.mark.parametrize("act", [mail_in_a_thread, mail_by_commands, post_in_a_pool])
def test_it_is_held_however_the_client_is_called(server, act):
    held = replay(lambda: act(server.server_address)).outcome
    assert (held.status, b"receipt" in server.heard) == ("paused", False)

    person = Person("continue")
    assert replay(lambda: act(server.server_address), person=person).outcome.status == "ok"
    until(lambda: server.heard.count(b"receipt") == 1)


def test_a_command_that_is_handed_to_a_thread_is_held(tmp_path):
    outcome = replay(
        lambda: asyncio.run(asyncio.to_thread(subprocess.run, ["touch", tmp_path / "x"]))
    ).outcome

    assert "subprocess touch was held" in outcome.error and not (tmp_path / "x").exists()


@pytest.fixture
def outbox(server):
    """Returns a function that has a thread from before the replay send something."""
    waiting = queue.Queue()

    def deliver():
        while waiting.get():
            with suppress(OSError):
                send(server.server_address)
            waiting.task_done()

    threading.Thread(target=deliver, daemon=True).start()
    yield lambda *_: (waiting.put(True), waiting.join())[0]
    waiting.put(False)


def test_a_live_model_call_lets_no_other_thread_through(server, outbox):
    outcome = replay(lambda: calls.run(calls.Call(Kind.MODEL, "model", {}), outbox)).outcome

    assert (outcome.status, server.heard) == ("paused", b"")


def test_a_model_whose_known_client_has_threads_may_use_them(server, outbox):
    def stream(_):
        with calls.unrecorded():
            pass  # as the gRPC integration starts a stream
        outbox()

    outcome = replay(lambda: calls.run(calls.Call(Kind.MODEL, "model", {}), stream)).outcome

    assert (outcome.status, server.heard, gate.openings) == ("ok", b"receipt\n", [])


def test_what_a_thread_sends_for_an_allowed_tool_is_named(server, outbox):
    @flightreel.tool
    def notify():
        outbox()

    replayed = replay(notify, allow=["notify"])

    assert server.heard == b"receipt\n"
    assert f"socket 127.0.0.1:{server.server_address[1]}" in [each.name for each in replayed.outcome.caveats]


def test_the_fence_stays_shut_while_the_terminal_asks(server, outbox, monkeypatch):
    @flightreel.tool
    def pay(): ...

    monkeypatch.setattr(asking, "_decide", lambda _: outbox() or Decision(action="reject"))

    assert replay(pay, person=asking.TerminalDecider()).outcome.status == "paused"
    assert server.heard == b""


def test_on_uvloop_a_live_model_call_lets_no_other_task_connect(server):
    async def work():
        model = calls.arun(calls.Call(Kind.MODEL, "model", {}), lambda _: asyncio.sleep(0.05))
        await asyncio.gather(model, asyncio.open_connection(*server.server_address))

    outcome = replay(lambda: uvloop.run(work())).outcome

    assert outcome.status == "paused" and "--allow 'socket 127.0.0.1:" in outcome.advice


def test_log_handlers_send_nothing_and_ask_nothing(server):
    host, port = server.server_address
    logger = logging.Logger("shop")
    logger.addHandler(logging.handlers.SMTPHandler((host, port), "shop", "ann", "Trouble"))
    logger.addHandler(logging.handlers.HTTPHandler(f"{host}:{port}", "/logs", "POST"))
    logger.addHandler(to_socket := logging.handlers.SocketHandler(host, port))

    outcome = replay(lambda: logger.error("trouble")).outcome

    assert (outcome.status, outcome.caveats, server.heard, to_socket.sock) == ("ok", [], b"", None)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("make", [lambda fork: fork.Pool(2), lambda fork: ProcessPoolExecutor(2, fork)])
def test_each_process_pool_is_one_question(make):
    def work():
        with make(multiprocessing.get_context("fork")) as pool:
            return list(pool.map(abs, [-1, -2]))

    person = Person(*["continue"] * 4)

    assert replay(lambda: work() + work(), person=person).output == [1, 2, 1, 2]
    assert len(person.asked) == 2


def test_an_exported_test_ends_only_after_the_work_that_its_steps_left_running(tmp_path, monkeypatch):
    def write(name):
        time.sleep(0.1)
        (tmp_path / name).write_text("receipt")

    def work():
        threading.Thread(target=write, args=["thread"], daemon=True).start()
        pool.submit(write, "job")
        timer.start()

    monkeypatch.setattr(this_process, "for_replay", True)
    timer = threading.Timer(60, write, ["timer"])
    with ThreadPoolExecutor() as pool:
        outcome = replay(work).outcome

    assert [file.path for file in outcome.files] == [str(tmp_path / "job"), str(tmp_path / "thread")]
    assert not timer.is_alive() and not list(tmp_path.iterdir())
