"""The garbage collector ends an abandoned step wherever the application, or the recorder, happens to be."""

import json

import pytest

from flightreel.values import MASK

ABANDONING = """
    import asyncio, contextvars, functools, gc, weakref
    flightreel.init()

    @flightreel.graph
    def talk(*given):
        yield "first"
        yield "second"

    @flightreel.graph
    async def wait():
        await asyncio.sleep(0)

    class Thing:
        pass

    def abandon(started):
        gc.disable()
        started.send(None)
        cycle = [started]
        cycle.append(cycle)

    def collect_after(allocations):
        global keep_the_count_above_zero
        keep_the_count_above_zero = None
        keep_the_count_above_zero = [Thing() for _ in range(200)]
        gc.set_threshold(gc.get_count()[0] + allocations)
        gc.enable()

    def collect_as_usual():
        gc.set_threshold(700)
        gc.collect(0)

    def with_workers(jobs):
        go = threading.Event()
        workers = [threading.Thread(target=lambda job=job: go.wait() and job()) for job in jobs]
        for worker in workers:
            worker.start()
        try:
            yield
        finally:
            go.set()
            for worker in workers:
                worker.join()

    def finish_while_a_finalizer_awaits(jobs):
        rows = [{"n": [n]} for n in range(1000)]
        count = start_step("node", "count", None)
        abandon(with_workers(jobs))
        collect_after(40)
        count.finish(rows)
        collect_as_usual()
"""
COLLECTED_INSIDE_SET = """
    def set_with_collection_at(allocation, variables):
        for variable in variables:
            variable.set(0)
        abandon({graph}())
        collect_after(allocation)
        variables[-1].set(1)
        collect_as_usual()
        seen = contextvars.copy_context()
        assert len(seen) == len(list(seen))
        assert [seen[variable] for variable in variables] == [0] * (len(variables) - 1) + [1]

    for size in (1, 3, 8, 16, 40):
        variables = [contextvars.ContextVar(str(each)) for each in range(size)]
        for allocation in range(8):
            contextvars.Context().run(set_with_collection_at, allocation, variables)
"""
RECORDING_AFTER_EACH_COLLECTION = """
    def let_another_thread_record(phase, details):
        if phase == "stop":
            other = threading.Thread(target=run, args=["other"])
            other.start()
            other.join()

    run("other")
    gc.callbacks.append(let_another_thread_record)
"""


def recorded(app, sink, code, **env):
    ended = "\n    gc.callbacks.clear()\n    assert flightreel.flush(60)"
    done = app.run(ABANDONING + code + ended, **env)
    assert "Exception ignored" not in done.stderr
    return sink.runs()


def tree(steps):
    names = {step.id: step.name for step in steps}
    return [(names.get(step.parent_id), step.name, step.status, step.state.output) for step in steps]


@pytest.mark.parametrize(
    ("graph", "beside"),
    [("talk", ""), ("wait", ""), ("talk", RECORDING_AFTER_EACH_COLLECTION)],
    ids=["a generator", "a coroutine", "beside a thread"],
)
def test_a_collection_inside_the_setting_of_a_context_variable_does_not_crash(app, sink, graph, beside):
    # That allocator overwrites freed memory, so that reading it shows.
    runs = recorded(app, sink, beside + COLLECTED_INSIDE_SET.format(graph=graph), PYTHONMALLOC="debug")
    assert [steps[0].status for steps in runs if steps[0].name == graph] == ["cancelled"] * 40


def test_the_hosts_context_is_let_go_by_the_next_step_after_a_collection(app):
    code = """
    session = contextvars.ContextVar("session")
    session.set(Thing())
    alive = weakref.ref(session.get())
    abandon(talk())
    gc.collect()
    session.set(None)
    run()
    print(alive())
    """
    assert app.run(ABANDONING + code).stdout == "None\n"


def test_a_step_that_ends_while_another_is_written_damages_and_leaks_nothing(app, sink):
    code = """
    @flightreel.node
    def speak(notes):
        yield notes

    @flightreel.node
    def work(allocations):
        notes, secret = [], f"plumtree{allocations}Zebra77x"
        abandon(speak(notes))
        notes.append({"text": "word " * 130})
        log, rows = [{"text": f"used {secret} " + "word " * 130}], [{"n": [n]} for n in range(40)]
        made = {"notes": notes, "log": log, "rows": rows, "config": {"password": secret}}
        collect_after(allocations)
        return made

    for allocations in range(150):
        with step("flow", kind="graph"):
            work(allocations)
            collect_as_usual()
    """
    runs = recorded(app, sink, code)
    assert [[step.status for step in steps] for steps in runs] == [["ok", "ok", "cancelled"]] * 150
    for _, work, _ in runs:
        assert work.state.output["notes"] == [{"text": "word " * 130}]
        assert work.state.output["rows"] == [{"n": [n]} for n in range(40)]
        assert "plumtree" not in json.dumps(work.state.output)


