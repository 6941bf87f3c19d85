"""What each decision at a node's breakpoint does, alike in every framework, live and in a replay."""

import json
from dataclasses import dataclass

import pytest

from flightreel.calls import Rejected
from flightreel.debugging.state import this_process
from flightreel.schema.replays import Breakpoint, Decision
from tests.plain.harness import record, replay

WHEN = pytest.mark.parametrize("when", ["before", "after"])
NOT_A_VALUE = 5


class Person:
    """Gives these decisions in turn, and then lets every later visit of the node pass."""

    def __init__(self, decisions):
        self.decisions, self.questions = list(decisions), []

    def ask(self, question):
        self.questions.append(question)
        decision = self.decisions.pop(0) if self.decisions else ("continue", None)
        action, value = decision(question) if callable(decision) else decision
        return Decision(action=action, value=value, decided_by="tester")


@dataclass
class LiveBreakpoint:
    node: str
    when: str
    person: Person

    def stops_at(self, point):
        return (point.kind, point.name, point.when) == ("node", self.node, self.when)

    def wait_at(self, point):
        return self.person.ask(point.question())


@dataclass
class Ending:
    run: object
    node: object
    questions: list
    said: str
    """What the run's caller got."""


@pytest.fixture
def shop(build):
    return build()


@pytest.fixture
def in_replay(shop, model, world):
    original = record(shop.ask, "refund A1")
    model.requests.clear()
    world.__init__()

    def stopped(when, *decisions, **options):
        person, point = Person(decisions), Breakpoint(node=shop.node, kind="node", when=when)
        result = replay(shop.graph, original, original.root.id, person, breakpoints=[point], **options)
        said = json.dumps(result.outcome.output) if result.outcome.status == "ok" else result.outcome.error
        return ending(result.run, shop, person, said)

    return stopped


@pytest.fixture
def live(shop, monkeypatch):
    def stopped(when, *decisions):
        person, said = Person(decisions), []
        monkeypatch.setattr(this_process, "debugger", LiveBreakpoint(shop.node, when, person))

        def ask():
            try:
                said.append(shop.ask("refund A1"))
            except Exception as error:
                said.append(f"{type(error).__name__}: {error}")

        return ending(record(ask), shop, person, said[0])

    return stopped


@pytest.fixture(params=["in_replay", "live"])
def stopped(request, shop):
    return request.getfixturevalue(request.param)


def ending(run, shop, person, said):
    node = next(step for step in run.steps if step.kind == "node" and step.name == shop.node)
    return Ending(run, run.detail(node), person.questions, said)


@WHEN
def test_continue_changes_nothing_also_with_the_value_as_it_was_shown(stopped, when):
    ended = stopped(when, lambda question: ("continue", question.value))

    assert ended.questions[0].when == when
    assert "Done: paid 100" in ended.said
    assert not any(step.edited for step in ended.run.steps)


def test_an_edit_before_reaches_the_node(shop, in_replay):
    def edit(question):
        changed = json.dumps(question.value[shop.editable]).replace("A1", "B2")
        return "continue", question.value | {shop.editable: json.loads(changed)}

    given = {"context": {"order": "A1"}} if shop.editable == "context" else None
    ended = in_replay("before", edit, input=given, allow=["lookup"])

    asked = ended.run.detail(next(step for step in ended.run.steps if step.kind == "model"))
    assert "B2" in json.dumps(ended.node.state.input)
    assert "B2" in json.dumps([asked.state.input, asked.entry])
    assert ended.node.edited


@pytest.mark.parametrize("action", ["continue", "answer"])
def test_a_value_after_replaces_the_result(shop, stopped, action):
    ended = stopped("after", (action, shop.says("No refund.")))

    assert "No refund." in ended.said
    assert "No refund." in json.dumps(ended.node.state.output)
    assert (ended.node.edited, ended.node.origin != "stubbed") == (True, True)


def test_an_answer_before_is_the_result_and_nothing_runs(shop, stopped, model, world):
    ended = stopped("before", ("answer", shop.says("No refund.")))

    assert "No refund." in ended.said
    assert (ended.node.edited, ended.node.origin) == (True, "stubbed")
    assert (model.requests, world.lookups, world.refunds) == ([], [], [])


def test_reject_before_fails_the_node_unrun(shop, stopped, model):
    ended = stopped("before", ("reject", "Not today."))

    assert f"Rejected: {shop.node} was rejected and did not run. Reason: Not today." in ended.said
    assert (ended.run.root.status, ended.node.status, ended.node.origin) == ("failed", "failed", "stubbed")
    assert (ended.run.steps[-1].id, model.requests) == (ended.node.id, [])


def test_reject_after_fails_the_node_and_nothing_follows(shop, stopped):
    ended = stopped("after", ("reject", None))

    assert f"Rejected: The result of {shop.node} was rejected." in ended.said
    assert (ended.run.root.status, ended.node.status, ended.node.edited) == ("failed", "failed", True)
    assert [step.id for step in ended.run.children(ended.run.root)] == [ended.node.id]


@WHEN
@pytest.mark.parametrize("action", ["continue", "answer"])
def test_a_value_that_does_not_fit_changes_nothing_and_is_asked_again(stopped, when, action):
    ended = stopped(when, (action, NOT_A_VALUE))

    first, second = ended.questions[:2]
    assert (first.unfit, second.step_id, second.value) == (None, first.step_id, first.value)
    assert second.unfit.reason
    assert "Done: paid 100" in ended.said
    assert not any(step.edited for step in ended.run.steps)


def test_a_langgraph_thread_does_not_keep_a_rejected_result(monkeypatch):
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph

    drafts = iter(["rejected draft", "second draft"])
    builder = StateGraph(MessagesState).add_node("write", lambda _: {"messages": [("ai", next(drafts))]})
    graph = builder.add_edge(START, "write").compile(checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    monkeypatch.setattr(
        this_process, "debugger", LiveBreakpoint("write", "after", Person([("reject", None)]))
    )

    first = record(graph.invoke, {"messages": []}, thread)
    record(graph.invoke, None, thread)

    assert Rejected.__name__ in first.detail(first.root).traceback
    assert [message.text for message in graph.get_state(thread).values["messages"]] == ["second draft"]
