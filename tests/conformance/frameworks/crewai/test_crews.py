"""Crews of several tasks, managers, and agents by themselves."""

import asyncio
import json

import pytest
from crewai import Crew, Memory, Process
from crewai.project import CrewBase
from crewai.project import agent as agent_method
from crewai.project import crew as crew_method
from crewai.tools import BaseTool, tool
from opentelemetry.sdk.trace import TracerProvider
from pydantic import BaseModel

import flightreel
from flightreel.core import spanformat
from flightreel.integrations import replayers
from tests.conformance import shops
from tests.conformance.frameworks.crewai.shop import agent, llm, task
from tests.conformance.shops import MODEL, conversation
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call

ORDER = {"prompt": "refund A1"}


class Receipt(BaseModel):
    amount: int


@pytest.fixture(autouse=True)
def script(model):
    def answer(request):
        system, asked, results = conversation(request)
        if "You are writer" in system:
            said = asked.partition("working with:\n")[2].splitlines()[0]
            return (
                json.dumps({"amount": int(said.split()[-1])}) if "receipt" in asked else f"Dear you. {said}"
            )
        if "Crew Manager" in system:
            work = {"task": "refund A1", "context": "None.", "coworker": "clerk"}
            return f"Managed. {results[0]}" if results else tool_call("delegate_work_to_coworker", **work)
        return shops.script(request)

    model.script = answer


def office(policy=shops.POLICY, first=(), second=(), **options):
    clerk, writer = agent(policy=policy), agent("writer", tools=())
    tasks = [
        task(agent=clerk, **dict(first)),
        task(**{"description": "Write.", "agent": writer} | dict(second)),
    ]
    return Crew(agents=[clerk, writer], tasks=tasks, **options)


def forget(model, world):
    model.requests.clear()
    world.__init__()


def drawn(run):
    return run.detail(run.root).attributes[spanformat.GRAPH]


def test_a_crew_is_drawn_with_its_tasks_in_order_and_leaves_its_own_sqlite_out():
    run = record(office().kickoff, ORDER)

    assert {step.kind for step in run.steps} == {"graph", "node", "model", "tool"}
    assert [step.name for step in run.children(run.root)] == ["clerk", "writer"]
    edges = {(edge["source"], edge["target"]) for edge in drawn(run)["edges"]}
    assert {("__start__", "clerk"), ("clerk", "writer"), ("writer", "__end__"), ("clerk", "refund")} <= edges


@pytest.mark.parametrize("start", ["kickoff", "kickoff_async", "akickoff"])
def test_an_earlier_task_is_served_whatever_its_prompt_is_today(start, model, world):
    original = record(getattr(office(), start), ORDER)
    forget(model, world)
    result = replay(office("Refund half."), original, "writer")

    assert result.origins == ["clerk:recorded", "writer:executed", f"{MODEL}:recorded"]
    assert (result.output, result.comparison.verdict) == ("Dear you. Done: paid 100", "reproduced")
    assert (model.requests, world.refunds) == ([], [])


def two_crews(policy=shops.POLICY):
    clerk, writer = agent(policy=policy), agent("writer", tools=())
    settle = task(agent=clerk)
    write = task("Write.", writer, context=[settle])
    return Crew(name="desk", agents=[clerk], tasks=[settle]), Crew(
        name="post", agents=[writer], tasks=[write]
    )


def test_a_task_reads_what_another_crews_task_answered_in_an_earlier_run(model, world):
    desk, post = two_crews()
    desk.kickoff(ORDER)
    original = record(post.kickoff)
    forget(model, world)
    result = replay(two_crews()[1], original, original.root.id)

    assert (result.output, result.comparison.verdict) == ("Dear you. Done: paid 100", "reproduced")
    assert model.requests == []


def test_a_task_reads_what_another_crews_task_answers_in_this_replay(model, world):
    def build(**changes):
        desk, post = two_crews(**changes)

        @flightreel.node
        def settle():
            return desk.kickoff(ORDER).raw

        @flightreel.node
        def write():
            return post.kickoff().raw

        @flightreel.graph
        def claim():
            settle()
            return write()

        return claim

    original = record(build())
    forget(model, world)
    served = replay(build(), original, "write")
    assert (served.output, served.comparison.verdict) == ("Dear you. Done: paid 100", "reproduced")
    assert model.requests == []

    changed = replay(build(policy="Refund half."), original, "settle", allow=["refund"])
    assert changed.output == "Dear you. Done: paid 50"


