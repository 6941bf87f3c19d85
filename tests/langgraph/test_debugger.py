"""Starting at any node, breakpoints, and the application's own interrupts."""

import asyncio
import threading
from typing import TypedDict

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START
from langgraph.types import Command, Send, interrupt
from pydantic import BaseModel

from flightreel.debugging.state import this_process
from flightreel.integrations import replayers
from flightreel.schema.replays import Decision
from tests.langgraph import cases
from tests.langgraph.cases import RAN, chain, double, inc, step, wire
from tests.langgraph.harness import record, replay, start, thread
from tests.support.replays import Person


@pytest.fixture(autouse=True)
def nothing_has_run():
    RAN.clear()


def test_an_announced_graph_has_its_subgraphs_and_each_nodes_schemas():
    info = replayers.adapt(cases.subgraph).describe(schemas=True)
    pre, child, _ = info.shape.nodes
    assert info.input_schema["properties"]["log"] == {"type": "array", "items": {"type": "string"}}
    assert list(pre.input_schema["properties"]) == list(pre.output_schema["properties"]) == ["x", "y", "log"]
    assert [node.name for node in child.subgraph.nodes] == ["s1", "s2", "s3"]
    assert child.subgraph.nodes[0].input_schema["required"] == ["x"]


@pytest.mark.parametrize("graph", [cases.agent, cases.functional, cases.mutation, cases.messages])
def test_every_kind_of_graph_can_be_announced(graph):
    info = replayers.adapt(graph).describe(schemas=True)
    assert all(node.input_schema is not None for node in info.shape.nodes)
    assert "__start__" in {edge.source for edge in info.shape.edges}


@pytest.mark.parametrize(
    ("graph", "node", "given", "log"),
    [
        (cases.linear, "b", {"x": 10}, "b:10 c:20"),
        (cases.linear, None, {"x": 10}, "a:10 b:11 c:22"),
        (cases.barrier, "a", {"x": 10}, "a:10 c:20"),
        (cases.barrier, "b1", {"x": 1, "y": 2}, "b1:1 b2:2 c:1"),
        (cases.deferred, "c", {"x": 1}, "c:1"),
        (cases.asynchronous, "b", {"x": 1}, "b:1 join:1"),
        (cases.subgraph, ["child", "s2"], {"x": 10, "log": ["mock"]}, "mock post:21"),
        (cases.map_reduce, "work", {"x": 4}, "work:4 reduce:4"),
    ],
)
def test_a_mock_input_starts_the_graph_at_any_node(graph, node, given, log):
    assert start(graph, node, given).state["log"] == log.split()


def test_a_mock_start_may_be_of_one_node_alone():
    assert start(cases.subgraph, ["child", "s2"], {"x": 10}, scope="node").state == {"x": 20}
    assert RAN == ["s2"]


def test_a_mock_start_takes_messages_an_entrypoints_input_and_a_sends_payload():
    said = start(cases.messages, "answer", {"messages": [{"role": "user", "content": "hi"}]})
    assert cases.view(said.state) == {"messages": ["hi", "re: hi"]}
    assert start(cases.functional, "flow", {"x": 1}).state == {"x": 5}
    builder = wire({"work": lambda item: {"log": [item["name"]]}}, [])
    graph = builder.add_conditional_edges(START, lambda state: [Send("work", {"name": "tea"})]).compile()
    assert start(graph, "work", {"name": "rice"}).state == {"log": ["rice"]}


def test_a_join_in_a_loop_fires_though_the_loop_leads_back_to_its_other_branch():
    nodes = {name: step(name, inc if name == "join" else None) for name in ("fork", "a", "b", "join")}
    builder = wire(nodes, [(START, "fork"), ("fork", "a"), ("fork", "b"), (["a", "b"], "join")])
    graph = builder.add_conditional_edges(
        "join", lambda state: ["fork"] * (state["x"] < 2), ["fork"]
    ).compile()
    assert start(graph, "a", {"x": 0}).state["log"] == ["a:0", "join:0", "fork:1", "a:1", "b:1", "join:1"]


@pytest.mark.parametrize(
    ("graph", "node", "given", "complaint"),
    [
        (cases.linear, "z", {}, "linear has no node 'z'. It has: a, b, c."),
        (cases.subgraph, ["pre", "s2"], {}, "pre is not a subgraph"),
        (cases.subgraph, ["child", "s2"], {"x": "one"}, "x: expected a whole number"),
        (cases.conditional, "big", {"nope": 1}, "nope: is not a key of the state"),
        (cases.mutation, "bill", {"receipt": ""}, "basket: Field required"),
        (cases.linear, None, {"x": "one"}, "x: expected a whole number"),
    ],
)
def test_a_mock_start_that_does_not_fit_is_refused(graph, node, given, complaint):
    refusal = start(graph, node, given).refusal
    assert complaint in refusal
    assert refusal[0].isalpha()
    assert RAN == []


