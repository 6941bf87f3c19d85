"""A process that ends without its exit handlers still delivers, and ends as it would have."""

import json
import random
import signal
import socket
import threading

import pytest
from click.testing import CliRunner

from flightreel.cli.flush import flush
from flightreel.recording import deliver_orphans, folders

# The wait is for a loaded test machine. The exporter's own rounds are off, so only the ending delivers.
START = """
        from flightreel.recording import exporter, recorder, termination
        recorder._EXIT_SECONDS = termination._GRACE_SECONDS = 30
        exporter._TICK_SECONDS = 600
"""
INIT = f"{START}        flightreel.init()\n"


def statuses(sink):
    return [steps[0].status for steps in sink.runs()]


def test_a_worker_that_forks_for_each_job_delivers_every_run(app, sink):
    app.run(f"""{START}
        exporter.preload()
        for number in range(4):
            if not os.fork():
                flightreel.init()
                run()
                os._exit(number)
            assert os.waitstatus_to_exitcode(os.wait()[1]) == number
    """)
    assert statuses(sink) == ["ok"] * 4
    assert not app.waiting()


def test_such_jobs_do_not_each_wait_for_a_collector_that_is_down(app, sink):
    sink.answer = lambda spans: (503, {"Retry-After": 60}, b"")
    done = app.run(f"""{START}
        exporter.preload()
        exporter._REST_SECONDS = 600
        for number in range(4):
            if not os.fork():
                flightreel.init()
                run()
                os._exit(0)
            os.wait()
    """)
    assert done.stderr.count("keeps its runs in the spool") == 1
    assert len(app.waiting()) == 4


@pytest.mark.parametrize(
    "busy",
    [
        "time.sleep(600)",
        "while True: pass",
        "db.execute('WITH RECURSIVE n AS (VALUES(1) UNION ALL SELECT 1 FROM n) SELECT count() FROM n')",
    ],
    ids=["asleep", "in python", "in native code"],
)
def test_sigterm_delivers_and_then_ends_the_process(app, sink, busy):
    code = f"""{INIT}
        import sqlite3
        db = sqlite3.connect(":memory:")
        assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
        run()
        with step("flow", kind="graph"):
            print("ready")
            {busy}
    """
    with app.start(code) as process:
        process.wait_for(lambda: "ready" in process.log)
        process.process.terminate()
        assert process.process.wait(60) == -signal.SIGTERM
        assert process.log == "ready\n"
    assert statuses(sink) == ["ok", "unfinished"]


def test_sigterm_still_delivers_after_a_handler_has_come_and_gone(app, sink):
    code = f"""{INIT}
        signal.signal(signal.SIGTERM, signal.signal(signal.SIGTERM, print))
        run()
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        time.sleep(60)
    """
    assert app.run(code, check=False).returncode == -signal.SIGTERM
    assert statuses(sink) == ["ok"]


def test_no_step_begins_after_sigterm_and_a_silent_collector_does_not_prevent_the_end(app):
    code = """
        from flightreel.recording import termination
        flightreel.init()
        run()
        print("ready")
        while not termination.under_way:
            time.sleep(0.01)
        with step("pay", kind="graph"):
            print("paid")
    """
    with socket.create_server(("127.0.0.1", app.port)), app.start(code) as process:
        process.wait_for(lambda: "ready" in process.log)
        process.process.terminate()
        assert process.process.wait(60) == -signal.SIGTERM
        assert "paid" not in process.log
    assert len(app.waiting()) == 1


def test_a_server_that_handles_sigterm_and_then_raises_it_again_delivers(app, sink):
    code = f"""{START}
        stopped = []
        default = signal.signal(signal.SIGTERM, lambda *_: stopped.append(True))
        flightreel.init()
        os.kill(os.getpid(), signal.SIGTERM)
        assert stopped
        run()
        signal.signal(signal.SIGTERM, default)
        signal.raise_signal(signal.SIGTERM)
    """
    assert app.run(code, check=False).returncode == -signal.SIGTERM
    assert statuses(sink) == ["ok"]


