"""Private Redis and MongoDB servers on loopback."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pymongo
import redis

from tests.support.waiting import free_port, until


class _Server:
    def _start(self, *command):
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=self.folder)

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="flightreel-store-"))
        self.port = free_port()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self.folder)


class Redis(_Server):
    def __init__(self):
        super().__init__()
        self._start("redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", "")
        until(self._answers)

    def _answers(self):
        try:
            with redis.Redis("127.0.0.1", self.port, retry=None) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


class MongoDB(_Server):
    """A replica set of one, so that it has transactions. `.ci/run` installs the program."""

    def __init__(self):
        super().__init__()
        program = Path(os.environ.get("FLIGHTREEL_TEST_MONGODB", "/var/tmp/flightreel-mongodb"), "bin/mongod")
        options = f"--bind_ip 127.0.0.1 --port {self.port} --dbpath . --replSet one --nounixsocket"
        self._start(program, *options.split(), "--wiredTigerCacheSizeGB", "0.25")
        with pymongo.MongoClient("127.0.0.1", self.port, directConnection=True, timeoutMS=90_000) as client:
            members = [{"_id": 0, "host": f"127.0.0.1:{self.port}"}]
            client.admin.command("replSetInitiate", {"_id": "one", "members": members})
            until(lambda: client.admin.command("hello")["isWritablePrimary"])
