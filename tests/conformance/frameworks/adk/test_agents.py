"""Transfers, workflow agents, workflows, sessions and their state."""

import asyncio
import json
import logging
import sqlite3

import pytest
from google.adk import Context, Event, Runner, Workflow
from google.adk.agents import LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.apps import App
from google.adk.plugins import BasePlugin
from google.adk.runners import InMemoryRunner
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import AgentTool, FunctionTool, ToolContext, exit_loop
from google.genai import types

import flightreel
from flightreel.core import spanformat
from flightreel.integrations import replayers
from flightreel.schema.replays import Breakpoint
from tests.conformance import shops
from tests.conformance.frameworks.adk.shop import ask, events_of, message, through_litellm
from tests.conformance.shops import MODEL, POLICY, conversation, lookup, refund
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call
from tests.support.replays import Person


def agent(name="shop", instruction=POLICY, **options):
    return LlmAgent(name=name, model=through_litellm(), instruction=instruction, **options)


def shop(**options):
    return agent(tools=[lookup, refund], **options)


def nodes(run):
    return [step.name for step in run.steps if step.kind == "node"]


def edges(run):
    drawn = run.detail(run.root).attributes[spanformat.GRAPH]
    return {f"{edge['source']}>{edge['target']}".replace("__", "") for edge in drawn["edges"]}


def by_instruction(request):
    """`Say X` is answered with X, and `Call X` by calling X until it has answered."""
    system, _, results = conversation(request)
    verb, _, rest = system.partition("\n")[0].partition(" ")
    if verb == "Say":
        return rest
    if verb == "Call":
        name, _, arguments = rest.partition(" ")
        given = dict(each.split("=") for each in arguments.split())
        return f"Done: {results[-1]}" if results else tool_call(name, **given)
    return shops.script(
        request | {"messages": [m for m in request["messages"] if "For context" not in json.dumps(m)]}
    )


@pytest.fixture(autouse=True)
def _script(model):
    model.script = by_instruction


def reproduces(runner, original, model, *starts):
    """From each of these steps, without asking the model."""
    model.requests.clear()
    for start in (original.root.id, *starts):
        result = replay(runner, original, start)
        assert (start, result.outcome.error, result.comparison.verdict) == (start, None, "reproduced")
    assert model.requests == []


def test_a_transfer(model, world):
    runner = InMemoryRunner(agent("front", "Call transfer_to_agent agent_name=shop", sub_agents=[shop()]))
    original = record(ask, runner, "refund A1")

    assert nodes(original) == ["front", "shop"]
    assert {step.status for step in original.steps} == {"ok"}
    assert edges(original) >= {"start>front", "front>shop", "shop>end"}
    reproduces(runner, original, model, "shop")
    assert replay(runner, original, "refund", input={"amount": 8}, allow=["refund"]).output == "Done: paid 8"
    assert world.refunds == [100, 8]


def pipeline(first="Say draft"):
    side_by_side = [agent(name, f"Say {name} of {{text}}", output_key=name) for name in ("left", "right")]
    return InMemoryRunner(
        SequentialAgent(
            name="pipeline",
            sub_agents=[
                agent("write", first, output_key="text"),
                ParallelAgent(name="both", sub_agents=side_by_side),
                agent("merge", "Say {left} and {right}"),
            ],
        )
    )


def test_agents_in_sequence_and_side_by_side(model):
    original = record(ask, pipeline(), "Go.")

    assert sorted(nodes(original)) == ["left", "merge", "right", "write"]
    assert edges(original) == {
        "start>write",
        "write>left",
        "write>right",
        "left>merge",
        "right>merge",
        "merge>end",
    }
    assert original.detail(original.root).state.output["message"] == "left of draft and right of draft"
    reproduces(pipeline(), original, model, "left", "right", "merge")


def test_the_state_is_edited_at_an_agent_and_an_earlier_agents_new_prompt_is_not_sent(model):
    original = record(ask, pipeline(), "Go.")
    state = original.detail(original.find("merge")).state.input["state"] | {"left": "mine"}
    model.requests.clear()
    result = replay(pipeline("Say other"), original, "merge", input={"state": state})

    assert (result.output["message"], len(model.requests)) == ("mine and right of draft", 1)


