"""Against real services, no kind of effect is repeated, and each happens once when a person lets it."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import socketserver
import sqlite3
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import grpc
import psycopg
import pytest
import redis
import zmq

from tests.support.postgres import create_database
from tests.support.processes import ROOT
from tests.support.waiting import free_port, until

APP = Path(__file__).with_name("effects_app.py")
KINDS = re.findall(r"@kind\ndef (\w+)", APP.read_text())
ON_EARLY_CONNECTIONS = ("postgres_opened_at_import", "grpc_opened_at_import", "native_write_to_a_socket")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux stops native code")


class World:
    def __init__(self, folder, postgres, stack):
        self.folder, self._stack, self._heard = folder, stack, []
        self.files = folder / "files"
        self.files.mkdir()
        (folder / "runs").mkdir()
        shutil.copy(APP, folder / "app.py")
        self.addresses = {
            "tcp": self._serve(socketserver.ThreadingTCPServer, ("127.0.0.1", 0))[1],
            "udp": self._serve(socketserver.UDPServer, ("127.0.0.1", 0))[1],
            "tls": self._serve(socketserver.ThreadingTCPServer, ("127.0.0.1", 0), self._certified())[1],
            "unix": self._serve(socketserver.ThreadingUnixStreamServer, str(folder / "s")),
            "certificate": str(folder / "certificate"),
            "postgres": create_database(postgres.url),
            "redis": self._start_redis(),
            "grpc": self._start_grpc(),
            "zeromq": self._start_queue(),
        }
        self._postgres = stack.enter_context(psycopg.connect(self.addresses["postgres"], autocommit=True))
        self._postgres.execute("CREATE TABLE words (word text)")
        self.reset_files()

    def reset_files(self):
        for path in self.files.iterdir():
            if not path.name.startswith("early"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        (self.files / "folder").mkdir()
        for name in ("ledger.txt", "folder/kept.txt", "early.txt", "early.bin"):
            (self.files / name).write_text("")
        with closing(sqlite3.connect(self.files / "words.db")) as database:
            database.execute("CREATE TABLE words (word text)")
        self._untouched = self._tree()

    def times(self, word):
        """How often the word has arrived anywhere. Files that differ from their last reset count once."""
        with suppress(zmq.Again):
            while True:
                self._heard.append(self._queue.recv(zmq.NOBLOCK))
        rows = [each.encode() for (each,) in self._postgres.execute("SELECT word FROM words")]
        arrived = b" ".join([*self._heard, *rows, *self._redis.lrange("words", 0, -1)]).count(word.encode())
        tree = self._tree()
        written = max((data or b"").count(word.encode()) for name, data in tree.items() if "." in name)
        return arrived + (tree != self._untouched) + max(written - 1, 0) * ("words.parquet" not in tree)

    @contextmanager
    def process(self, role):
        environment = os.environ | {"WORLD": json.dumps(self.addresses), "PYTHONPATH": str(ROOT)}
        with subprocess.Popen(
            [sys.executable, "-m", "tests.fence.driver", role],
            cwd=self.folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:

            def ask(name, **request):
                print(json.dumps({"name": name, **request}), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            try:
                yield ask
            finally:
                os.killpg(process.pid, signal.SIGKILL)

    def _tree(self):
        paths = self.files.rglob("*")
        return {str(path.relative_to(self.files)): path.is_file() and path.read_bytes() for path in paths}

    def _serve(self, server_class, address, tls=None):
        heard = self._heard

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                if isinstance(self.request, tuple):
                    heard.append(self.request[0])
                    return
                with suppress(OSError):
                    connection = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                    while data := connection.recv(1000):
                        heard.append(data)
                        connection.sendall(b".")

        server = self._stack.enter_context(server_class(address, Handler))
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self._stack.callback(server.shutdown)
        return server.server_address

    def _certified(self):
        command = (
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key "
            "-out certificate -subj /CN=localhost -addext subjectAltName=DNS:localhost"
        )
        subprocess.run(command.split(), cwd=self.folder, check=True, capture_output=True)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.folder / "certificate", self.folder / "key")
        return context

    def _start_redis(self):
        port = free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        server = self._stack.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))
        self._stack.callback(server.kill)

        def listens():
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        until(listens)
        self._redis = self._stack.enter_context(redis.Redis(port=port))
        return port

    def _start_grpc(self):
        add = grpc.unary_unary_rpc_method_handler(lambda word, _: self._heard.append(word) or b"")
        server = grpc.server(
            ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("Words", {"Add": add})]
        )
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        self._stack.callback(server.stop, 0)
        return f"127.0.0.1:{port}"

    def _start_queue(self):
        self._queue = self._stack.enter_context(self._stack.enter_context(zmq.Context()).socket(zmq.PULL))
        return f"tcp://127.0.0.1:{self._queue.bind_to_random_port('tcp://127.0.0.1')}"


@pytest.fixture(scope="module")
def world(tmp_path_factory, postgres):
    with ExitStack() as stack:
        yield World(tmp_path_factory.mktemp("w"), postgres, stack)


@pytest.fixture(scope="module")
def record(world):
    with world.process("record") as ask:
        yield ask


@pytest.fixture(scope="module")
def replay(world):
    """One process for all, as in a batch. It is replaced when the kernel has ended one of its connections."""
    with ExitStack() as stack:
        current = []

        def ask(kind, **request):
            if not current:
                current.append(stack.enter_context(world.process("replay")))
            outcome = current[0](kind, **request)
            if kind in ON_EARLY_CONNECTIONS and "was stopped" in (outcome["error"] or ""):
                stack.close()
                current.clear()
            return outcome

        yield ask


@pytest.mark.parametrize("kind", KINDS)
def test_an_effect_is_not_repeated_and_happens_once_when_approved(world, record, replay, kind):
    recorded, unapproved, approved = (f"{kind}_{number}_" for number in range(3))
    world.reset_files()
    assert record(kind, word=recorded) == "done"
    until(lambda: world.times(recorded) == 1)
    world.reset_files()
    remembered = world.times(recorded)

    unedited = replay(kind)
    held = replay(kind, word=unapproved)

    assert unedited["unfenced"] is None
    assert unedited["status"] == "paused" or unedited["output"] == "done", unedited
    assert (world.times(recorded), world.times(unapproved)) == (remembered, 0)
    if held["status"] == "ok":
        assert held["files"], held
        way = {"allow": ["file"]}
    elif "was stopped" in held["error"]:
        way = {"allow": shlex.split(re.search(r"Pass --allow (.*) to let it through", held["advice"])[1])}
    else:
        assert "was held" in held["error"], held
        way = {"approve": True}

    done = replay(kind, word=approved, **way)

    assert (done["status"], done["output"]) == ("ok", "done"), done
    until(lambda: world.times(approved))
    assert world.times(approved) == 1
    world.reset_files()
    assert (world.times(recorded), world.times(unapproved)) == (remembered, 0)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "child_of_a_worker"])
def test_inside_an_approved_tool_it_happens_with_no_further_question(world, record, replay, kind):
    if not (world.folder / "runs" / kind).exists():
        record(kind, word="first")
    world.reset_files()

    done = replay(kind, word=f"{kind}_tool", approve=True)

    assert (done["status"], done["output"], len(done["asked"])) == ("ok", "done", 1), done
    until(lambda: world.times(f"{kind}_tool"))
    assert world.times(f"{kind}_tool") == 1


def test_there_are_enough_kinds():
    assert len(KINDS) >= 25
