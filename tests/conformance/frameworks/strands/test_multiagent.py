"""Graphs and swarms."""

import pytest
from strands.multiagent import GraphBuilder, Swarm

from flightreel.core import spanformat
from tests.conformance import shops
from tests.conformance.frameworks.strands.shop import agent
from tests.conformance.frameworks.strands.test_agents import asks_in_the_tool
from tests.conformance.shops import MODEL, conversation
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call


@pytest.fixture(autouse=True)
def script(model):
    def answer(request):
        system, asked, results = conversation(request)
        if system == "You write.":
            return f"Dear you. {asked.strip().rpartition('Agent: ')[2]}"
        if system == "You route.":
            return "Sent." if results else tool_call("handoff_to_agent", agent_name="shop", message="Pay A1")
        return shops.script(request)

    model.script = answer


def pipeline(policy=shops.POLICY, first=None):
    builder = GraphBuilder()
    builder.add_node(first or agent(policy=policy), "settle")
    builder.add_node(agent("writer", "You write.", ()), "write")
    builder.add_edge("settle", "write", lambda state: "paid" in str(state.results["settle"].result))
    builder.set_max_node_executions(5)
    return builder.build()


def swarm(policy=shops.POLICY):
    return Swarm([agent("router", "You route.", ()), agent(policy=policy)])


def test_a_graph_has_its_agents_as_nodes():
    run = record(pipeline(), "refund A1")

    assert [step.name for step in run.path(run.find("refund"))] == ["graph", "settle", "refund"]
    assert run.detail(run.root).state.output == {
        "settle": "Done: paid 100",
        "write": "Dear you. Done: paid 100",
    }
    edges = run.detail(run.root).attributes[spanformat.GRAPH]["edges"]
    assert {"source": "settle", "target": "write", "conditional": True} in edges


def test_an_earlier_node_is_served_whatever_its_prompt_is_today(model, world):
    original = record(pipeline(), "refund A1")
    model.requests.clear()
    graph = pipeline("Refund half.")
    result = replay(graph, original, "write")

    assert result.origins == ["settle:recorded", "write:executed", f"{MODEL}:recorded"]
    assert (result.comparison.verdict, model.requests, world.refunds) == ("reproduced", [], [100])
    assert graph.state.accumulated_usage["totalTokens"] == 60


def test_a_replaced_result_takes_another_edge_and_a_nodes_prompt_can_be_edited():
    original = record(pipeline(), "refund A1")

    assert replay(pipeline(), original, "refund", output="no").output == {"settle": "Done: no"}
    assert replay(pipeline(), original, "write", input={"prompt": "Hi"}).output["write"] == "Dear you. Hi"


def test_the_agents_of_a_graph_that_has_run_before_get_their_conversations_back(model):
    graph = pipeline()
    graph("refund A1")
    original = record(graph, "refund B2")
    model.requests.clear()

    assert (replay(pipeline(), original, "graph").comparison.verdict, model.requests) == ("reproduced", [])


@pytest.mark.parametrize("make", [pipeline, swarm])
def test_a_changed_refund_is_held(make, world):
    original = record(make(), "refund A1")
    result = replay(make("Refund half."), original, original.root.id, attended=False)

    assert (result.outcome.status, world.refunds) == ("paused", [100])
    assert result.outcome.error.startswith("refund was held")


@pytest.mark.parametrize("start", ["swarm", "router", "shop"])
def test_a_swarm_hands_off_as_it_did(start, model, world):
    original = record(swarm().invoke_async, "refund A1")
    model.requests.clear()
    result = replay(swarm(), original, start, attended=False)

    assert result.output == {"router": "Sent.", "shop": "Done: paid 100"}
    assert (result.comparison.verdict, model.requests, world.refunds) == ("reproduced", [], [100])


def test_a_swarm_that_swallows_an_error_has_failed(model):
    model.script = lambda _: 400

    assert record(swarm(), "refund A1").root.status == "failed"


@pytest.mark.parametrize("start", ["shop", "write"])
def test_a_swarm_inside_a_graph(start, world):
    original = record(pipeline(first=swarm()), "refund A1")
    result = replay(pipeline(first=swarm()), original, start)

    assert [step.name for step in original.path(original.find("shop"))] == [
        "graph",
        "settle",
        "swarm",
        "shop",
    ]
    assert (result.comparison.verdict, world.refunds) == ("reproduced", [100])


@pytest.mark.parametrize("make", [lambda first: pipeline(first=first), lambda first: Swarm([first])])
def test_one_that_an_interrupt_paused_replays_from_the_answer(make, world):
    graph, results = make(asks_in_the_tool()), []
    first = record(lambda: results.append(graph("refund A1")))
    answer = {"interruptId": results[0].interrupts[0].id, "response": "yes"}
    second = record(graph, [{"interruptResponse": answer}])

    assert (first.root.status, second.root.status) == ("paused", "ok")
    for run in first, second:
        result = replay(make(asks_in_the_tool()), run, run.root.id, attended=False)
        assert result.comparison.verdict == "reproduced"
    assert world.refunds == [100]