def stopped(graph, target, points, *decisions):
    run = record(
        lambda: (
            asyncio.run(graph.ainvoke({"x": 1})) if graph is cases.asynchronous else graph.invoke({"x": 1})
        )
    )
    person, breakpoints = (
        Person(*decisions),
        [dict(zip(("when", "node"), each.split(), strict=True)) for each in points],
    )
    RAN.clear()
    return replay(graph, run, target, person=person, breakpoints=breakpoints), person


def test_an_edit_before_a_node_reaches_its_router_and_what_follows():
    again, person = stopped(cases.conditional, "a", ["before check"], ("continue", {"x": 10}))
    assert person.questions[0].value == {"x": 1, "log": ["a:1"]}
    assert again.state == {"x": 10, "log": ["a:1", "check:10", "big:10"]}
    assert again.one("check").attributes["flightreel.edited_by"] == "ann"


def test_an_edit_after_a_node_replaces_its_result_before_its_router_sees_it():
    again, person = stopped(cases.conditional, "a", ["after check"], ("continue", {"x": 10, "log": ["mine"]}))
    assert person.questions[0].value == {"log": ["check:1"]}
    assert again.state == {"x": 10, "log": ["a:1", "mine", "big:10"]}
    assert (again.one("check").state.output, RAN.count("check")) == ({"x": 10, "log": ["mine"]}, 1)


def test_an_edit_that_does_not_fit_is_asked_for_again():
    again, person = stopped(
        cases.linear, "b", ["before b"], ("continue", {"x": "ten"}), ("continue", {"x": 10})
    )
    assert "x: expected a whole number" in person.questions[1].detail
    assert person.questions[1].unfit.path == "x"
    assert again.state["x"] == 21


def test_a_node_can_be_answered_without_running():
    again, _ = stopped(cases.linear, "a", ["before b"], ("answer", {"x": 50}))
    assert (again.state["x"], again.nodes("stubbed"), RAN) == (51, ["b"], ["a", "c"])


def test_stepping_goes_into_a_subgraph_and_stop_ends_the_replay():
    again, person = stopped(cases.subgraph, "pre", ["after pre"], "step", "step", "step", "stop")
    assert [name for _, _, name in person.asked] == ["pre", "child", "s1", "s2"]
    assert (again.outcome.status, RAN) == ("cancelled", ["pre", "s1"])


def test_an_edit_makes_a_sibling_run_that_would_have_been_served():
    again, _ = stopped(cases.asynchronous, "b", ["before a"], ("continue", {"x": 10}))
    assert again.state["x"] == 20


def test_a_task_and_a_sent_node_stop_too():
    assert stopped(cases.functional, "first", ["before third"], ("continue", {"x": 7}))[0].state == {"x": 8}
    again, _ = stopped(cases.map_reduce, "split", ["before work"], *[("continue", {"x": 7})] * 3)
    assert again.state["log"].count("work:7") == 3


class Watcher:
    """Stands where `debug=True` puts its own, and holds the runs whose x is 1."""

    def __init__(self, name, *decisions):
        self.name, self.decisions, self.waiting, self.go = name, list(decisions), [], threading.Event()

    def stops_at(self, spot):
        return (spot.name, spot.when) == (self.name, "before") and spot.value["x"] == 1

    def wait_at(self, spot):
        self.waiting.append(spot.question())
        assert self.go.wait(60)
        return Decision(action="continue", value=self.decisions.pop(0), decided_by="ann")


def test_in_a_live_application_only_the_matching_run_waits_and_its_edit_is_checkpointed(monkeypatch):
    graph = chain({"a": step("a"), "b": step("b")}).compile(checkpointer=InMemorySaver())
    monkeypatch.setattr(this_process, "debugger", watcher := Watcher("b", {"x": 10}))
    config = thread()

    async def both():
        held = asyncio.create_task(graph.ainvoke({"x": 1}, config))
        while not watcher.waiting:
            await asyncio.sleep(0.01)
        other = await graph.ainvoke({"x": 2}, thread())
        watcher.go.set()
        return other["log"], (await held)["log"]

    assert record(lambda: asyncio.run(both())).result == (["a:2", "b:2"], ["a:1", "b:10"])
    assert graph.get_state(config).values["x"] == 10


def test_a_live_edit_never_puts_a_mask_in_the_place_of_a_secret(monkeypatch):
    class Login(TypedDict):
        x: int
        account: dict

    shown = {"user": "ann", "password": {"$type": "masked"}}
    graph = chain({"a": lambda state: None}, Login).compile()
    watcher = Watcher("a", {"x": 5, "account": shown | {"user": "bob"}}, {"x": 5, "account": shown})
    monkeypatch.setattr(this_process, "debugger", watcher)
    watcher.go.set()
    account = {"user": "ann", "password": "hunter2hunter2"}
    assert record(lambda: graph.invoke({"x": 1, "account": account})).result == {"x": 5, "account": account}
    assert watcher.waiting[0].value["account"] == shown
    assert "account.password: is masked" in watcher.waiting[1].detail


