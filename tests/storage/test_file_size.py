"""SQLite's file stays near the retention size, and shrinks with its runs."""

import base64
import random
import sqlite3
from contextlib import closing

import pytest
from click.testing import CliRunner

from flightreel_collector.collector import Collector
from flightreel_collector.commands.database import db
from flightreel_collector.debugger import retention
from flightreel_collector.settings import Settings
from tests.storage.spans import found, store_run

LIMIT = 1_500_000
TEXTS = {
    "base64": lambda data: f"The attachment: {base64.b64encode(data).decode()} ends here",
    "mail": lambda data: f"The attachment:\n{base64.encodebytes(data).decode()} ends here",
    "hashes": lambda data: f"The attachment: {data.hex(' ', 16)} ends here",
}


def fill(collector, text, count, chance):
    return [store_run(collector, TEXTS[text](chance.randbytes(30_000))) for _ in range(count)]


def settle(expiry):
    while expiry():
        pass


def file_size(collector):
    collector.db.empty_log()
    with collector.db.read() as connection:
        return connection.exec_driver_sql("PRAGMA page_count").scalar() * 4096


@pytest.mark.parametrize("text", TEXTS)
def test_the_file_stays_near_the_limit_whatever_the_runs_hold(tmp_path, text):
    settings = Settings(db=f"sqlite:///{tmp_path}/a.db").model_copy(update={"retention_bytes": LIMIT})
    with Collector(settings) as collector:
        expiry, chance, sizes = retention.Expiry(collector), random.Random(0), []
        for _ in range(12):
            ids = fill(collector, text, 8, chance)
            settle(expiry)
            sizes.append(file_size(collector))
        assert LIMIT * 0.7 < max(sizes) < LIMIT * 2.2, sizes
        assert ids[-1] in found(collector, q="attachment ends")


@pytest.mark.parametrize("made_by_0_1", [False, True])
def test_the_file_shrinks_once_its_runs_are_deleted(tmp_path, made_by_0_1):
    path = tmp_path / "a.db"
    if made_by_0_1:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")
    with Collector(Settings(db=f"sqlite:///{path}")) as collector:
        kept, *others = fill(collector, "hashes", 30, random.Random(0))
        assert file_size(collector) > 2_000_000
        for run_id in others:
            retention.delete_run(collector, run_id)
        settle(retention.Expiry(collector))
        assert sum(each.stat().st_size for each in tmp_path.iterdir()) < 700_000
        assert found(collector, q="attachment") == [kept]


def test_compacting_by_command_keeps_the_runs(tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    with Collector(Settings(db=url)) as collector:
        kept, gone = fill(collector, "hashes", 2, random.Random(0))
        retention.delete_run(collector, gone)
        before = file_size(collector)
        assert CliRunner().invoke(db, ["compact", "--db", url]).exit_code == 0
        assert file_size(collector) < before
        assert found(collector, q="attachment") == [kept]