def test_the_application_cannot_tell_a_served_task_from_a_real_one():
    seen = []

    def build():
        return office(after_kickoff_callbacks=[lambda result: seen.append(result.model_dump()) or result])

    replay(build(), record(build().kickoff, ORDER), "writer")

    assert seen[0] == seen[1]
    assert seen[0]["token_usage"]["total_tokens"] == 60


def test_a_tasks_context_and_a_crews_inputs_can_be_edited(world):
    original = record(office().kickoff, ORDER)

    assert replay(office(), original, "writer", input={"context": "Paid 5"}).output == "Dear you. Paid 5"
    replay(office(), original, original.root.id, input={"inputs": {"prompt": "B2"}}, allow=["lookup"])
    assert (world.lookups, world.refunds) == (["A1", "B2"], [100])
    assert "context" in replay(office(), original, "writer", input={"context": 5}).refusal
    assert "context, inputs" in replay(office(), original, "writer", input={"contxt": ""}).refusal


def test_a_mock_start_needs_no_recording():
    result = replay(office(), None, None, input={"inputs": ORDER}, stubs={"lookup": "8", "refund": "paid 8"})

    assert result.output == "Dear you. Done: paid 8"


def test_a_structured_output_is_recorded_and_replayed_as_its_class():
    def build():
        return office(second={"description": "Write a receipt.", "output_pydantic": Receipt})

    result = replay(build(), record(build().kickoff, ORDER), "writer")

    assert (result.state, result.comparison.verdict) == (Receipt(amount=100), "reproduced")


def test_a_task_with_a_callback_runs_again_with_its_calls_served(model, world):
    told = []
    original = record(office(first={"callback": told.append}).kickoff, ORDER)
    forget(model, world)
    result = replay(office("Refund half.", first={"callback": told.append}), original, "writer")

    assert [each.raw for each in told] == ["Done: paid 100"] * 2
    assert (result.output, model.requests, world.refunds) == ("Dear you. Done: paid 100", [], [])


def test_a_held_tool_in_an_asynchronous_task_ends_the_replay(world):
    original = record(office(first={"async_execution": True}).kickoff, ORDER)
    result = replay(
        office("Refund half.", first={"async_execution": True}), original, "clerk", attended=False
    )

    assert (result.outcome.status, world.refunds) == ("paused", [100])


def managed(policy=shops.POLICY):
    return Crew(
        agents=[agent(policy=policy)], tasks=[task()], process=Process.hierarchical, manager_llm=llm()
    )


@pytest.mark.parametrize("start", ["task 1", "clerk", f"{MODEL}#5"])
def test_a_managers_coworker_is_a_node_and_its_tools_are_served(start, model, world):
    original = record(managed().kickoff, ORDER)
    result = replay(managed(), original, start)

    path = [step.name for step in original.path(original.find("refund"))]
    assert path == ["crew", "task 1", "Delegate work to coworker", "clerk", "refund"]
    assert {"task 1", "clerk"} <= {node["name"] for node in drawn(original)["nodes"]}
    assert (result.output, result.comparison.verdict) == ("Managed. Done: paid 100", "reproduced")
    assert world.refunds == [100]


def test_a_coworkers_changed_refund_is_held_and_the_delegation_is_not(world):
    result = replay(managed("Refund half."), record(managed().kickoff, ORDER), "task 1", attended=False)

    assert result.outcome.error.startswith("refund was held")


@pytest.mark.parametrize("start", ["kickoff", "kickoff_async"])
def test_an_agent_by_itself_is_a_run(start, world):
    original = record(getattr(agent(), start), "refund A1")
    result = replay(agent(), original, "lookup", output="60", stubs={"refund": "would pay"})

    assert [step.name for step in original.path(original.find("refund"))] == ["clerk", "clerk", "refund"]
    assert (result.output, world.refunds) == ("Done: would pay", [100])


def test_tools_that_a_model_calls_in_text_are_served_too(model, world, monkeypatch):
    def answer(request):
        if "paid 100" in json.dumps(request):
            return "Thought: Done.\nFinal Answer: Paid."
        return 'Thought: Pay.\nAction: refund\nAction Input: {"amount": 100}'

    model.script = answer
    monkeypatch.setattr(type(llm()), "supports_function_calling", lambda _: False)

    def build():
        clerk = agent()
        return Crew(agents=[clerk], tasks=[task(agent=clerk)])

    for start in build().kickoff, build().akickoff:
        original = record(start, ORDER)
        result = replay(build(), original, "clerk")
        assert original.detail(original.find("refund")).state.input == {"amount": 100}
        assert (result.output, result.comparison.verdict) == ("Paid.", "reproduced")
    assert world.refunds == [100, 100]


class Bank(BaseTool):
    name: str = "refund"
    description: str = "Pays."

    def _run(self, amount: int) -> str:
        return shops.refund(amount)


