import operator
import time
import uuid
from datetime import datetime
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

import flightreel
from flightreel.comparison import compare
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Decision
from flightreel.values.diff import Change
from tests.plain.harness import record, recording_of, replay
from tests.support.replays import Person


@flightreel.node
def plan(order):
    return dict(order)


@flightreel.tool(read_only=True)
def look_up(order_id):
    return f"parcel {order_id}"


@flightreel.node
def tools(order):
    return {"found": look_up(order["id"])}


@flightreel.node(name="tools")
def mended_tools(order):
    return {"found": look_up(order.get("id", 0))}


@flightreel.node
def answer(found):
    return found


def support(tools):
    return flightreel.graph(name="support")(lambda orders: answer([tools(plan(order)) for order in orders]))


def states(comparison):
    return [(row.label, row.state) for row in comparison.rows[1:] if row.kind == "node" and row.name != START]


def first(comparison):
    return comparison.rows[comparison.first_divergence]


def test_an_unedited_replay_has_no_differences():
    graph = support(tools)
    comparison = replay(graph, record(graph, [{"id": 1}, {"id": 2}]), "tools#2").comparison
    assert (comparison.verdict, comparison.first_divergence, comparison.code_changes) == (
        "reproduced",
        None,
        [],
    )
    assert [row.state for row in comparison.rows if row.name == "look_up"] == ["skipped", "same"]


def test_the_same_failure_is_reproduced():
    graph = support(tools)
    assert (
        replay(graph, record(graph, [{}]), "tools").comparison.summary == "Reproduced: it fails the same way."
    )


def test_a_fix_names_the_changed_code_and_every_live_read():
    comparison = replay(support(mended_tools), record(support(tools), [{"id": 1}, {}]), "tools#2").comparison
    assert comparison.verdict == "fixed"
    assert comparison.summary.endswith("today's data: look_up.")
    assert states(comparison)[-2:] == [("tools, visit 2", "changed"), ("answer", "added")]
    assert [(change.node, change.kind) for change in comparison.code_changes] == [("tools", "changed")]


def test_an_edit_diverges_at_its_step_with_a_diff_by_path():
    graph = support(tools)
    comparison = replay(graph, record(graph, [{"id": 1}]), "tools", input={"order": {"id": 2}}).comparison
    assert comparison.summary.startswith("Diverged at tools.")
    assert first(comparison).input_changes == [Change("order.id", 1, 2)]
    assert comparison.result_changes == [Change("[0].found", "parcel 1", "parcel 2")]


def test_steps_that_a_new_failure_cuts_off_are_missing():
    graph = support(tools)
    comparison = replay(graph, record(graph, [{"id": 1}]), "tools", input={"order": {}}).comparison
    assert (comparison.verdict, states(comparison)[-1]) == ("newly_failing", ("answer", "missing"))
    assert "KeyError" in first(comparison).replay_error


def test_one_node_is_judged_alone():
    graph = support(tools)
    comparison = replay(graph, record(graph, [{"id": 1}, {}]), "tools", scope="node").comparison
    assert (comparison.verdict, comparison.original_status) == ("reproduced", "ok")
    assert [state for _, state in states(comparison)] == ["earlier", "same", "skipped", "skipped"]


def test_a_replay_in_progress_has_pending_steps_even_before_its_root_arrives():
    graph = support(tools)
    done = replay(graph, record(graph, [{"id": 1}]), "tools")
    arrived = recording_of(
        done.run.details(done.run.steps[1:2]), status="running", replay_of=done.original.run.id
    )
    comparison = compare(done.original, arrived, done.request)
    assert (comparison.verdict, comparison.first_divergence) == ("running", None)
    assert states(comparison) == [("plan", "same"), ("tools", "pending"), ("answer", "pending")]


def test_unrelated_runs_align_by_node_and_visit():
    graph = support(tools)
    comparison = compare(record(graph, [{"id": 1}]), record(graph, [{"id": 1}, {"id": 2}]))
    assert [state for _, state in states(comparison)] == ["same", "same", "added", "added", "changed"]


def test_generated_ids_and_timing_are_no_divergence():
    @flightreel.node
    def draft():
        began, ticket = time.perf_counter(), uuid.uuid4()
        return {
            "ticket": ticket,
            "at": datetime.now(),
            "elapsed_ms": (time.perf_counter() - began) * 1000,
            "reply": AIMessage(f"Ticket {ticket}", id=str(uuid.uuid4())),
        }

    graph = flightreel.graph(name="desk")(lambda: answer(draft()))
    assert replay(graph, record(graph), "draft").comparison.verdict == "reproduced"
    assert compare(record(graph), record(graph)).summary == "No differences."


def test_choosing_another_customers_id_is_a_divergence():
    def picking(index):
        pick = flightreel.node(name="pick")(lambda ids: ids[index])
        return flightreel.graph(name="desk")(lambda ids: pick(ids))

    original = record(picking(0), [uuid.uuid4(), uuid.uuid4()])
    assert replay(picking(1), original, "pick").comparison.summary == "Diverged at pick."


class State(TypedDict):
    log: Annotated[list, operator.add]


def test_a_langgraph_replay_aligns_parallel_visits_and_leaves_out_earlier_steps():
    builder = StateGraph(State).add_node("split", lambda _: {}).add_node("work", lambda n: {"log": [n]})
    builder.add_edge(START, "split").add_conditional_edges(
        "split", lambda _: [Send("work", n) for n in (1, 2, 3)]
    )
    graph = builder.compile()
    original = record(graph.invoke, {"log": []})
    assert replay(graph, original, "work#2").comparison.verdict == "reproduced"
    assert states(replay(graph, original, "work#2", input=9).comparison) == [
        ("split", "earlier"),
        ("work", "same"),
        ("work, visit 2", "changed"),
        ("work, visit 3", "same"),
    ]


def test_a_replay_across_an_interrupt_is_compared_with_the_run_that_resumed_it():
    builder = StateGraph(State).add_sequence(
        [("start", lambda _: {}), ("ask", lambda _: {"log": [interrupt("?")]}), ("end", lambda _: {})]
    )
    graph = builder.add_edge(START, "start").compile(InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    paused, resumed = (
        record(graph.invoke, {"log": []}, thread),
        record(graph.invoke, Command(resume="yes"), thread),
    )
    details = {step.id: step for run in (paused, resumed) for step in run.details(run.steps)}
    index = paused.index.model_copy(update={"continuations": [resumed.index]})
    original = RecordedRun(index, lambda _, ids: [details[each] for each in ids])

    def answering(value):
        return replay(graph, original, "start", Person(Decision(action="answer", value=value))).comparison

    assert states(answering("yes")) == [("start", "same"), ("ask", "same"), ("end", "same")]
    assert (answering("yes").verdict, answering("no").summary) == ("reproduced", "Diverged at ask.")


def test_a_deep_run_of_thousands_of_steps_loads_its_payloads_in_batches():
    small = record(support(tools), [])
    step, requests = small.detail(small.root), []
    steps = [
        step.model_copy(update={"id": f"{n}", "parent_id": f"{n - 1}" if n else None, "start_ns": n})
        for n in range(3000)
    ]

    def load(_, ids):
        requests.append(ids)
        return [steps[int(each)] for each in ids]

    index = recording_of(steps).index
    comparison = compare(RecordedRun(index, load), RecordedRun(index, load))
    assert (comparison.verdict, comparison.rows[-1].depth, len(requests)) == ("reproduced", 2999, 30)