def conversation(graph, *turns):
    config = thread()
    runs = [
        record(lambda turn=turn: graph.invoke(turn(config) if callable(turn) else turn, config))
        for turn in turns
    ]
    RAN.clear()
    return runs


def test_an_interrupt_is_a_pause_that_offers_the_recorded_answer():
    runs, person = (
        conversation(cases.interrupting, {"x": 1}, Command(resume="yes")),
        Person(("answer", "no")),
    )
    again = replay(cases.interrupting, runs, "a", person=person)
    (question,) = person.questions
    assert (question.reason, question.value, question.recorded_output) == ("interrupt", "approve?", "yes")
    assert again.state["log"] == ["a:1", "ask:2:no", "c:2"]
    assert [each.status for each in again.named("ask")] == ["paused", "ok"]


def test_with_nobody_to_ask_the_same_question_gets_its_recorded_answer_and_any_other_ends_the_replay():
    graph = chain({"ask": lambda state: {"log": [interrupt(state["x"])]}}).compile(
        checkpointer=InMemorySaver()
    )
    runs = conversation(graph, {"x": 1}, Command(resume="yes", update={"y": 4}))
    same = replay(graph, runs, "ask")
    assert (same.state, len(same.caveats("answer_reused"))) == ({"x": 1, "y": 4, "log": ["yes"]}, 1)
    assert replay(graph, runs, "ask", input={"x": 2}).outcome.status == "paused"
    name = runs[0].recording().run.name
    assert replay(graph, runs[0], "ask").tree == [f"{name} paused", f"{name}/ask paused"]


def test_a_resumed_run_replays_with_another_answer():
    resumed = conversation(cases.interrupt_parallel, {"x": 1}, Command(resume="yes"))[1]
    edit = resumed.steps[0].state.input | {"resume": "no"}
    again = replay(cases.interrupt_parallel, resumed, "interrupt_parallel", input=edit)
    assert again.state["log"] == ["ask:1:no", "b:1", "c:1"]


def test_a_subgraph_that_paused_twice_replays_from_every_step_of_every_run():
    def ask_twice(state):
        return {"x": state["x"] + interrupt("first") + interrupt("second")}

    inner = chain({"s1": step("s1", double), "ask": ask_twice, "s3": step("s3")}).compile(name="inner")
    graph = chain({"pre": step("pre", inc), "child": inner, "post": step("post")}).compile(
        checkpointer=InMemorySaver()
    )
    runs = conversation(graph, {"x": 1}, Command(resume=10), Command(resume=100))
    for at, run in enumerate(runs):
        for each in run.steps:
            assert replay(graph, runs[at:], each.id).state == runs[-1].result, (at, each.name)
    RAN.clear()
    replay(graph, runs[2], "child")
    assert RAN == ["s3", "post"]


def test_a_task_that_ended_before_an_interrupt_does_not_run_again_after_it():
    @task
    def draft(x):
        RAN.append("draft")
        return x + 1

    @task
    def send(x):
        return x * 2

    @entrypoint(checkpointer=InMemorySaver())
    def flow(x):
        return send(draft(x).result() + interrupt("add?")).result()

    runs = conversation(flow, 1, Command(resume=10))
    assert replay(flow, runs[1], "send").state == 24
    assert replay(flow, runs, "draft", input={"x": 2}, person=Person(("answer", 20))).state == 46
    assert RAN == ["draft"]


@pytest.mark.parametrize(("when", "node"), [("before", "b"), ("after", "a")])
def test_a_static_interrupt_is_a_pause_and_unattended_repeats_what_was_done_in_it(when, node):
    graph = chain({name: step(name) for name in "ab"}).compile(
        checkpointer=InMemorySaver(), **{f"interrupt_{when}": [node]}
    )
    runs = conversation(graph, {"x": 1}, lambda config: graph.update_state(config, {"x": 5}) and None)
    person = Person(("continue", {"x": 9}))
    assert replay(graph, runs, "a", person=person).state["log"][-1] == "b:9"
    assert person.asked == [("interrupt", when, node)]
    assert replay(graph, runs, "a").state == replay(graph, runs[1], "b").state == runs[1].result
    assert replay(graph, runs[0], "a").outcome.status == "paused"


def test_an_interrupt_after_a_mock_start_is_a_pause_too():
    class Review(BaseModel):
        verdict: str = ""

    graph = chain({"ask": lambda state: {"verdict": interrupt("well?")}}, Review).compile()
    assert start(graph, "ask", {}, person=Person(("answer", "fine"))).state == {"verdict": "fine"}
