import asyncio
from decimal import Decimal
from typing import TypedDict

import pytest
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt

import flightreel
from flightreel.schema.replays import Decision
from tests.plain.harness import record, replay
from tests.support.replays import Person

world = []


@pytest.fixture(autouse=True)
def empty_world():
    world.clear()


@flightreel.tool(read_only=True)
async def price_of(item: str) -> Decimal:
    world.append(f"read {item}")
    return Decimal(len(item))


@flightreel.tool
def charge(amount: Decimal) -> str:
    world.append(f"charged {amount}")
    return "paid"


@flightreel.node
async def bill(item: str):
    return charge(await price_of(item))


@flightreel.graph
async def checkout(item):
    return await bill(item)


def test_an_unedited_replay_calls_no_tool():
    assert replay(checkout, record(checkout, "tea"), "bill").output == "paid"
    assert world == ["read tea", "charged 3"]


def test_a_changed_read_is_live_and_a_changed_write_is_held():
    result = replay(checkout, record(checkout, "tea"), "bill", input={"item": "rice"})
    assert (result.outcome.status, world[2:]) == ("paused", ["read rice"])


def test_a_held_tool_takes_an_edit_as_its_annotated_type():
    person = Person(Decision(action="continue", value={"amount": "2.50"}))
    assert replay(checkout, record(checkout, "tea"), "charge", person).output == "paid"
    assert world[2:] == ["charged 2.50"]


def test_a_replay_can_start_by_replacing_a_tools_result():
    result = replay(checkout, record(checkout, "tea"), "price_of", output="9", allow=["charge"])
    assert (result.output, world[2:]) == ("paid", ["charged 9"])


def test_generator_tools_are_served():
    @flightreel.tool
    def rows():
        world.append("rows")
        yield from (1, 2)

    @flightreel.tool
    async def pages():
        world.append("pages")
        yield 3

    @flightreel.graph
    async def scan():
        return [*rows(), *[page async for page in pages()]]

    assert (replay(scan, record(scan), "scan").output, world) == ([1, 2, 3], ["rows", "pages"])


@pytest.mark.parametrize("ours_outside", [True, False])
@pytest.mark.parametrize("is_async", [True, False])
def test_stacked_on_a_langchain_tool_it_is_one_read_only_step(ours_outside, is_async):
    def stock(item: str) -> int:
        """Counts an item."""
        return len(item)

    async def astock(item: str) -> int:
        """Counts an item."""
        return len(item)

    ours, fn = flightreel.tool(read_only=True), astock if is_async else stock
    stacked = ours(tool(fn)) if ours_outside else tool(ours(fn))

    @flightreel.graph
    def count(item):
        return asyncio.run(stacked.ainvoke({"item": item})) if is_async else stacked.invoke({"item": item})

    original = record(count, "tea")
    assert [step.kind for step in original.steps] == ["graph", "tool"]
    assert replay(count, original, "count", input={"item": "rice"}).output == 4


class State(TypedDict):
    x: int


def chain(*nodes, **options):
    return StateGraph(State).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(**options)


@flightreel.node
def plus(x: int):
    world.append("plus")
    return x + 1


@flightreel.node
def times(x: int):
    world.append("times")
    return x * 10


def first(state):
    world.append("first")
    return {"x": state["x"] + 100}


def test_plain_nodes_inside_a_langgraph_node_are_replayed():
    def second(state):
        return {"x": times(plus(state["x"]))}

    def third(state):
        return {"x": -state["x"]}

    graph = chain(first, second, third)
    original = record(graph.invoke, {"x": 1})
    world.clear()
    assert (replay(graph, original, "times", input={"x": 2}).output, world) == ({"x": -20}, ["times"])


def test_a_langgraph_node_inside_a_plain_graph_is_replayed():
    def second(state):
        return {"x": state["x"] * 2}

    graph = chain(first, second)

    @flightreel.graph
    def outer(x):
        return times(graph.invoke({"x": plus(x)})["x"])

    original = record(outer, 1)
    world.clear()
    assert (replay(outer, original, "second", input={"x": 3}).output, world) == (60, ["times"])


def test_a_decorated_function_that_is_also_a_langgraph_node_is_one_step():
    @flightreel.node
    def both(state: State, config: RunnableConfig):
        return {"x": config["configurable"]["x"]}

    recording = record(chain(both).invoke, {"x": 1}, {"configurable": {"x": 5}})
    assert [step.name for step in recording.steps if step.name != "__start__"] == [
        f"{__name__}:chain",
        "both",
    ]
    assert recording.detail(recording.root).state.output == {"x": 5}


def test_an_interrupt_passes_through_a_plain_node_as_a_pause():
    @flightreel.node
    def ask():
        return interrupt("how many?")

    def second(state):
        return {"x": ask()}

    graph = chain(second, checkpointer=InMemorySaver())
    original = record(graph.invoke, {"x": 1}, {"configurable": {"thread_id": "1"}})
    asked = original.detail(original.find("ask"))
    assert (asked.status, asked.state.output) == ("paused", "how many?")
    assert replay(graph, original, "ask", Person(Decision(action="answer", value=3))).output == {"x": 3}
