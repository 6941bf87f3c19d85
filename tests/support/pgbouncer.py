"""PgBouncer in transaction mode, in front of a new database."""

import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import psycopg
import pytest

from tests.support.waiting import free_port, until


def installed(program):
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"{program} is not installed: it was not found on PATH")


@contextmanager
def pooled_database(postgres, connections=2):
    """Its few server connections go to a different client after every transaction."""
    program = installed("pgbouncer")
    port, name = free_port(), postgres.new_database().rpartition("/")[2]
    config = postgres.folder / f"{name}.ini"
    config.write_text(
        f"[databases]\nreel = host=127.0.0.1 port={postgres.port} dbname={name} user=postgres\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        f"pool_mode = transaction\ndefault_pool_size = {connections}\nserver_round_robin = 1\n"
    )
    url = f"postgresql://postgres@127.0.0.1:{port}/reel"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with subprocess.Popen([program, "-q", config], user="nobody" if os.geteuid() == 0 else None) as pooler:
        try:
            until(answers)
            yield url
        finally:
            pooler.kill()
