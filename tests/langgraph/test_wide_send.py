"""A fan-out whose `Send`s hold one and the same value."""

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from flightreel.integrations.langgraph import names, snapshot
from tests.langgraph.harness import record, replay


class State(TypedDict):
    found: Annotated[list, operator.add]


def read(task):
    return {"found": [len(task["pages"])]}


@pytest.mark.parametrize("copies", [1, 2, 6])
def test_a_replay_shares_what_the_run_shared_and_no_more(copies):
    lists = [["a page"] for _ in range(copies)]
    sends = [Send("read", {"number": number, "pages": lists[number % copies]}) for number in range(6)]
    graph = StateGraph(State).add_node(read).add_conditional_edges(START, lambda _: sends).compile()
    run = record(lambda: graph.invoke({}))
    assert replay(graph, run, "read#1").comparison.verdict == "reproduced"

    restored = snapshot.before(graph, run.recording(), run.steps[0], run.step("read")).control[names.TASKS]
    assert restored == sends
    assert len({id(send.arg["pages"]) for send in restored}) == copies
