import asyncio
import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest

import flightreel
from flightreel.core import spanformat
from flightreel.debugging.state import this_process
from flightreel.integrations import replayers
from flightreel.schema.replays import Decision
from tests.plain.harness import record


def outline(recording):
    return [("/".join(each.name for each in recording.path(step)), step.status) for step in recording.steps]


@flightreel.node
def add(a: int, b: int = 1, *more: int, **labels: str) -> int:
    """Adds."""
    return a + b + sum(more)


@flightreel.node(name="wait")
async def pause(x):
    await asyncio.sleep(0)
    return x


@flightreel.node
def echo():
    try:
        while True:
            try:
                yield (yield "ready")
            except KeyError:
                yield "caught"
    finally:
        add(0)


@flightreel.node
async def aecho():
    try:
        yield (yield "ready")
    except KeyError:
        yield "caught"


def converse():
    talk = echo()
    heard = [next(talk), talk.send("hi"), talk.throw(KeyError())]
    talk.close()

    async def listen():
        talk = aecho()
        heard.extend([await anext(talk), await talk.asend("hi"), await talk.athrow(KeyError())])
        await talk.aclose()

    asyncio.run(listen())
    return heard


def test_decorated_functions_are_unchanged_without_init():
    assert (add(1, 2, 3), add.__doc__, add.__name__) == (6, "Adds.", "add")
    assert list(inspect.signature(add).parameters) == ["a", "b", "more", "labels"]
    assert (
        inspect.iscoroutinefunction(pause)
        and inspect.isgeneratorfunction(echo)
        and inspect.isasyncgenfunction(aecho)
    )
    assert converse() == ["ready", "hi", "caught"] * 2


def test_generators_take_what_is_sent_and_thrown_and_read_cancelled_when_closed():
    recording = record(flightreel.graph(converse))
    assert outline(recording) == [
        ("converse", "ok"),
        ("converse/echo", "cancelled"),
        ("converse/echo/add", "ok"),
        ("converse/aecho", "cancelled"),
    ]
    outputs = [step.state.output for step in recording.details(recording.steps)]
    assert outputs == [["ready", "hi", "caught"] * 2, ["ready", "hi", "caught"], 1, ["ready", "hi", "caught"]]


def test_an_async_generator_left_open_is_closed_once_at_shutdown(caplog):
    kept, closed = [], []

    @flightreel.node
    async def stream():
        try:
            yield 1
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    @flightreel.graph
    async def flow():
        kept.append(stream())
        await anext(kept[0])

    record(flow)
    assert (closed, caplog.records) == ([True], [])


def test_the_input_is_the_arguments_by_name_as_they_were_on_entry():
    @flightreel.node
    def empty(items):
        items.clear()

    @flightreel.graph
    def flow():
        add(1, 2, 3, colour="red")
        empty(items=[1])

    recording = record(flow)
    inputs = [step.state.input for step in recording.details(recording.steps[1:])]
    assert inputs == [
        {"a": 1, "b": 2, "more": {"$type": "tuple", "$value": [3]}, "labels": {"colour": "red"}},
        {"items": [1]},
    ]


def test_a_node_called_while_reading_a_generator_is_not_its_child():
    @flightreel.graph
    def flow():
        talk = echo()
        next(talk)
        add(1)

    assert ("flow/add", "ok") in outline(record(flow))


def test_nodes_in_pools_and_tasks_belong_to_their_graph():
    @flightreel.graph
    async def flow():
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(add, [1, 2]))
        await asyncio.gather(pause(1), pause(2))

    assert [path for path, _ in outline(record(flow))] == [
        "flow",
        "flow/add",
        "flow/add",
        "flow/wait",
        "flow/wait",
    ]


def test_a_wrong_call_fails_as_it_would_undecorated():
    @flightreel.graph
    def flow():
        asyncio.run(pause(1, 2))

    recording = record(flow)
    assert "pause() takes 1 positional argument" in recording.detail(recording.find("wait")).state.error


def test_static_and_class_methods_can_be_decorated_in_either_order():
    class Maths:
        @flightreel.node
        @staticmethod
        def double(x):
            return 2 * x

        @classmethod
        @flightreel.graph
        def run(cls, x):
            return cls.double(x)

    recording = record(Maths.run, 2)
    assert outline(recording) == [("Maths.run", "ok"), ("Maths.run/double", "ok")]
    assert recording.detail(recording.root).state.input == {"x": 2}


def test_a_name_given_by_position_is_refused_with_the_remedy():
    with pytest.raises(TypeError, match=r"node\(name='plan'\)"):
        flightreel.node("plan")


def test_a_graph_announces_its_nodes_and_their_schemas_before_it_runs():
    def helper():
        return add(1)

    @flightreel.graph
    async def inner():
        await pause(1)

    @flightreel.graph
    async def flow(city: str):
        await inner()
        return helper()

    info = replayers.adapt(flow).describe(schemas=True)
    nodes = {node.name: node for node in info.shape.nodes}
    assert (set(nodes), [node.name for node in nodes["inner"].subgraph.nodes]) == ({"add", "inner"}, ["wait"])
    assert (nodes["add"].input_schema["required"], nodes["add"].output_schema) == (["a"], {"type": "integer"})
    assert info.input_schema["properties"] == {"city": {"type": "string"}}


def test_a_live_run_stops_at_a_breakpoint_and_records_who_edited_it(monkeypatch):
    class Watcher:
        def stops_at(self, spot):
            return spot.name == ("wait" if spot.when == "before" else "letters")

        def wait_at(self, spot):
            value = {"x": "xy"} if spot.when == "before" else [*spot.value, "!"]
            return Decision(action="continue", value=value, decided_by="ann")

    @flightreel.node
    def letters(word):
        yield from word

    @flightreel.graph
    async def flow():
        return "".join(letters(await pause("ab")))

    monkeypatch.setattr(this_process, "debugger", Watcher())
    recording = record(flow)
    root, *nodes = recording.details(recording.steps)
    assert root.state.output == "xy!"
    assert [node.attributes[spanformat.EDITED_BY] for node in nodes] == ["ann", "ann"]