def test_sigterm_to_a_child_ends_only_the_child_and_a_later_handler_is_inherited(app, sink):
    app.run(f"""{INIT}
        def fate_of_a_child():
            if not (child := os.fork()):
                for _ in range(6000):
                    time.sleep(0.01)
            os.kill(child, signal.SIGTERM)
            return os.waitstatus_to_exitcode(os.wait()[1])

        assert [fate_of_a_child() for _ in range(10)] == [-signal.SIGTERM] * 10
        signal.signal(signal.SIGTERM, lambda *_: os._exit(7))
        if not os.fork():
            signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
            time.sleep(60)
        assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
    """)


def flushed(app, monkeypatch, *options):
    monkeypatch.setenv("FLIGHTREEL_SPOOL", str(app.spool))
    return CliRunner().invoke(flush, ["--endpoint", app.url, "--json", *options])


def test_flush_fails_while_another_process_holds_a_dead_ones_run(app, sink, monkeypatch):
    app.run("flightreel.init(); s = start_step('graph', 'flow', None); die()", check=False)
    monkeypatch.setenv("FLIGHTREEL_SPOOL", str(app.spool))
    for _held in folders.orphans(folders.area_of(app.url)):
        result = flushed(app, monkeypatch, "--timeout", "0")
    assert (result.exit_code, json.loads(result.stdout)["remaining"]) == (1, 1)
    assert flushed(app, monkeypatch).exit_code == 0
    assert statuses(sink) == ["unfinished"]
    assert not [path for path in app.spool.rglob("*") if path.is_file()]


def test_flush_counts_the_ended_runs_of_a_living_process_but_not_its_open_ones(app, sink, monkeypatch):
    release = threading.Event()
    sink.answer = lambda spans: None if release.wait(60) else 503
    code = "flightreel.init(); run(); s = start_step('graph', 'open', 0); print('ready'); time.sleep(99)"
    with app.start(code) as process:
        process.wait_for(lambda: "ready" in process.log)
        result = flushed(app, monkeypatch, "--timeout", "0")
        assert (result.exit_code, json.loads(result.stdout)["remaining"]) == (1, 1)
        release.set()
        assert flushed(app, monkeypatch).exit_code == 0


@pytest.mark.parametrize("status", [400, 413, 422, 500])
def test_only_a_span_that_alone_is_refused_is_set_aside_and_flush_sends_it_again(app, monkeypatch, status):
    app.run("flightreel.init(); run('odd'); run('plain'); die()", check=False)
    with app.sink() as sink:
        sink.answer = lambda spans: status if spans else None
        assert flushed(app, monkeypatch).exit_code == 1
        assert (len(app.waiting()), list(app.spool.rglob("*.otlp"))) == (2, [])

        sink.answer = lambda spans: status if any(span.name == "odd" for span in spans) else None
        for _ in range(2):
            result = flushed(app, monkeypatch)
            assert (result.exit_code, json.loads(result.stdout)["refused"]) == (1, 1)
        assert not app.waiting()

        sink.answer = lambda spans: None
        assert flushed(app, monkeypatch).exit_code == 0
    assert statuses(sink) == ["ok", "ok"]
    assert not list(app.spool.rglob("*.otlp"))


def test_no_damage_to_a_spooled_run_holds_up_the_others(app, monkeypatch):
    app.run("flightreel.init(); run('sound', {'notes': ['word ' * 100] * 3}); die()", check=False)
    (sound,) = app.waiting()
    chance = random.Random(0)
    for number in range(400):
        data = bytearray(
            sound.read_bytes().replace(b"sound", b"other").replace(sound.stem.encode(), b"%032x" % number)
        )
        at = chance.randrange(len(data))
        data[at : at + 1] = chance.choice([b"\0", b"\xff", b"9", b"-", b"[", b'"', b"", bytes(50)])
        sound.with_name(f"{number}.run").write_bytes(data)
    monkeypatch.setenv("FLIGHTREEL_SPOOL", str(app.spool))
    with app.sink() as sink:
        assert deliver_orphans(app.url).problem is None
    assert "sound" in [span.name for span in sink.spans]
    assert not app.waiting()
