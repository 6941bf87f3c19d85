import io
import logging
import sys
import threading

import pytest

import flightreel
from flightreel.core import settings
from flightreel.recording.logs import LONGEST_MESSAGE
from flightreel.values import MASK
from tests.plain.harness import record, replay


@pytest.fixture
def log():
    logger = logging.Logger("shop", logging.INFO)
    logger.addHandler(logging.NullHandler())
    return logger


def logs_of(function):
    recording = record(flightreel.graph(function))
    return recording.detail(recording.root).logs


def test_a_step_keeps_its_own_logs_and_the_host_s_output_is_the_same(log):
    written = io.StringIO()
    log.addHandler(handler := logging.StreamHandler(written))
    handler.setFormatter(logging.Formatter("%(funcName)s %(message)s"))

    @flightreel.node
    def inner():
        thread = threading.Thread(target=log.error, args=["from a thread"])
        thread.start()
        thread.join()

    def flow():
        log.debug("below the level")
        log.info("password=%s", "hunter22")
        inner()
        print("only a replay keeps this")

    recording = record(flightreel.graph(flow))
    outer, within = (
        [(e.level, e.logger, e.message) for e in recording.detail(s).logs] for s in recording.steps
    )
    assert outer == [("info", "shop", f"password={MASK}")]
    assert within == [("error", "shop", "from a thread")]
    assert written.getvalue() == "flow password=hunter22\nrun from a thread\n"
    assert (len(log.handlers), log.level) == (2, logging.INFO)


def test_a_record_that_no_handler_formats_runs_no_code_and_breaks_nothing(log):
    class Query:
        def __str__(self):
            raise SystemExit("it ran")

    def flow():
        log.info("found %s", Query())
        log.info("%d", "no number")
        try:
            int("x")
        except ValueError:
            log.exception("gave up \ud800")

    first, second, third = (entry.message for entry in logs_of(flow))
    assert (first, second) == ("found <Query>", "%d ('no number',)")
    assert third.startswith("gave up \\ud800\nTraceback") and "ValueError" in third


def test_what_a_handler_s_filter_removes_and_what_the_output_gives_away_stay_out(log):
    def scrub(record):
        record.msg = record.msg.replace("Kim", "someone")
        return True

    log.addHandler(handler := logging.StreamHandler(io.StringIO()))
    handler.addFilter(scrub)

    def flow():
        log.info("Kim got plum-tree-42")
        return {"password": "plum-tree-42"}

    assert [entry.message for entry in logs_of(flow)] == [f"someone got {MASK}"]


def test_of_a_library_only_warnings_are_kept(log):
    def flow():
        for level in (logging.INFO, logging.WARNING):
            log.handle(log.makeRecord("orm", level, threading.__file__, 1, "parameters", (), None))

    assert [entry.level for entry in logs_of(flow)] == ["warning"]


def test_logs_are_bounded_and_say_so(log):
    def flow():
        for number in range(1000):
            log.info("%d", number)
        log.info("x" * 10**6)

    logs = logs_of(flow)
    assert [(e.message, e.left_out) for e in logs[99:101]] == [("99", 0), ("901", 801)]
    assert len(logs) == 200 and logs[-1].message == "x" * LONGEST_MESSAGE + " [cut]"


def test_they_can_be_turned_off(log, monkeypatch):
    monkeypatch.setattr(settings, "_current", settings.Settings(record_logs=False))
    assert logs_of(lambda: log.error("private")) == []


def test_a_replay_keeps_what_it_prints_and_still_prints_it(capsys):
    @flightreel.graph
    def flow():
        print("total", 3, end="")
        print(" euros")
        sys.stderr.writelines(["careful\n"])
        logging.Logger("bare").warning("once")

    result = replay(flow, record(flow), "flow")
    said = [(entry.level, entry.message) for entry in result.one("flow").logs]
    assert said == [("stdout", "total 3 euros"), ("stderr", "careful"), ("warning", "once")]
    assert result.comparison.verdict == "reproduced"
    assert capsys.readouterr().out == "total 3 euros\n" * 2
