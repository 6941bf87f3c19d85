"""Whatever the collector or the disk does, the application runs on and nothing is lost uncounted."""

import base64
import re
import socket
import time
from email.utils import formatdate
from itertools import pairwise

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)

from flightreel.core.http_pool import pool_for
from flightreel.recording.transport import Transport, Undelivered
from tests.support.processes import Server
from tests.support.waiting import until

TEN_RUNS = """
    flightreel.init()
    for number in range(10):
        run(f"flow{number}")
    assert flightreel.flush(60)
"""


def names(sink):
    return sorted(steps[0].name for steps in sink.runs())


def test_delivery_resumes_by_itself_with_one_warning_and_nothing_doubled(app):
    code = """
        flightreel.init()
        for number in range(700):
            run(f"flow{number}")
        print("flushed", flightreel.flush(0.6))
        time.sleep(600)
    """
    with app.start(code) as process:
        process.wait_for(lambda: "flushed False" in process.log and "FLIGHTREEL_ENDPOINT" in process.log)
        with app.sink() as sink:
            process.wait_for(lambda: not app.waiting())
        assert process.log.count("\n") == 2
    ended = [span.span_id for span in sink.spans if span.end_time_unix_nano > span.start_time_unix_nano]
    assert len(ended) == len(set(ended)) == 1400


def test_failed_tries_keep_no_copies_of_their_request(app):
    done = app.run("""
        import gc, tracemalloc
        from flightreel.recording.transport import ExportTraceServiceRequest, Transport, Undelivered

        request = ExportTraceServiceRequest()
        request.resource_spans.add().scope_spans.add().spans.add(name=os.urandom(2**19).hex())
        transport = Transport(os.environ["FLIGHTREEL_ENDPOINT"], None)
        gc.disable()
        tracemalloc.start()
        for _ in range(10):
            with contextlib.suppress(Undelivered):
                transport.send(request)
        print(tracemalloc.get_traced_memory()[0])
    """)
    assert int(done.stdout) < 2**20


def test_a_silent_collector_does_not_hold_up_the_exit(app):
    with socket.create_server(("127.0.0.1", app.port)):
        done = app.run("flightreel.init(); run()")
    assert "had not answered" in done.stderr
    assert len(app.waiting()) == 1


@pytest.mark.parametrize(
    ("status", "setting"),
    [
        (401, "FLIGHTREEL_API_KEY"),
        (403, "FLIGHTREEL_API_KEY"),
        (404, "FLIGHTREEL_ENDPOINT"),
        (400, "FLIGHTREEL_ENDPOINT"),
    ],
)
def test_a_wrong_setting_is_named_once_and_the_spool_keeps_the_spans(app, sink, status, setting):
    sink.answer = lambda spans: status
    with app.start("flightreel.init(); run(); flightreel.flush(600)") as process:
        process.wait_for(lambda: len(sink.headers) >= 3)
        assert process.log.count(setting) == process.log.count("\n") == 1
    assert len(app.waiting()) == 1

    sink.answer = lambda spans: None
    app.run("flightreel.init(); assert flightreel.flush(60)", FLIGHTREEL_API_KEY="right\r\n")
    assert names(sink) == ["flow"]
    assert sink.headers[-1]["Authorization"] == "Bearer right"


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_collector_is_left_alone_for_as_long_as_it_asks(app, sink, status):
    asked = []

    def busy_once(spans):
        asked.append(time.monotonic())
        return (status, {"Retry-After": 1}, b"") if len(asked) == 1 else None

    sink.answer = busy_once
    app.run(TEN_RUNS)
    assert len(names(sink)) == 10
    assert next(later - earlier for earlier, later in pairwise(asked)) >= 1


def test_a_request_that_is_too_large_is_split(app, sink):
    sink.answer = lambda spans: 413 if len(spans) > 3 else None
    assert app.run(TEN_RUNS).stderr == ""
    assert [len(steps) for steps in sink.runs()] == [2] * 10


def test_a_span_refused_for_good_is_set_aside_and_counted(app, sink):
    sink.answer = lambda spans: 400 if any(span.name == "flow3" for span in spans) else None
    done = app.run(TEN_RUNS.replace("assert", "assert not") + '    run("later"); assert flightreel.flush(60)')

    assert done.stderr.count("refused a span") == 1
    assert sum(map(len, sink.runs())) == 21
    assert sink.attributes("flightreel.dropped") == [1]
    [kept] = app.spool.rglob("*.otlp")
    assert (
        ExportTraceServiceRequest.FromString(kept.read_bytes()).resource_spans[0].scope_spans[0].spans[0].name
        == "flow3"
    )


def test_a_partial_success_is_counted_by_a_later_process_and_not_sent_again(app, sink):
    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": 2, "error_message": "too old"})
    sink.answer = lambda spans: (200, {}, partial.SerializeToString())
    assert "too old" in app.run("flightreel.init(); run(); flightreel.flush(60)").stderr
    sink.answer = lambda spans: None
    app.run("flightreel.init(); flightreel.flush(60); run('later'); flightreel.flush(60)")
    assert names(sink) == ["flow", "later"]
    assert sink.attributes("flightreel.dropped") == [2]


def test_a_full_spool_drops_new_steps_and_a_later_process_reports_how_many(app):
    code = """
        flightreel.init()
        for number in range(100):
            run(input="x" * 20_000)
    """
    assert app.run(code, FLIGHTREEL_SPOOL_MB="0.5").stderr.count("FLIGHTREEL_SPOOL_MB") == 1
    app.run(code, FLIGHTREEL_SPOOL_MB="0.5")
    assert sum(path.stat().st_size for path in app.waiting()) < 0.6 * 2**20

    with app.sink() as sink:
        app.run("flightreel.init(); flightreel.flush(60); run(); flightreel.flush(60)")
    stored = sum(map(len, sink.runs()))
    assert 20 < stored < 100
    assert stored + sum(sink.attributes("flightreel.dropped")) == 402


