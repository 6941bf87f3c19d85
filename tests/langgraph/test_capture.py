"""What is recorded of a LangGraph run, and that recording changes nothing."""

import asyncio
import gc
import weakref
from typing import TypedDict

import pytest
from langgraph import types
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import EmptyInputError, GraphRecursionError
from langgraph.graph import END, START
from langgraph.types import CachePolicy, Command

from flightreel.core import spanformat
from tests.langgraph import cases
from tests.langgraph.cases import chain, inc, step, wire
from tests.langgraph.harness import record, thread
from tests.support.processes import python
from tests.support.sink import Sink

SUBGRAPH_TREE = [
    "subgraph",
    "subgraph/child",
    "subgraph/child/inner",
    "subgraph/child/inner/s1",
    "subgraph/child/inner/s2",
    "subgraph/child/inner/s3",
    "subgraph/post",
    "subgraph/pre",
]


async def collected(stream):
    return [chunk async for chunk in stream]


async def events(graph):
    found = await collected(graph.astream_events({"x": 1}, version="v2"))
    return [(event["event"], event["name"], event["tags"], event["data"]) for event in found]


WAYS = {
    "invoke": lambda graph: graph.invoke({"x": 1}),
    "ainvoke": lambda graph: asyncio.run(graph.ainvoke({"x": 1})),
    "stream": lambda graph: list(graph.stream({"x": 1}, stream_mode=["updates", "values", "custom"])),
    "astream": lambda graph: asyncio.run(collected(graph.astream({"x": 1}))),
    "batch": lambda graph: graph.batch([{"x": 1}]),
    "abatch": lambda graph: asyncio.run(graph.abatch([{"x": 1}])),
    "astream_events": lambda graph: asyncio.run(events(graph)),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_of_running_gives_the_same_steps_and_an_unchanged_result(way):
    run = record(lambda: WAYS[way](cases.subgraph))
    assert run.result == WAYS[way](cases.subgraph)
    assert run.tree == SUBGRAPH_TREE
    assert (run.one("s2").state.input, run.one("s2").state.output) == ({"x": 3}, {"x": 6})
    assert run.one("subgraph").state.output == {"x": 7, "log": ["pre:1", "post:7"]}


def test_the_root_carries_the_structure_and_the_config():
    config = {
        "configurable": {"thread_id": 7, "user_id": "ann"},
        "tags": ["beta"],
        "metadata": {"plan": "pro"},
    }
    root = record(lambda: cases.conditional.invoke({"x": 1}, config)).steps[0]
    shape = root.attributes[spanformat.GRAPH]
    assert [node["name"] for node in shape["nodes"]] == ["a", "check", "small", "big"]
    assert {"source": "check", "target": "big", "conditional": True} in shape["edges"]
    assert root.attributes[spanformat.GRAPH_MODULE] == "tests.langgraph.cases"
    assert (root.attributes[spanformat.THREAD], root.attributes[spanformat.USER]) == ("7", "ann")
    assert (root.attributes[spanformat.TAGS], root.attributes[spanformat.METADATA]) == (
        ["beta"],
        {"plan": "pro"},
    )


def test_a_nodes_code_hash_follows_its_function_and_its_router():
    def hashes(node, router):
        builder = wire({"a": node, "b": step("b")}, [(START, "a")]).add_conditional_edges("a", router)
        root = record(lambda: builder.compile().invoke({"x": 1})).steps[0]
        return [node["code"] for node in root.attributes[spanformat.GRAPH]["nodes"]]

    def to_b(state):
        return "b"

    def to_end(state):
        return END

    first, other_node, other_router = (
        hashes(step("a"), to_b),
        hashes(lambda state: None, to_b),
        hashes(step("a"), to_end),
    )
    assert len({first[0], other_node[0], other_router[0]}) == 3
    assert first[1] == other_node[1] == other_router[1]


def test_a_node_carries_the_state_that_its_input_lacks():
    b2 = record(lambda: cases.barrier.invoke({"x": 1, "y": 7})).one("b2")
    assert b2.state.input == {"y": 7}
    assert b2.entry["state"] == {"x": 2, "log": ["a:1", "b1:1"]}


def test_the_input_is_recorded_before_the_node_changes_it():
    run = record(lambda: cases.mutation.invoke({"basket": cases.Basket()}))
    assert [run.one(name).state.input["basket"]["items"] for name in ("fill", "bill")] == [[], ["tea"]]


def test_an_entrypoint_goes_by_its_functions_name_and_its_tasks_nest_under_it():
    run = record(lambda: cases.functional.invoke({"x": 1}))
    assert run.tree == ["flow", "flow/flow", "flow/flow/first", "flow/flow/second", "flow/flow/third"]
    assert (run.one("second").state.input, run.one("second").state.output) == ({"x": 2}, 4)


def test_a_nodes_exception_reaches_the_caller_as_it_is():
    error = StopIteration("bug")

    def fail(state):
        raise error

    graph = chain({"a": step("a"), "b": fail}).compile(name="g")
    run = record(lambda: graph.invoke({"x": 1}), raises=RuntimeError)
    assert run.error.__cause__ is error
    assert run.tree == ["g failed", "g/a", "g/b failed"]
    assert (run.one("b").state.error_type, run.one("b").exception_type) == ("NodeError", "StopIteration")


def test_a_run_that_hits_the_recursion_limit_or_has_no_input_has_failed():
    limited = record(lambda: cases.loop.invoke({"x": 0}, {"recursion_limit": 2}), raises=GraphRecursionError)
    assert "Recursion limit of 2" in limited.one("loop").state.error
    assert record(lambda: cases.loop.invoke(None), raises=EmptyInputError).tree == ["loop failed"]


def test_a_checkpointer_that_is_down_fails_the_run_with_its_own_error():
    class Down(InMemorySaver):
        def get_tuple(self, config):
            raise ConnectionError("no database")

    graph = chain({"a": step("a")}).compile(name="g", checkpointer=Down())
    assert (
        "no database"
        in record(lambda: graph.invoke({"x": 1}, thread()), ConnectionError).one("g").state.error
    )


def test_an_interrupt_is_a_pause_and_its_resume_says_so():
    config = thread()
    paused = record(lambda: cases.interrupting.invoke({"x": 1}, config))
    resumed = record(lambda: cases.interrupting.invoke(Command(resume="yes"), config))
    next_turn = record(lambda: cases.interrupting.invoke({"x": 1}, config))
    assert paused.tree == ["interrupt paused", "interrupt/a", "interrupt/ask paused"]
    assert paused.one("ask").state.output == paused.one("interrupt").state.output == "approve?"
    marks = [run.steps[0].attributes.get(spanformat.RESUMES) for run in (paused, resumed, next_turn)]
    assert marks == [None, True, None]


@pytest.mark.parametrize("when", ["interrupt_before", "interrupt_after"])
def test_a_static_interrupt_names_its_node(when):
    graph = chain({name: step(name) for name in "abc"}).compile(checkpointer=InMemorySaver(), **{when: ["b"]})
    root = record(lambda: graph.invoke({"x": 1}, thread())).steps[0]
    assert (root.status, root.state.output) == ("paused", {when: ["b"]})


def test_a_jump_to_the_parent_graph_is_no_error():
    run = record(lambda: cases.handoff.invoke({"x": 1}))
    assert {step.status for step in run.steps} == {"ok"}
    assert run.one("leave").state.output["goto"] == "post"


def test_an_abandoned_stream_is_cancelled_and_keeps_what_it_had():
    def abandon():
        stream = cases.linear.stream({"x": 1})
        next(stream)
        stream.close()

    run = record(abandon)
    assert run.tree == ["linear cancelled", "linear/a"]
    assert run.one("a").state.output["x"] == 2


def test_cancelling_the_caller_cancels_the_node():
    async def cancel():
        began = asyncio.Event()

        async def wait(state):
            began.set()
            await asyncio.Event().wait()

        running = asyncio.create_task(chain({"wait": wait}).compile(name="g").ainvoke({"x": 1}))
        await began.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running

    assert record(lambda: asyncio.run(cancel())).tree == ["g cancelled", "g/wait cancelled"]


def test_a_cache_hit_is_a_step_that_says_so():
    graph = chain({"a": (step("a", inc), {"cache_policy": CachePolicy()})}).compile(cache=InMemoryCache())
    graph.invoke({"x": 1})
    hit = record(lambda: graph.invoke({"x": 1})).one("a")
    assert (hit.attributes["langgraph.reused"], hit.state.output) == ("cache", {"log": ["a:1"], "x": 2})


def test_a_fan_out_records_its_sends_once():
    run = record(lambda: cases.map_reduce.invoke({"x": 1}))
    assert sorted(work.key for work in run.named("work")) == ["send:0", "send:1", "send:2"]
    assert sum("channels" in work.entry for work in run.named("work")) == 1


def test_neither_a_finished_runs_state_nor_its_graph_is_kept_alive():
    class Thing:
        pass

    class Holder(TypedDict):
        thing: Thing

    thing, graph = Thing(), chain({"a": lambda state: state}, Holder).compile()
    references = weakref.ref(thing), weakref.ref(graph)
    assert record(lambda g=graph, t=thing: len(g.invoke({"thing": t}))).result == 1
    del thing, graph
    gc.collect()
    assert [reference() for reference in references] == [None, None]


if hasattr(types, "TracePolicy"):

    def test_a_trace_policy_decides_what_its_node_records():
        policy = types.TracePolicy(process_inputs=types.omit_payload, process_outputs=lambda update: 1 / 0)
        graph = chain({"a": (step("a", inc), {"trace_policy": policy})}).compile()
        run = record(lambda: graph.invoke({"x": 4711}))
        assert run.result["x"] == 4712
        assert (run.one("a").state.input, run.one("a").state.output) == ({}, {})
        assert "471" not in repr([run.one("a").entry, run.one("a").exit])


def test_a_server_that_forbids_blocking_calls_on_its_event_loop_is_recorded():
    script = """
import asyncio, blockbuster, flightreel
from tests.langgraph import cases
flightreel.init()
guard = blockbuster.BlockBuster()
for name in ("os.write", "os.mkdir", "os.unlink"):  # among those that `langgraph dev` forbids
    guard.functions[name].activate()
asyncio.run(cases.asynchronous.ainvoke({"x": 1}))
assert flightreel.flush(120)
"""
    with Sink() as sink:
        python("-c", script, env=sink.env, check=True)
    assert [sorted(step.name for step in run) for run in sink.runs()] == [["a", "async", "b", "join"]]


def test_a_version_without_a_seam_runs_untouched_with_one_warning():
    script = """
import flightreel, langgraph.pregel._loop as loop, langgraph.pregel._runner as runner
from tests.langgraph import cases
del loop.AsyncPregelLoop.amatch_cached_writes, loop.PregelLoop.amatch_cached_writes
before = runner.run_with_retry, loop.SyncPregelLoop.__enter__
flightreel.init()
assert before == (runner.run_with_retry, loop.SyncPregelLoop.__enter__)
print([cases.linear.invoke({"x": 1})["x"] for _ in range(2)])
"""
    with Sink() as sink:
        done = python("-c", script, env=sink.env, check=True)
    assert (done.stdout, sink.spans) == ("[5, 5]\n", [])
    assert done.stderr.count("AsyncPregelLoop.amatch_cached_writes is missing") == 1
