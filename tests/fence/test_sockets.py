"""How a person meets the socket of a client that no integration knows."""

import asyncio
import socket
import threading

import pytest

import flightreel
from flightreel.core import settings
from tests.fence.only_today import replay
from tests.support.replays import Person


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


def heard(server):
    """What each connection has sent."""
    try:
        connection, _ = server.accept()
    except BlockingIOError:
        return []
    with connection:
        return [connection.recv(100), *heard(server)]


def sender(server, host="127.0.0.1"):
    def send():
        with socket.create_connection((host, server.getsockname()[1])) as connection:
            connection.sendall(b"one ")
            connection.sendall(b"two")

    return send


def test_it_is_held_before_it_connects_under_the_name_that_the_code_used(server):
    outcome = replay(sender(server, "localhost")).outcome

    assert outcome.status == "paused"
    assert f"--allow 'socket localhost:{server.getsockname()[1]}'" in outcome.advice
    assert heard(server) == []


def test_one_approval_opens_the_address_for_one_step(server):
    send = sender(server)

    @flightreel.node
    def twice():
        send()
        send()

    person = Person("continue", "reject")
    outcome = replay(lambda: (twice(), twice()), person=person).outcome

    assert person.asked == [("held", "before", f"socket 127.0.0.1:{server.getsockname()[1]}")] * 2
    assert (outcome.status, heard(server)) == ("failed", [b"one two"] * 2)


@pytest.mark.parametrize("name", ["socket", "socket 127.0.0.1:*"])
def test_allow_names_it(server, name):
    assert replay(sender(server), allow=[name]).outcome.status == "ok"
    assert heard(server) == [b"one two"]


def test_read_only_names_it_or_the_tool_around_it(server, monkeypatch):
    in_tool = replay(flightreel.tool(read_only=True)(sender(server)))
    monkeypatch.setattr(settings, "_current", settings.Settings(read_only=("socket 127.0.0.1:*",)))
    named = replay(sender(server))

    assert [len(each.caveats("live_read")) for each in (in_tool, named)] == [1, 1]
    assert heard(server) == [b"one two"] * 2


def test_a_connection_that_an_allowed_tool_opened_is_not_the_nodes_to_use(server):
    kept = socket.socket()

    @flightreel.tool
    def greet():
        kept.connect(server.getsockname())
        kept.sendall(b"hello")

    with kept:
        outcome = replay(lambda: (greet(), kept.sendall(b" again")), allow=["greet"]).outcome

    assert (outcome.status, heard(server)) == ("paused", [b"hello"])


def test_no_except_gets_past_a_hold(server):
    def work():
        try:
            sender(server)()
        except BaseException:
            return "carried on"

    assert (replay(work).outcome.status, heard(server)) == ("paused", [])


def test_an_event_loop_goes_on_while_a_person_is_asked(server):
    ticked = threading.Event()

    async def connect():
        asyncio.get_running_loop().call_later(0.01, ticked.set)
        _, writer = await asyncio.open_connection(*server.getsockname())
        writer.write(b"hello")
        writer.close()
        await writer.wait_closed()

    person = Person(lambda _: "continue" if ticked.wait(30) else "stop")

    assert replay(lambda: asyncio.run(connect()), person=person).outcome.status == "ok"
    assert heard(server) == [b"hello"]


def test_what_stays_in_the_process_is_not_held():
    def work():
        one, other = socket.socketpair()
        with one, other:
            one.sendall(b"inside")
            return other.recv(10).decode(), asyncio.run(asyncio.to_thread(len, "abc"))

    assert replay(work).state == ("inside", 3)


def test_a_hold_offers_only_what_can_be_done(server):
    person = Person("reject")
    replay(sender(server), person=person)

    assert person.questions[0].fixed
    assert "--stub" not in replay(sender(server)).outcome.advice


def test_a_datagram_socket_is_held_when_it_sends_and_not_when_it_is_aimed(server):
    def work(data):
        with socket.socket(type=socket.SOCK_DGRAM) as aimed:
            aimed.connect(server.getsockname())
            return aimed.send(data) if data else aimed.getsockname()[0]

    assert replay(lambda: work(None)).output == "127.0.0.1"
    assert replay(lambda: work(b"count:1")).outcome.status == "paused"
