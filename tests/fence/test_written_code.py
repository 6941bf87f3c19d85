"""An agent that writes code, and then runs it."""

import importlib
import logging.handlers
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import flightreel
from tests.fence.only_today import replay


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "solution.py").write_text("ANSWER = 'old'")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["ANSWER = 'old'"]
    for name in ("solution", "drafts", "drafts.first"):
        sys.modules.pop(name, None)


def write(path="solution.py"):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("ANSWER = 'new'")


def test_import_and_runpy_see_what_the_replay_wrote():
    def work():
        for path in ("solution.py", "drafts/__init__.py", "drafts/first.py"):
            write(path)
        imported = [importlib.import_module(name).ANSWER for name in ("solution", "drafts.first")]
        return [*imported, runpy.run_path("solution.py")["ANSWER"]]

    assert replay(work).output == ["new"] * 3


@pytest.mark.parametrize("allowed", ["subprocess cat", "check"])
def test_the_result_says_which_files_a_child_could_not_see(allowed):
    def check():
        return subprocess.check_output(["cat", "solution.py"], text=True)

    run = flightreel.tool(check) if allowed == "check" else check

    unseen = replay(lambda: write() or run(), allow=[allowed])
    (caveat,) = unseen.caveats("live_read")

    assert "old" in unseen.output and "solution.py" in caveat.detail
    assert "--allow 'file solution.py'" in caveat.advice
    assert replay(run, allow=[allowed]).caveats("live_read") == []


def test_a_rotated_log_is_not_listed():
    def work():
        handler = logging.handlers.RotatingFileHandler("trail.txt", maxBytes=5, backupCount=2)
        for _ in range(3):
            handler.handle(logging.makeLogRecord({"msg": "a long line"}))
        handler.close()

    assert replay(work).outcome.files == []
