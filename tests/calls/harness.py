"""Puts one function into a graph of one node, so that its calls can be recorded and replayed."""

import asyncio
import inspect
from dataclasses import dataclass
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph

from tests.support import replays
from tests.support.replays import Person as Person


class State(TypedDict, total=False):
    given: Any
    got: Any


def graph_of(work):
    """One node, `work`, which is given the state's `given` and whose result becomes `got`."""

    def node(state):
        return {"got": work(state.get("given"))}

    async def async_node(state):
        return {"got": await work(state.get("given"))}

    builder = StateGraph(State).add_node("work", async_node if inspect.iscoroutinefunction(work) else node)
    return builder.add_edge(START, "work").compile()


class Replayed(replays.Replayed):
    @property
    def got(self):
        return self.state["got"]


@dataclass(kw_only=True)
class Original(replays.Recorded):
    graph: Any
    state: Any

    @property
    def got(self):
        return self.state["got"]

    def replay(self, start="work", *, code=None, person=None, then=(), **options):
        """`code` is today's graph, or the function of its one node. `then` are the resuming runs."""
        graph = self.graph if code is None else code if hasattr(code, "invoke") else graph_of(code)
        start = start if isinstance(start, str) else start.id
        return Replayed(**vars(replays.replay(graph, self.recording(*then), start, person, **options)))


def record(code, given=None, *, state=None, is_async=False, config=None, fails=()):
    graph = code if hasattr(code, "invoke") else graph_of(code)
    state = {"given": given} if state is None else state

    def invoke():
        if is_async or inspect.iscoroutinefunction(code):
            return asyncio.run(graph.ainvoke(state, config))
        return graph.invoke(state, config)

    run = replays.record(invoke, fails)
    return Original(run.steps, graph=graph, state=run.error or run.result)
