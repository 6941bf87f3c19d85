"""Distributed databases on the Citus cluster whose coordinator FLIGHTREEL_TEST_DB names."""

import psycopg
from psycopg import sql

from flightreel_collector.collector import Collector
from flightreel_collector.settings import Settings
from flightreel_collector.storage import upkeep
from flightreel_collector.storage.schema import all_tables
from tests.support.postgres import create_database


def is_coordinator(url):
    return bool(_ask(url, "SELECT 1 FROM pg_extension WHERE extname = 'citus'"))


class Distributed:
    """Citus is set up per database, so each node gets one of the same name. That takes seconds."""

    def __init__(self, admin_url, shards=4):
        self._admin_url = admin_url
        nodes = _ask(admin_url, "SELECT nodename, nodeport FROM pg_dist_node ORDER BY groupid")
        coordinator, *self._workers = nodes
        assert self._workers, "Register the coordinator and its workers in FLIGHTREEL_TEST_DB's database."
        self.url = create_database(admin_url)
        self._name = self.url.rpartition("/")[2]
        for host, port in self._workers:
            _ask(admin_url, f"CREATE DATABASE {self._name}", host=host, port=port)
            _ask(self.url, "CREATE EXTENSION citus", host=host, port=port)
        _ask(self.url, "CREATE EXTENSION citus")
        _ask(self.url, f"ALTER DATABASE {self._name} SET citus.shard_count = {shards}")
        _ask(self.url, sql.SQL("SELECT citus_set_coordinator_host({}, {})").format(*coordinator))
        for worker in self._workers:
            _ask(self.url, sql.SQL("SELECT citus_add_node({}, {})").format(*worker))
        with Collector(Settings(db=self.url)) as collector:
            upkeep.distribute(collector.db)

    def emptied(self):
        _ask(self.url, f"TRUNCATE run_words, {', '.join(all_tables().tables)}")
        return self.url

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Each database keeps a background process of Citus busy, and those are few."""
        for node in ({}, *({"host": host, "port": port} for host, port in self._workers)):
            _ask(self._admin_url, f"DROP DATABASE {self._name} WITH (FORCE)", **node)


def _ask(url, statement, **node):
    with psycopg.connect(url, autocommit=True, **node) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None
