"""A private Postgres server on loopback."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

from tests.support.waiting import free_port

# A stopped server loses nothing by these: only a crash of the machine would.
_HASTY = " -F -c full_page_writes=off -c wal_level=minimal -c max_wal_senders=0 -c wal_init_zero=off"


def postgres_bin():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else None


def create_database(admin_url, template="template1"):
    name = f"test_{uuid.uuid4().hex[:12]}"
    with psycopg.connect(admin_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
    return f"{admin_url.rsplit('/', 1)[0]}/{name}"


class Postgres:
    def __init__(self, durable=False, standby_of=None, programs=None, folder=None):
        """A standby is a copy of that server as it is now, and is not started. `folder` may hold data."""
        self.bin = programs or postgres_bin()
        self.folder = folder or Path(tempfile.mkdtemp(prefix="flightreel-pg-"))
        self.port = free_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._options = f"-p {self.port} -h 127.0.0.1 -k {self.folder}" + ("" if durable else _HASTY)
        # Postgres refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        if standby_of:
            self._run("pg_basebackup", "-d", standby_of.url, "--write-recovery-conf", "-N", "-c", "fast")
            return
        if not (self.folder / "data").exists():
            self._run(
                "initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"
            )
        self.start()

    def start(self):
        self._run("pg_ctl", "start", "-w", "-l", self.folder / "log", "-o", self._options)

    def promote(self):
        self.start()
        self._run("pg_ctl", "promote", "-w")

    def stop(self, mode="fast"):
        self._run("pg_ctl", "stop", "-w", "-m", mode)

    def new_database(self, template="template1"):
        return create_database(self.url, template)

    def close(self):
        if (self.folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.folder)

    def _run(self, program, *arguments):
        command = [self.bin / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, check=True, user=self._user, cwd=self.folder, stdout=subprocess.DEVNULL)