@pytest.mark.parametrize(("when", "action"), [("before", "answer"), ("after", "continue")])
def test_a_persons_result_is_stored_under_the_output_key(when, action):
    original = record(ask, pipeline(), "Go.")
    points = [Breakpoint(node="write", when=when)]
    result = replay(pipeline(), original, original.root.id, Person((action, "mine")), breakpoints=points)

    assert result.output["message"] == "left of mine and right of mine"


def count(tool_context: ToolContext) -> str:
    """Count a round."""
    rounds = tool_context.state["user:rounds"] = tool_context.state["user:rounds"] + 1
    if rounds == 2:
        exit_loop(tool_context)
    return str(rounds)


def test_a_served_tool_changes_the_state_and_ends_the_loop_as_it_did(model):
    model.script = lambda request: "Counted." if len(request["messages"]) == 4 else tool_call("count")
    counter = agent("counter", tools=[count])
    runner = InMemoryRunner(LoopAgent(name="loop", max_iterations=4, sub_agents=[counter]))
    original = record(ask, runner, "Go.", state={"user:rounds": 0})

    assert nodes(original) == ["counter", "counter"]
    reproduces(runner, original, model, "counter#2")
    held = replay(runner, original, original.root.id, input={"state": {"user:rounds": 7}})
    assert "--allow count" in held.outcome.advice


def test_tools_of_agents_side_by_side_are_served_whatever_the_others_have_stored(model):
    async def note(key: str, tool_context: ToolContext) -> str:
        """Note."""
        tool_context.state[key] = True
        return key

    async def later(callback_context):
        await asyncio.sleep(delay)

    sides = [
        agent("a", "Call note key=a", tools=[note], before_agent_callback=later),
        agent("b", "Call note key=b", tools=[note]),
    ]
    runner, delay = InMemoryRunner(ParallelAgent(name="both", sub_agents=sides)), 0.3
    original, delay = record(ask, runner, "Go."), 0
    result = replay(runner, original, original.root.id)

    assert result.output["state"] == {"a": True, "b": True}
    assert result.origins.count("note:recorded") == 2


def test_an_agent_as_a_tool(model, world):
    runner = InMemoryRunner(agent("front", "Call shop request=A1", tools=[AgentTool(shop())]))
    original = record(ask, runner, "Go.")

    assert nodes(original) == ["front", "shop"]
    reproduces(runner, original, model)
    result = replay(runner, original, "refund", input={"amount": 8}, allow=["refund"])
    assert (result.output, world.refunds) == ("Done: Done: paid 8", [100, 8])


ran = []


def price(node_input: str, ctx: Context):
    ran.append("price")
    ctx.state["order"] = node_input
    amount = int(flightreel.tool(lookup)(node_input))
    return Event(output=amount, route="small" if amount < 500 else "large")


def pay(node_input: int, order: str):
    ran.append("pay")
    return f"{order}: {flightreel.tool(refund)(node_input)}"


def workflow():
    thank = agent("thank", "Say thanks")
    paths = [("START", price, {"small": pay, "large": agent("decline", "Say no")}), (pay, thank)]
    return InMemoryRunner(node=Workflow(name="refunds", edges=paths))


def test_a_workflows_earlier_functions_are_served_with_their_state_and_route(model, world):
    runner = workflow()
    original = record(ask, runner, "A1")

    assert nodes(original) == ["price", "pay", "thank"]
    assert edges(original) == {
        "start>price",
        "price>pay",
        "price>decline",
        "pay>thank",
        "thank>end",
        "decline>end",
    }
    reproduces(runner, original, model, "price", "pay", "thank")
    ran.clear()
    result = replay(runner, original, "pay", input={"input": 7}, allow=["refund"])
    assert (ran, world.refunds) == (["pay"], [100, 7])
    assert "A1: paid 7" in json.dumps(model.requests[-1])
    assert result.output == {"message": "thanks", "state": {"order": "A1"}}


def test_a_functions_result_is_replaced_and_its_route_kept(world):
    runner = workflow()
    original, points = record(ask, runner, "A1"), [Breakpoint(node="price", when="after")]
    replay(runner, original, "price", Person(("continue", 3)), breakpoints=points, allow=["refund"])

    assert world.refunds == [100, 3]


