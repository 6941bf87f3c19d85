"""The application's own threads, tracing, randomness and clock are left as they are."""

import json
import time

import pytest

HOST_TRACING = """
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    exported = InMemorySpanExporter()
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exported))
    trace.set_tracer_provider(provider)
    tracer = trace.get_tracer("host")
"""
INIT = """
    flightreel.init()
    flightreel.init()
"""


def tree(steps):
    names = {step.id: step.name for step in steps}
    return {step.name: names.get(step.parent_id) for step in steps}


@pytest.mark.parametrize("set_up", [HOST_TRACING + INIT, INIT + HOST_TRACING], ids=["before", "after"])
def test_the_hosts_spans_stay_in_its_trace_and_are_copied_under_their_node(app, sink, set_up):
    code = """
    import json
    with tracer.start_as_current_span("request") as request:
        with step("first", kind="graph"), step("lookup"):
            attributes = {"db.system": "postgresql", "password": "hunter22", "gen_ai.usage.input_tokens": 9}
            with tracer.start_as_current_span("query", attributes=attributes):
                with contextlib.suppress(ValueError), tracer.start_as_current_span("connect"):
                    raise ValueError("refused")
        run("second")
    flightreel.flush(60)
    spans = exported.get_finished_spans()
    names = {span.context.span_id: span.name for span in spans}
    assert spans[1].attributes == attributes
    tree = {span.name: span.parent and names[span.parent.span_id] for span in spans}
    print(json.dumps([tree, f"{request.context.span_id:016x}"]))
    """
    host_tree, request_id = json.loads(app.run(set_up + code).stdout)
    assert host_tree == {"request": None, "query": "request", "connect": "query"}

    first, second = sink.runs()
    assert tree(first) == {"first": None, "lookup": "first", "query": "lookup", "connect": "query"}
    assert tree(second) == {"second": None, "only": "second"}
    query, connect = first[2:]
    assert (query.kind, query.prompt_tokens, query.attributes["db.system"]) == ("other", 0, "postgresql")
    assert (connect.status, connect.state.error) == ("failed", "ValueError: refused")
    assert b"hunter22" not in sink.received
    assert {span.name for span in sink.spans for link in span.links if link.span_id.hex() == request_id} == {
        "first",
        "second",
    }


def test_every_run_is_recorded_under_a_host_that_samples_nothing(app, sink):
    code = """
    with tracer.start_as_current_span("request"):
        run("first")
        run("second")
    flightreel.flush(60)
    assert not exported.get_finished_spans()
    """
    app.run(HOST_TRACING + INIT + code, OTEL_TRACES_SAMPLER="always_off")
    assert [(steps[0].name, len(steps)) for steps in sink.runs()] == [("first", 2), ("second", 2)]


def test_no_opentelemetry_variable_reaches_the_recorder(app, sink):
    app.run(
        "flightreel.init(service='shop'); run(input='x' * 100); flightreel.flush(60)",
        OTEL_SDK_DISABLED="true",
        OTEL_TRACES_SAMPLER="always_off",
        OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT="10",
        OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT="1",
        OTEL_EXPORTER_OTLP_HEADERS="x-vendor-key=theirs",
        OTEL_SERVICE_NAME="theirs",
        OTEL_RESOURCE_ATTRIBUTES="team=theirs",
    )
    assert sink.runs()[0][0].state.input == "x" * 100
    assert "theirs" not in str([sink.headers, sink.resources])


def test_calls_in_threads_pools_and_tasks_belong_to_their_own_node_and_run(app, sink):
    app.run("""
        import asyncio
        from concurrent.futures import ThreadPoolExecutor
        flightreel.init()
        pool, together = ThreadPoolExecutor(2), threading.Barrier(2)

        def call(name):
            with step(name, kind="model"):
                pass

        async def in_loop(name):
            async def task():
                call(f"{name} task")
            await asyncio.create_task(task())
            await asyncio.get_running_loop().run_in_executor(None, call, f"{name} executor")

        def flow(name):
            with step(name, kind="graph"), step(f"{name} node"):
                together.wait()
                pool.submit(call, name=f"{name} pool").result()
                thread = threading.Thread(target=call, args=(f"{name} thread",))
                thread.start()
                thread.join()
                asyncio.run(in_loop(name))
                together.wait()

        list(ThreadPoolExecutor(2).map(flow, "ab"))
        flightreel.flush(60)
    """)
    assert sorted(map(tree, sink.runs()), key=min) == [
        {name: None, f"{name} node": name}
        | {f"{name} {way}": f"{name} node" for way in ("pool", "thread", "task", "executor")}
        for name in "ab"
    ]


def test_a_thread_or_worker_that_a_run_started_does_not_carry_it_into_other_work(app, sink):
    app.run("""
        from concurrent.futures import ThreadPoolExecutor
        flightreel.init()
        pool, ended = ThreadPoolExecutor(1), threading.Event()

        with step("first", kind="graph"):
            pool.submit(int).result()
            lingering = threading.Thread(target=lambda: ended.wait() and run("later"))
            lingering.start()
            import contextvars
            contextvars.Context().run(pool.submit, run, "meanwhile").result()
        ended.set()
        lingering.join()
        flightreel.flush(60)
    """)
    assert [(steps[0].name, len(steps)) for steps in sink.runs()] == [
        ("first", 1),
        ("meanwhile", 2),
        ("later", 2),
    ]


def test_a_seeded_random_and_a_travelling_clock_neither_affect_nor_notice_the_recorder(app, sink):
    began = time.time_ns()
    app.run("""
        import random, time_machine
        with time_machine.travel(0, tick=False):
            flightreel.init()
            for _ in range(2):
                random.seed(1)
                run()
                assert random.random() == random.Random(1).random()
            assert flightreel.flush(60)
    """)
    assert len(sink.runs()) == 2
    assert all(began < step.start_ns < step.end_ns < time.time_ns() for step in sink.runs()[0])


def test_init_imports_nothing_heavy(app):
    done = app.run("flightreel.init(); print(*{name.partition('.')[0] for name in sys.modules})")
    assert not {"pydantic", "click", "urllib3", "opentelemetry", "langgraph"}.intersection(
        done.stdout.split()
    )


def test_an_integration_that_cannot_install_warns_once_and_leaves_the_library_usable(app):
    (app.folder / "httpx.py").write_text("ANSWER = 42")
    done = app.run("flightreel.init(); import httpx; print(httpx.ANSWER)")
    assert done.stdout == "42\n"
    assert done.stderr.count("cannot hook httpx ") == 1


def test_a_fault_of_ours_is_logged_once_and_never_raised(app, sink):
    code = """
        flightreel.init()
        flightreel.recording.cache.ValueCache.payloads = None
        run(); run()
        print("unharmed")
    """
    done = app.run(code, FLIGHTREEL_STRICT="0")
    assert done.stdout == "unharmed\n"
    assert done.stderr.count("flightreel failed while") == 1


def test_the_exporter_waits_as_a_worker_that_was_patched_after_the_fork_wants(app, sink):
    """As gevent's does under gunicorn's --preload, where a wait of the original kind stops every request."""
    code = """
        import queue
        flightreel.init()
        if os.fork():
            sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
        waits = []

        class Cooperative(queue.SimpleQueue):
            def get(self, **options):
                waits.append(threading.current_thread().name)
                return super().get(**options)

        queue.SimpleQueue = Cooperative
        run()
        assert flightreel.flush(60) and "flightreel" in waits
    """
    app.run(code)
    assert len(sink.runs()) == 1