def test_a_finalizer_may_wait_for_a_thread_of_the_run_that_is_being_written(app, sink):
    code = """
    @flightreel.tool
    def search(word):
        return word * 300

    import faulthandler, pydantic_core  # an import holds a lock of Python's own
    faulthandler.dump_traceback_later(60, exit=True)
    with step("flow", kind="graph"):
        finish_while_a_finalizer_awaits([lambda: [search(word) for word in ("ab", "cd")]])
    """
    [steps] = recorded(app, sink, code)
    assert tree(steps)[1:] == [
        ("flow", "count", "ok", [{"n": [n]} for n in range(1000)]),
        ("flow", "search", "ok", "ab" * 300),
        ("flow", "search", "ok", "cd" * 300),
    ]


def test_threads_that_write_beside_a_hanging_finalizer_mask_their_secrets(app, sink):
    code = """
    @flightreel.node
    def work(secret):
        rows = [{"text": f"row {n}"} for n in range(50)]
        return {"log": f"used {secret()} ok", "config": {"password": secret()}, "rows": rows}

    def job(own):
        for n in range(20):
            work(lambda: f"plumtree{own}x{n}!Zebra/77x")

    sys.setswitchinterval(1e-4)
    with step("flow", "text, so that masking is loaded", "graph"):
        finish_while_a_finalizer_awaits([functools.partial(job, own) for own in range(8)])
    """
    [steps] = recorded(app, sink, code)
    assert [step.state.output["log"] for step in steps[2:]] == [f"used {MASK} ok"] * 160


def test_a_thread_waits_for_a_slow_write_that_may_give_away_a_secret(app, sink):
    code = """
    import dataclasses

    @dataclasses.dataclass(slots=True)
    class Slow:
        field: int = 1

        def __getattribute__(self, name):
            if name == "field" and not encoding.is_set():
                encoding.set()
                time.sleep(1.2)
            return object.__getattribute__(self, name)

    def quote():
        encoding.wait()
        start_step("node", "quote", None).finish("used plumtreeZebra77x")

    encoding = threading.Event()
    with step("flow", kind="graph"):
        other = threading.Thread(target=quote)
        other.start()
        start_step("node", "slow", None).finish({"value": Slow(), "config": {"password": "plumtreeZebra77x"}})
        other.join()
    """
    [steps] = recorded(app, sink, code)
    assert tree(steps)[-1] == ("flow", "quote", "ok", f"used {MASK}")


@pytest.mark.parametrize("decorator", ["node", "tool"])
def test_an_async_generator_in_a_cycle_keeps_its_items_and_its_last_calls(app, sink, decorator):
    code = f"""
    @flightreel.tool
    def release():
        return "released"

    @flightreel.{decorator}
    async def speak():
        try:
            yield "first"
        finally:
            release()

    @flightreel.graph
    async def flow():
        cycle = [speak()]
        cycle.append(cycle)
        await anext(cycle[0])
        del cycle
        gc.collect()
        for _ in range(5):
            await asyncio.sleep(0)

    asyncio.run(flow())
    """
    [steps] = recorded(app, sink, code)
    assert tree(steps)[1:] == [
        ("flow", "speak", "cancelled", ["first"]),
        ("speak", "release", "ok", "released"),
    ]


def test_a_step_in_a_cycle_that_nothing_else_ends_is_cancelled(app, sink):
    code = """
    cycle = [start_step("graph", "dropped", "hello")]
    cycle.append(cycle)
    del cycle
    gc.collect()
    gc.collect()
    """
    assert [tree(steps) for steps in recorded(app, sink, code)] == [[(None, "dropped", "cancelled", None)]]


def test_a_task_that_is_collected_inside_a_request_raises_nothing(app, sink):
    code = """
    import httpx

    class Silent(httpx.AsyncBaseTransport):
        async def handle_async_request(self, request):
            asked.set()
            await asyncio.Future()

    @flightreel.graph
    async def fetch():
        await httpx.AsyncClient(transport=Silent()).get("http://127.0.0.1:1/")

    async def main():
        asyncio.create_task(fetch())
        await asked.wait()
        gc.collect()

    asked = asyncio.Event()
    asyncio.run(main())
    """
    [steps] = recorded(app, sink, code)
    assert [(step.kind, step.status) for step in steps] == [("graph", "cancelled"), ("http", "cancelled")]


def test_a_node_goes_on_being_recorded_when_its_parent_is_collected_inside_it(app, sink):
    code = """
    @flightreel.tool
    def charge():
        return "charged"

    @flightreel.node
    async def child():
        parents.clear()
        gc.collect()
        assert len(asyncio.all_tasks()) == 2
        charge()

    async def parent():
        with start_step("graph", "parent", None):  # as a framework's run does
            children.append(asyncio.create_task(child()))
            await asyncio.Future()

    parents, children = [], []

    async def main():
        parents.append(asyncio.create_task(parent()))
        await asyncio.sleep(0)
        await children[0]

    asyncio.run(main())
    """
    [steps] = recorded(app, sink, code)
    assert tree(steps)[1:] == [("parent", "child", "ok", None), ("child", "charge", "ok", "charged")]
