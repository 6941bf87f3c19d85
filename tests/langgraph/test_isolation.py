"""A replay writes nothing to the application's real checkpointers, Store or cache."""

import json
import secrets
import sqlite3
from contextlib import closing

import psycopg
import pytest

from tests.support.postgres import create_database
from tests.support.processes import cli, python


def contents(env):
    """Every row of every table."""
    rows = {}
    with psycopg.connect(env["BANK_POSTGRES"]) as database:
        for (table,) in database.execute(
            "select tablename from pg_tables where schemaname = 'public'"
        ).fetchall():
            rows[table] = sorted(database.execute(f"select t::text from {table} t").fetchall())
    for name in ("BANK_SQLITE", "BANK_CACHE"):
        with closing(sqlite3.connect(env[name])) as database:
            rows[name] = list(database.iterdump())
    return rows


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_store_reads_are_served_writes_are_overlaid_and_no_row_changes(mode, server, postgres, tmp_path):
    files = {"BANK_SQLITE": str(tmp_path / "audit.db"), "BANK_CACHE": str(tmp_path / "cache.db")}
    env, thread = (
        {**server.env, **files, "BANK_POSTGRES": create_database(postgres.url)},
        secrets.token_hex(4),
    )
    python("-m", "tests.langgraph.bank", mode, thread, env=env, check=True)
    before, run = contents(env), server.get("/runs", thread=thread)["items"][0]
    assert all(before[table] for table in ("checkpoints", "checkpoint_writes", "store"))

    app = f"tests.langgraph.bank:{mode}_bank"
    done = cli(
        "replay", run["id"], "--from", "work", "--set", "x=7", "--app", app, "--json", env=env, check=True
    )

    replay = json.loads(done.stdout)
    rate, own, sums, namespaces, audit = replay["output"]["seen"]
    assert (rate, own, sums) == ({"rate": "yesterday"}, {"x": 7}, [-1, -1, -1, 7])
    assert namespaces == [["rates"], ["sums"], ["sums", "more"]]
    assert (audit, replay["output"]["log"], replay["caveats"]) == ([1, "updated", 7], [1, 7], [])
    assert contents(env) == before