def test_a_served_tool_counts_towards_its_limit(model, world):
    model.script = lambda request: (
        tool_call("refund", amount=len(results))
        if len(results := conversation(request)[2]) < 2
        else results[-1]
    )
    original = record(agent(tools=[Bank(max_usage_count=1)]).kickoff, "Pay twice.")
    result = replay(agent(tools=[Bank(max_usage_count=1)]), original, original.root.id)

    assert "limit" in result.output
    assert (result.comparison.verdict, world.refunds) == ("reproduced", [0])


def test_a_result_that_an_earlier_run_left_in_the_cache_is_served(world):
    crew = office(cache=True)
    crew.kickoff(ORDER)
    original = record(crew.kickoff, ORDER)
    result = replay(office(cache=True), original, original.root.id, attended=False)

    assert (result.comparison.verdict, world.refunds) == ("reproduced", [100])


def test_a_read_only_tool_runs_when_its_arguments_change(world):
    clerk = agent(tools=[flightreel.tool(read_only=True)(tool(shops.lookup)), shops.refund])
    replay(clerk, record(clerk.kickoff, "refund A1"), "lookup", input={"order": "B2"}, attended=False)

    assert (world.lookups, world.refunds) == (["A1", "B2"], [100])


def test_what_a_person_typed_is_not_asked_again(monkeypatch):
    typed = [""]
    monkeypatch.setattr("builtins.input", lambda *_: typed.pop())
    original = record(office(second={"human_input": True}).kickoff, ORDER)

    assert typed == []
    assert replay(office(second={"human_input": True}), original, "writer").comparison.verdict == "reproduced"


def test_a_crew_inside_a_plain_graph_is_replayed_from_its_task(model, world):
    @flightreel.graph
    def desk(prompt):
        return asyncio.run(office().kickoff_async({"prompt": prompt})).raw.upper()

    original = record(desk, "refund A1")

    assert replay(desk, original, "writer", input={"context": "Paid 5"}).output == "DEAR YOU. PAID 5"
    assert world.refunds == [100]


def test_a_projects_crew_is_found_before_anything_has_built_it():
    @CrewBase
    class Unbuilt:
        agents_config = tasks_config = None

        @crew_method
        def crew(self):
            return office()

    assert [graph.describe().name for graph in replayers.graphs()].count("Unbuilt") == 1


def test_a_project_that_a_replay_builds_has_each_agent_once():
    @CrewBase
    class Project:
        agents_config = tasks_config = None

        @agent_method
        def clerk(self):
            return agent("{place} clerk")

        @crew_method
        def crew(self):
            return Crew(agents=self.agents, tasks=[task(agent=self.clerk())])

    @flightreel.graph
    def desk():
        return Project().crew().kickoff(ORDER | {"place": "Oslo"}).tasks_output[0].agent

    assert replay(desk, record(desk), "desk").output == "Oslo clerk"


def test_a_crew_that_no_module_holds_still_names_a_module():
    run = record(office(name="for one request").kickoff, ORDER)

    assert run.detail(run.root).attributes[spanformat.GRAPH_MODULE] == "crewai.crew"


def test_crewais_usage_reports_are_not_copied_but_the_applications_spans_are():
    provider = TracerProvider()

    @flightreel.graph
    def desk():
        for scope in "crewai.telemetry", "shop":
            provider.get_tracer(scope).start_span(scope).end()

    assert [step.name for step in record(desk).steps] == ["desk", "shop"]


def test_a_replay_recalls_what_was_recalled_and_remembers_nothing(model, tmp_path):
    memory = Memory(llm=llm(), storage=str(tmp_path), embedder=lambda texts: [[0.25, 0.5] for _ in texts])
    learned = {"memories": ["A1 was refunded."], "suggested_scope": "/", "importance": 0.5}
    model.script = lambda request: (
        shops.script(request) if "You are clerk" in conversation(request)[0] else json.dumps(learned)
    )

    def build():
        clerk = agent()
        return Crew(agents=[clerk], tasks=[task(agent=clerk)], memory=memory)

    original = record(build().kickoff, ORDER)
    saved, asked = memory.list_records(), len(model.requests)
    result = replay(build(), original, original.root.id, attended=False)

    assert (result.comparison.verdict, len(model.requests)) == ("reproduced", asked)
    replay(build(), original, "clerk", input={"inputs": {"prompt": "refund B2"}}, allow=["lookup"])
    assert "A1 was refunded." in json.dumps(model.requests[asked:])
    assert [(each.id, each.content) for each in memory.list_records()] == [(saved[0].id, "A1 was refunded.")]
