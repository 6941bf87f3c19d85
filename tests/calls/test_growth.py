"""A replay's work grows no faster than its run. Work is counted in function calls, which no load changes."""

import cProfile
import sys

import pytest

from flightreel.schema.recorded_run import RecordedRun
from tests.comparison.apps import load
from tests.plain.harness import record, replay

APP = """
    import datetime

    @flightreel.tool(read_only=True)
    def look(n):
        return "old" and 1

    @flightreel.node
    def step(n):
        return look(n)

    @flightreel.graph
    def work(calls):
        for n in range(calls):
            CALL
"""


@pytest.mark.parametrize(
    ("call", "version"),
    [
        ("step(n)", "old"),
        ("step(n)", "new"),
        ("look(n)", "new"),
        ("look(f'{datetime.datetime.now()}')", "old"),
    ],
)
def test_four_times_the_calls_are_four_times_the_work(tmp_path, monkeypatch, call, version):
    monkeypatch.setitem(sys.modules, "versioned_app", None)
    source = APP.replace("CALL", call)

    def work(calls):
        run, today = record(load(tmp_path, source).work, calls), load(tmp_path, source, "old", version).work
        with cProfile.Profile() as profile:
            result = replay(today, run, "work")
        assert result.comparison.verdict == "reproduced"
        return sum(entry.callcount for entry in profile.getstats())

    work(1)  # imports
    assert work(160) < 4.4 * work(40)


def test_recorded_calls_are_fetched_many_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "versioned_app", None)
    work = load(tmp_path, APP.replace("CALL", "step(n)")).work
    run, fetches = record(work, 100), []

    def fetch(run_id, ids):
        fetches.append(ids)
        return run.details(list(map(run.get, ids)))

    assert replay(work, RecordedRun(run.index, fetch), "work").comparison.verdict == "reproduced"
    assert len(fetches) < 15