def test_a_replay_has_the_recorded_session_and_never_touches_the_real_one(model, tmp_path):
    file = tmp_path / "sessions.db"
    runner = Runner(
        app_name="desk", agent=shop(output_key="last"), session_service=SqliteSessionService(str(file))
    )
    key = {"app_name": "desk", "user_id": "ann", "session_id": "one"}

    @flightreel.graph
    async def desk(text: str):
        if not await runner.session_service.get_session(**key):
            await runner.session_service.create_session(**key)
        await events_of(runner, text, "one")
        return (await runner.session_service.get_session(**key)).state["last"]

    def dump():
        with sqlite3.connect(file) as database:
            return list(database.iterdump())

    first, second = record(desk, "refund A1"), record(desk, "refund B2")
    third = record(ask, runner, "refund C3", session="one")
    stored = dump()

    assert third.run.thread_id == "one"
    for graph, original in ((desk, first), (desk, second), (runner, third)):
        reproduces(graph, original, model, "shop")
        result = replay(graph, original, "refund", output="nothing")
        assert "Done: nothing" in json.dumps(result.output)
        assert "refund A1" in json.dumps(model.requests[-1])
    assert dump() == stored


def test_recording_reads_the_session_no_more_often(monkeypatch):
    runner, reads = InMemoryRunner(shop()), []
    real = runner.session_service._get_session_impl
    monkeypatch.setattr(
        runner.session_service, "_get_session_impl", lambda **key: reads.append(1) or real(**key)
    )
    ask(runner, "refund A1")
    unrecorded = len(reads)
    record(ask, runner, "refund A1")

    assert len(reads) == 2 * unrecorded


def test_a_caller_that_leaves_at_the_first_final_response_has_a_run_that_ended_well(model, caplog):
    runner = pipeline()

    async def first_words():
        session = await runner.session_service.create_session(app_name=runner.app_name, user_id="ann")
        async for event in runner.run_async(user_id="ann", session_id=session.id, new_message=message("Go.")):
            if event.is_final_response():
                break

    with caplog.at_level(logging.ERROR):
        original = record(first_words)

    assert [(step.name, step.status) for step in original.steps] == [
        ("pipeline", "ok"),
        ("write", "ok"),
        (MODEL, "ok"),
    ]
    reproduces(runner, original, model)


def test_a_synchronous_run(model):
    runner = InMemoryRunner(shop())
    session = asyncio.run(runner.session_service.create_session(app_name=runner.app_name, user_id="ann"))
    original = record(
        lambda: list(runner.run(user_id="ann", session_id=session.id, new_message=message("refund A1")))
    )

    assert original.detail(original.root).state.output == "Done: paid 100"
    reproduces(runner, original, model, "shop")


def test_a_confirmation_pauses_one_run_and_the_next_continues_it(model, world):
    runner = InMemoryRunner(agent(tools=[lookup, FunctionTool(refund, require_confirmation=True)]))
    session = asyncio.run(runner.session_service.create_session(app_name=runner.app_name, user_id="ann")).id
    seen = []
    first = record(lambda: seen.extend(asyncio.run(events_of(runner, "refund A1", session))))
    asked = [call for event in seen for call in event.get_function_calls()][-1]
    yes = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": True})
    second = record(
        ask, runner, types.Content(role="user", parts=[types.Part(function_response=yes)]), session=session
    )

    assert (first.root.status, second.root.status, world.refunds) == ("paused", "ok", [100])
    reproduces(runner, first, model)
    reproduces(runner, second, model)
    assert world.refunds == [100]


class Shouts(BasePlugin):
    async def after_tool_callback(self, *, tool, tool_args, tool_context, result):
        return {"result": result.upper()}


def test_an_agent_is_replayed_with_its_apps_plugins_or_says_that_it_lacks_them(model):
    app = App(name="desk", root_agent=shop(name="loud"), plugins=[Shouts("shouts")])
    original = record(ask, InMemoryRunner(app=app), "refund A1")
    without = replay(shop(name="loud"), original, original.root.id)

    assert "shouts" in without.caveats("lossy")[0].detail
    reproduces(app.root_agent, original, model)


def test_an_agent_is_one_graph_however_many_runners_and_copies_it_has():
    root = shop(name="only_one")
    kept = [InMemoryRunner(root), InMemoryRunner(root), root.clone()]

    assert [graph.source in kept for graph in replayers.graphs() if graph.describe().name == "only_one"] == [
        True
    ]


def test_a_mock_start():
    stubs = {"lookup": "4", "refund": "pretended"}

    assert replay(shop(), None, None, input={"message": "refund A1"}, stubs=stubs).output == "Done: pretended"
