"""A replay's work grows no faster than its run. Work is counted in function calls, which no load changes."""

import cProfile
import sys

import pytest

from flightreel.comparison import compare
from flightreel.schema.recorded_run import RecordedRun
from tests.comparison.apps import load
from tests.plain.harness import record, replay

APP = """
    import asyncio, datetime, uuid

    SHIFT = "old" == "new"
    TOKYO = datetime.timezone(datetime.timedelta(hours=9))

    @flightreel.tool(read_only=True)
    def look(n):
        return CODE and 1

    @flightreel.node
    def step(n):
        return look(n)

    @flightreel.node
    def shifted(n):
        return look(n + 1000 * SHIFT)

    @flightreel.node
    def descend(n):
        return look(n) and n and descend(n - 1)

    @flightreel.node
    async def waiting(n):
        await asyncio.sleep(0)
        return look(n)

    async def fan_out(calls):
        await asyncio.gather(*map(waiting, range(calls)))

    @flightreel.tool
    def listed(count):
        return [f"{n:08}-0000-4000-8000-000000000000" for n in range(count)]

    @flightreel.graph
    def work(calls):
        customers = listed(2 * calls)
        BODY
"""
GRAPHS = """
    import operator
    from typing import Annotated, TypedDict
    from langgraph.graph import START, StateGraph
    from langgraph.types import Send

    SHIFT = "old" == "new"

    class State(TypedDict):
        left: int
        found: Annotated[int, operator.add]

    def count(state):
        return {"left": state["left"] - 1}

    def first(state):
        return {"found": 1 + SHIFT}

    def each(given):
        return {"found": 1}

    def looping(builder, node, key):
        builder.add_node(node).add_edge(START, name := node.__name__)
        return builder.add_conditional_edges(name, lambda state: name if state[key] else "__end__")

    def calling(state):
        for n in range(state["left"]):
            inner.invoke({"left": n + 1000 * SHIFT})

    def spread(state):
        return [Send("each", {"n": n}) for n in range(state["left"])]

    def start():
        return StateGraph(State).add_node(first).add_edge(START, "first")

    inner = StateGraph(State).add_node(count).add_edge(START, "count").compile(name="inner")
    loop = looping(start(), count, "left").compile(name="loop")
    wide = start().add_node(each).add_conditional_edges("first", spread).compile(name="wide")
    nested = start().add_node(calling).add_edge("first", "calling").compile(name="nested")
"""


def counted(action):
    with cProfile.Profile() as profile:
        action()
    return sum(entry.callcount for entry in profile.getstats())


def assert_linear(work, few):
    work(2)  # imports
    assert work(4 * few) < 4 * work(few)


def each(call):
    return f"for n in range(calls): {call}"


@pytest.mark.parametrize(
    ("body", "changed", "verdict"),
    [
        (each("step(n)"), "", "reproduced"),
        (each("step(n)"), "code", "reproduced"),
        (each("look(n)"), "code", "reproduced"),
        (each("look(f'{datetime.datetime.now()}')"), "", "reproduced"),
        (
            each("look(f'{n} {datetime.datetime.now(TOKYO):%F %T.%f}' if n % 2 else +SHIFT)"),
            "arguments",
            "diverged",
        ),
        (each("look(str(uuid.uuid4()))"), "", "reproduced"),
        (each("shifted(n)"), "arguments", "diverged"),
        (each("step(n + 1000 * SHIFT)"), "arguments", "diverged"),
        (each("look(n + 1000 * SHIFT)"), "arguments", "diverged"),
        (each("look(calls - 1 - n if SHIFT else n)"), "arguments", "reproduced"),
        (each("look(customers[n + calls * SHIFT])"), "arguments", "diverged"),
        (each("[look(n + 1000 * k) for k in range(1 + SHIFT)]"), "arguments", "diverged"),
        (each("step(n) if SHIFT else look(n)"), "arguments", "diverged"),
        ("descend(calls // 2)", "", "reproduced"),
        ("asyncio.run(fan_out(calls))", "", "reproduced"),
    ],
)
def test_four_times_the_calls_are_four_times_the_work(tmp_path, monkeypatch, body, changed, verdict):
    monkeypatch.setitem(sys.modules, "versioned_app", None)
    source = APP.replace("BODY", body).replace("CODE", "'first'")
    change = {"code": ("first", "second"), "arguments": ("old", "new"), "": ()}[changed]

    def work(calls):
        run, today = record(load(tmp_path, source).work, calls), load(tmp_path, source, *change).work
        results = []
        count = counted(lambda: results.append(replay(today, run, "work").comparison))
        assert results[0].replay_status == "ok"
        assert calls < 10 or results[0].verdict == verdict
        return count

    assert_linear(work, 20)


@pytest.mark.parametrize("version", ["old", "new"])
@pytest.mark.parametrize("name", ["loop", "wide", "nested"])
def test_four_times_the_nodes_are_four_times_the_work(tmp_path, monkeypatch, name, version):
    monkeypatch.setitem(sys.modules, "versioned_app", None)

    def work(nodes):
        graph = getattr(load(tmp_path, GRAPHS), name)
        run = record(graph.ainvoke, {"left": nodes}, {"recursion_limit": 999})
        today = getattr(load(tmp_path, GRAPHS, "old", version), name)
        results = []
        count = counted(lambda: results.append(replay(today, run, "first").comparison))
        assert results[0].verdict == ("reproduced" if version == "old" else "diverged")
        return count

    assert_linear(work, 15)


def fetching(run, fetches):
    def fetch(run_id, ids):
        fetches.append(ids)
        return run.details(list(map(run.get, ids)))

    return RecordedRun(run.index, fetch)


@pytest.mark.parametrize("change", [(), ("return look(n)\n", "return look(n) + 0\n")], ids=["same", "mended"])
def test_steps_are_fetched_many_at_a_time(tmp_path, monkeypatch, change):
    monkeypatch.setitem(sys.modules, "versioned_app", None)
    source = APP.replace("BODY", each("step(n)")).replace("CODE", "1")
    run, to_replay, to_compare = record(load(tmp_path, source).work, 100), [], []
    replayed = replay(load(tmp_path, source, *change).work, fetching(run, to_replay), "work")
    both = fetching(run, to_compare), fetching(replayed.run, to_compare)
    assert compare(*both, replayed.request).verdict == "reproduced"
    assert len(to_replay) < 25
    assert len(to_compare) < 25