def test_a_run_that_outgrows_the_spool_is_labelled_incomplete(app, sink):
    code = """
        flightreel.init()
        with step("flow", kind="graph"):
            for number in range(20):
                with step("node", f"{number} " * 10_000):
                    pass
        assert not flightreel.flush(60)
    """
    app.run(code, FLIGHTREEL_SPOOL_MB="0.1")
    [steps] = sink.runs()
    assert steps[0].attributes["flightreel.incomplete"]
    assert len(steps) + sum(sink.attributes("flightreel.dropped")) == 21


def test_with_neither_disk_nor_collector_memory_is_capped(app):
    app.spool.write_text("a file where the folder should be")
    done = app.run("""
        import tracemalloc
        flightreel.init()
        tracemalloc.start()
        for number in range(1000):
            run(input="x" * 200_000)
        print(tracemalloc.get_traced_memory()[0] // 2**20)
    """)
    assert int(done.stdout) < 80
    assert "dropping steps" in done.stderr


def test_the_dashboard_shows_how_many_steps_were_dropped(app):
    app.run("flightreel.init(); [run(input='x' * 20_000) for _ in range(3)]", FLIGHTREEL_SPOOL_MB="0.01")
    with Server(
        f"sqlite:///{app.folder}/db", port=app.port, env={"FLIGHTREEL_SPOOL": str(app.spool)}
    ) as server:
        until(lambda: re.search(r"\b5 \w+ dropped", server.client.get("/runs").text))


def test_without_a_writable_spool_runs_are_sent_from_memory(app, sink):
    app.spool.write_text("a file where the folder should be")
    assert app.run(TEN_RUNS).stderr.count("FLIGHTREEL_SPOOL") == 1
    assert len(names(sink)) == 10


def test_a_disk_that_fills_in_the_middle_of_a_write_loses_nothing(app, sink):
    done = app.run("""
        import resource
        sys.dont_write_bytecode = True
        flightreel.init()
        resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
        run(input="word " * 2000)
        assert flightreel.flush(60)
    """)
    assert done.stderr.count("cannot write its spool") == 1
    assert [step.state.output for step in sink.runs()[0]] == ["word " * 2000] * 2


def test_recording_goes_on_after_the_spool_is_deleted(app, sink):
    app.run(
        """
        import shutil
        flightreel.init()
        run("before")
        flightreel.flush(60)
        shutil.rmtree(os.environ["FLIGHTREEL_SPOOL"])
        run("after")
        with step("killed", kind="graph"):
            flightreel.flush(60)
            die()
    """,
        check=False,
    )
    assert names(sink) == ["after", "before", "killed"]
    assert len(app.waiting()) == 1


@pytest.mark.parametrize("collector", ["up", "down"])
def test_memory_does_not_grow_with_the_number_of_runs(app, sink, collector):
    sink.answer = lambda spans: None if collector == "up" else 503
    done = app.run(f"""
        import gc
        from flightreel.recording import preload
        flightreel.init()
        preload()

        def blocks_after(runs):
            for _ in range(runs):
                run(input={{"messages": [{{"text": "hello"}}]}})
            flightreel.flush({60 if collector == "up" else 1})
            gc.collect()
            return sys.getallocatedblocks()

        before = blocks_after(600)
        print(blocks_after(2500) - before)
    """)
    assert int(done.stdout) < 2500


def test_many_concurrent_runs_use_few_file_descriptors(app, sink):
    app.run("""
        import resource
        flightreel.init()
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
        roots = [start_step("graph", "flow", None) for _ in range(300)]
        open(sys.argv[0]).close()
        for root in roots:
            root.finish("done")
        assert flightreel.flush(60)
    """)
    assert [steps[0].status for steps in sink.runs()] == ["ok"] * 300


def test_a_remote_collector_is_reached_through_the_proxy_of_the_environment(app, sink):
    proxy = sink.url.replace("//", "//ann:p%40ss@")
    app.run(TEN_RUNS, FLIGHTREEL_ENDPOINT="http://collector.invalid", http_proxy=proxy, no_proxy="other")
    assert len(names(sink)) == 10
    assert sink.headers[-1]["Host"] == "collector.invalid"
    assert base64.b64decode(sink.headers[-1]["proxy-authorization"].split()[1]) == b"ann:p@ss"


def test_only_a_remote_collector_has_a_proxy(monkeypatch):
    monkeypatch.setenv("https_proxy", "127.0.0.1:9")
    monkeypatch.setenv("no_proxy", ".inside.invalid")
    hosts = ["outside.invalid", "reel.inside.invalid:4380", "localhost", "127.0.0.1:4380", "[::1]"]
    assert [host for host in hosts if pool_for(f"https://{host}").proxy] == ["outside.invalid"]
    monkeypatch.setenv("https_proxy", "socks5://ann:tiger@127.0.0.1:9")
    with pytest.raises(ValueError, match=r"^HTTPS_PROXY is not an http:// or https:// URL$"):
        pool_for("https://outside.invalid")


def test_retry_after_may_be_a_date(sink):
    sink.answer = lambda spans: (503, {"Retry-After": formatdate(time.time() + 3600, usegmt=True)}, b"")
    with pytest.raises(Undelivered) as refusal:
        Transport(sink.url, None).send(ExportTraceServiceRequest())
    assert refusal.value.retry_after == 60
