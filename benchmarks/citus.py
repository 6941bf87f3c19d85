"""A Citus cluster on loopback, where this machine's Postgres has the extension."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import psycopg

from tests.support.citus import Distributed
from tests.support.postgres import Postgres, postgres_bin

SHARDS = 32
"""Citus's default."""
_SETTINGS = """
shared_preload_libraries = citus
citus.enable_statistics_collection = off
citus.node_conninfo = 'sslmode=disable'
"""


def is_installed() -> bool:
    return (programs := postgres_bin()) is not None and any(programs.parent.glob("lib/**/citus.*"))


@contextmanager
def cluster(durable: bool = True) -> Iterator[tuple[str, list[Postgres]]]:
    """The URL of a distributed database, and its coordinator and two workers."""
    with ExitStack() as stack:
        nodes = []
        for _ in range(3):
            nodes.append(node := Postgres(durable))
            stack.callback(node.close)
            with (node.folder / "data" / "postgresql.conf").open("a") as settings:
                settings.write(_SETTINGS)
            node.stop()
            node.start()
            with psycopg.connect(node.url, autocommit=True) as connection:
                connection.execute("CREATE EXTENSION citus")
        coordinator, *workers = nodes
        with psycopg.connect(coordinator.url, autocommit=True) as connection:
            connection.execute("SELECT citus_set_coordinator_host('127.0.0.1', %s)", [coordinator.port])
            for worker in workers:
                connection.execute("SELECT citus_add_node('127.0.0.1', %s)", [worker.port])
        yield Distributed(coordinator.url, SHARDS).url, nodes
