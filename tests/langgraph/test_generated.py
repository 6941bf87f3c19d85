"""Replays of generated graphs, held against LangGraph's own runs of them."""

import asyncio
import operator
import random
from itertools import pairwise
from typing import Annotated, TypedDict

import pytest
from langgraph.cache.memory import InMemoryCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import CachePolicy, Command, Send

from tests.langgraph.harness import record, replay

EDIT = 1001


class Narrow(TypedDict):
    total: Annotated[int, operator.add]


class Numbers(Narrow):
    x: Annotated[int, lambda old, new: max(old, new)]


class State(Numbers):
    log: Annotated[list[str], operator.add]


class Generator:
    """One seed gives one graph. `inject` names a node and an input: that execution is handed EDIT."""

    def __init__(self, seed, inject=None):
        self.random, self.inject = random.Random(seed), inject

    def graph(self, prefix="n", **options):
        nested, pick = prefix != "n", self.random
        builder = StateGraph(State, output_schema=Numbers if nested else State)
        sizes = [pick.randint(1, 2 if nested else 3) for _ in range(pick.randint(2, 2 if nested else 4))]
        layers = [[f"{prefix}{depth}{at}" for at in range(size)] for depth, size in enumerate(sizes)]
        for name in layers[0]:
            builder.add_edge(START, name)
        for layer, following in pairwise([*layers, []]):
            for name in layer:
                self.add(builder, name, following, may_nest=not nested)
        for depth, layer in enumerate(layers[1:], 1):
            earlier = [name for each in layers[:depth] for name in each]
            for name in layer:
                sources = pick.sample(earlier, min(len(earlier), pick.randint(1, 2)))
                builder.add_edge(sources if len(sources) > 1 else sources[0], name)
        if not nested and pick.random() < 0.4:
            builder.add_node("again", self.function("again"))
            builder.add_edge(layers[-1][0], "again")
            builder.add_conditional_edges("again", lambda state: layers[0] if first_time(state) else END)
        return builder.compile(name=prefix, **options)

    def add(self, builder, name, following, may_nest):
        pick = self.random
        kind = pick.choice(["plain", "narrow", "narrow", "cached", "deferred", "command", "subgraph"])
        if kind == "subgraph" and may_nest:
            builder.add_node(name, self.graph(f"{name}_"))
        else:
            builder.add_node(
                name,
                self.function(name, following if kind == "command" else ()),
                input_schema=Narrow if kind == "narrow" else State,
                cache_policy=CachePolicy() if kind == "cached" and not self.inject else None,
                defer=kind == "deferred",
            )
        route = pick.choice([None, None, "branch", "send"]) if following else None

        def branch(state: State):
            return [*following, END][number(state) % (len(following) + 1)]

        def send(state: State):
            return [Send(f"{name}w", {"x": at, "total": state["total"]}) for at in range(number(state) % 3)]

        if route == "send":
            builder.add_node(f"{name}w", self.function(f"{name}w", sent=True))
            builder.add_edge(f"{name}w", pick.choice(following))
        if route:
            builder.add_conditional_edges(name, send if route == "send" else branch)

    def function(self, name, goto=(), sent=False):
        def node(state):
            update = {}
            if self.inject == (name, state):
                state = state | {"x": EDIT} if "x" in state else state
                update = {} if sent else {"x": EDIT}
            update |= {"log": [f"{name}:{number(state)}"], "total": 1 + number(state) % 7}
            return Command(update=update, goto=goto[number(state) % len(goto)]) if goto else update

        return node


def number(state):
    return state.get("x", 0) + state["total"] + len(state.get("log", ()))


def first_time(state):
    return sum(line.startswith("again") for line in state["log"]) < 2


@pytest.mark.parametrize("seed", range(12))
def test_a_replay_from_any_step_equals_a_fresh_run(seed):
    given, config = {"x": 1, "total": 1}, {"configurable": {"thread_id": "1"}}
    graph = Generator(seed).graph(
        cache=InMemoryCache(), checkpointer=InMemorySaver() if seed % 4 == 1 else None
    )
    if seed % 2 == 0:
        graph.invoke(given)  # fills the cache
    run = record(
        lambda: asyncio.run(graph.ainvoke(given, config)) if seed % 3 == 0 else graph.invoke(given, config)
    )
    inputs = [(step.name, step.state.input) for step in run.steps]
    encloses = {step.parent_id for step in run.steps}
    for step in random.Random(seed).sample(run.steps, min(len(run.steps), 8)):
        assert replay(graph, run, step.id).state == run.result, step.name
        if step.id not in encloses and inputs.count((step.name, step.state.input)) == 1:
            expected = Generator(seed, inject=(step.name, step.state.input)).graph().invoke(given)
            assert replay(graph, run, step.id, input={"x": EDIT}).state == expected, step.name
