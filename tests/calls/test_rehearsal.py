"""A tool whose code runs, while the calls inside it are served or held."""

import gc
from datetime import UTC, datetime

import pytest
import requests
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

import flightreel
from flightreel import fence
from flightreel.schema.replays import Replay
from flightreel.testing.exporting import export_test
from tests.calls.harness import State, graph_of
from tests.calls.toolbox import done
from tests.support.replays import Person, record, replay


def pay(url, amount):
    return requests.post(url + "/pay", json=amount).json()["cents"]


def buggy(url: str, amount: int):
    return pay(url, amount) // 10


def fixed(url: str, amount: int):
    done.append("fixed")
    return pay(url, amount) // 100


def reworded(url: str, amount: int):
    return int(pay(url, amount) / 100)


def overpaying(url: str, amount: int):
    return pay(url, amount + 1) // 100


@pytest.fixture
def desk(web):
    web.documents["/pay"] = {"cents": 8000}

    def build(code):
        refund = flightreel.tool(name="refund")(code)

        @flightreel.graph
        def desk(amount: int):
            return {"paid": refund(web.url, amount)}

        return desk

    return build


@pytest.fixture
def run(desk):
    return record(lambda: desk(buggy)(80)).recording()


def exported(good):
    ended = Replay(
        **good.outcome.model_dump(include={"status", "output", "caveats"}),
        id="1",
        run_id=good.run.run.id,
        request=good.request,
        graph_id="1",
        created_at=datetime.now(UTC),
        ended_at=datetime.now(UTC),
    )
    return export_test(ended, good.original, good.run, [], "app.py", {})


def as_a_test(graph, test):
    return replay(graph, test.case.recording(), test.case.request.step_id, offline=True)


def test_a_fix_inside_a_tool_is_checked_with_no_payment_and_no_question(desk, run, web, fenced):
    again = replay(desk(fixed), run, "desk")

    assert again.output == {"paid": 80} and again.origins == ["executed", "recorded"]
    assert again.step("refund").attributes["flightreel.rehearsed"] and len(web.seen) == 1


def test_a_changed_write_inside_a_rehearsed_tool_is_held(desk, run, web, fenced):
    outcome = replay(desk(overpaying), run, "desk").outcome

    assert outcome.status == "paused" and "/pay was held" in outcome.error and len(web.seen) == 1


def test_without_the_kernel_a_changed_tool_is_held_even_if_it_is_named(desk, run):
    outcome = replay(desk(fixed), run, "desk", rehearse=["refund"]).outcome

    assert outcome.status == "paused" and "not fenced" in outcome.error and not done


@pytest.mark.parametrize("how", [{"person": Person("rehearse")}, {"rehearse": ["ref*"]}])
def test_a_chosen_tool_is_rehearsed_only_on_request(desk, run, web, fenced, how):
    assert replay(desk(fixed), run, "refund").outcome.status == "paused" and not done
    assert replay(desk(fixed), run, "refund", **how).output == {"paid": 80} and len(web.seen) == 1


def test_a_tool_with_other_arguments_can_be_rehearsed_but_a_request_cannot(desk, run, web, fenced):
    person = Person("rehearse", "rehearse", ("answer", {"cents": 500}))

    again = replay(desk(fixed), run, "desk", person, input={"amount": 5})

    assert [each.can_rehearse for each in person.questions] == [True, False, False]
    assert person.questions[2].unfit and again.output == {"paid": 5} and len(web.seen) == 1


def test_a_request_inside_a_tool_can_be_the_chosen_step(desk, run, web, fenced):
    request = next(step for step in run.steps if step.kind == "http")

    assert replay(desk(buggy), run, request.id, output={"cents": 70}).output == {"paid": 7}
    assert len(web.seen) == 1


def test_an_exported_test_runs_the_mended_tool(desk, run, web, fenced, monkeypatch):
    test = exported(replay(desk(fixed), run, "desk"))
    done.clear()

    assert '"paid") == 80' in test.script and not test.warnings
    assert as_a_test(desk(fixed), test).output == {"paid": 80} and done == ["fixed"]
    assert as_a_test(desk(reworded), test).output == {"paid": 80}
    assert as_a_test(desk(buggy), test).output == {"paid": 800}
    assert "not answered by the recording" in as_a_test(desk(overpaying), test).outcome.error

    monkeypatch.setattr(fence, "kernel_in_force", lambda: False)
    assert as_a_test(desk(fixed), test).output == {"paid": 80} and done == ["fixed"]
    assert "code has changed" in as_a_test(desk(buggy), test).outcome.error and len(web.seen) == 1


def test_an_exported_test_rehearses_a_tool_that_ran_live_once_it_changes(desk, run, web, fenced):
    test = exported(replay(desk(fixed), run, "desk", allow=["refund"]))

    assert as_a_test(desk(reworded), test).output == {"paid": 80}
    assert as_a_test(desk(buggy), test).output == {"paid": 800} and len(web.seen) == 2


class Reviews:
    """Holds a graph where no hash of the tool's code looks."""

    graph = None


def reviewing(url):
    @flightreel.tool
    def refund(amount: int):
        done.append("refund")
        return [Reviews.graph.invoke({"given": amount})["got"], pay(url, amount)]

    @flightreel.graph
    def desk(amount: int):
        return refund(amount)

    return desk


def test_a_tool_that_runs_a_graph_is_rehearsed_once_that_graph_has_changed(web, fenced):
    web.documents["/pay"] = {"cents": 1}

    def refuse(state):
        return {"got": "no"}

    def approve(state):
        return {"got": "yes"}

    def use(node):
        Reviews.graph = (
            StateGraph(State).add_node("check", node).add_edge(START, "check").compile(name="review")
        )
        gc.collect()  # yesterday's graph is not in today's process

    desk = reviewing(web.url)
    use(refuse)
    run = record(lambda: desk(5)).recording()

    served = replay(desk, run, "desk")
    assert served.comparison.verdict == "reproduced" and done == ["refund"]
    assert as_a_test(desk, exported(served)).output == ["no", 1] and done == ["refund"]
    assert replay(desk, run, "desk", input={"amount": 6}).outcome.status == "paused"

    use(approve)
    mended = replay(desk, run, "desk")
    assert mended.output == as_a_test(desk, exported(mended)).output == ["yes", 1]
    assert len(web.seen) == 1


def test_a_tool_whose_graph_asks_a_person_takes_todays_answer():
    inner = graph_of(lambda _: interrupt("Sure?"))
    ask = flightreel.tool(name="ask")(lambda: inner.invoke({})["got"])
    graph = graph_of(lambda _: ask()).builder.compile(InMemorySaver())
    thread = {"configurable": {"thread_id": "t"}}
    paused = record(lambda: graph.invoke({"given": 1}, thread))
    resumed = record(lambda: graph.invoke(Command(resume="yes"), thread))

    again = replay(graph, paused.recording(resumed), "work", Person(("answer", "no")))

    assert again.state["got"] == "no"
