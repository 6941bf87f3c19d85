"""Hand-offs, guardrails, sessions and the other parts that only the OpenAI Agents SDK has."""

import asyncio

import pytest
from agents import (
    Agent,
    GuardrailFunctionOutput,
    ModelSettings,
    OpenAIChatCompletionsModel,
    RunConfig,
    RunHooks,
    Runner,
    ShellTool,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    function_tool,
    handoff,
    input_guardrail,
    output_guardrail,
    tool_input_guardrail,
)
from agents.models.interface import Model
from openai import AsyncOpenAI

import flightreel
from flightreel.core import spanformat
from flightreel.integrations.openai_agents import items
from flightreel.schema.replays import Breakpoint, Decision
from tests.conformance.kits import OpenAIAgents, outline
from tests.conformance.shops import MODEL, conversation, lookup, refund, script
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call
from tests.support.replays import Person

kit = OpenAIAgents()


async def streamed(agent, prompt, **options):
    result = Runner.run_streamed(agent, prompt, **options)
    async for _ in result.stream_events():
        pass
    return result


@pytest.fixture(params=[Runner.run, streamed], ids=["whole", "streamed"])
def run(request):
    return request.param


@pytest.fixture
def team(model):
    """Triage hands off to the shop. `checks` lists the guardrails and callbacks that have run."""
    checks = []

    @input_guardrail(run_in_parallel=False)
    def polite(context, agent, said):
        checks.append("polite")
        return GuardrailFunctionOutput("rude" if "!" in str(said) else None, "!" in str(said))

    @output_guardrail
    def modest(context, agent, said):
        checks.append("modest")
        return GuardrailFunctionOutput(None, "900" in said)

    def routed(request):
        system, _, results = conversation(request)
        if system == "Triage.":
            return f"Stayed: {results[0]}" if results else tool_call("transfer_to_shop")
        others = [item for item in request["input"] if "assistant" not in str(item.get("output"))]
        return script(request | {"input": others})

    model.script = routed
    shop = kit.agent([lookup, refund], output_guardrails=[modest])
    transfer = handoff(shop, on_handoff=lambda _: checks.append("handoff"))
    return kit.agent(
        [], name="triage", instructions="Triage.", handoffs=[transfer], input_guardrails=[polite]
    ), checks


def test_hand_offs_and_guardrails_are_steps(team, run):
    recording = record(run, team[0], "refund A1")
    shape = recording.detail(recording.root).attributes[spanformat.GRAPH]

    assert [(step.name, step.kind) for step in recording.children(recording.root)] == [
        ("polite", "node"),
        ("triage", "node"),
        ("shop", "node"),
    ]
    assert recording.detail(recording.find("transfer_to_shop")).state.output == {"agent": "shop"}
    assert recording.detail(recording.find("modest")).state.input == {"output": "Done: paid 100"}
    assert {step.status for step in recording.steps} == {"ok"}
    assert {("polite", "triage"), ("triage", "shop"), ("shop", "modest")} <= {
        (edge["source"], edge["target"]) for edge in shape["edges"]
    }


def test_each_step_of_a_team_can_be_replayed(team, run, world):
    recording = record(run, team[0], "refund A1")

    for step in recording.steps:
        result = replay(team[0], recording, step.id, allow=["lookup", "refund"])
        assert (step.name, result.output, result.comparison.verdict) == (
            step.name,
            "Done: paid 100",
            "reproduced",
        )
    assert (world.lookups, world.refunds) == (["A1"] * 2, [100] * 2)


def test_what_came_before_the_chosen_agent_does_not_run(team, model):
    triage, checks = team
    recording = record(Runner.run, triage, "refund A1")
    checks.clear()

    assert replay(triage, recording, "shop").output == "Done: paid 100"
    assert checks == ["modest"]
    triage.handoffs = []
    assert "No hand-off leads to the agent shop" in replay(triage, recording, "shop").refusal


@pytest.mark.since("openai-agents", "0.25")
def test_a_rejected_hand_off_leaves_the_agent_in_charge(team):
    recording = record(Runner.run, team[0], "refund A1")
    stop = [Breakpoint(node="transfer_to_shop")]

    assert (
        "Stayed"
        in replay(team[0], recording, "triage", Person(Decision(action="reject")), breakpoints=stop).output
    )


def test_a_tripped_guardrail_fails_the_run_and_is_replayed_alone(team, run):
    recording = record(run, team[0], "now!")

    assert outline(recording) == ["triage:failed", "polite:ok"]
    assert "InputGuardrailTripwireTriggered" in recording.detail(recording.root).state.error
    assert replay(team[0], recording, "polite", scope="node").output["tripwire_triggered"] is True
    assert (
        replay(team[0], recording, "polite", scope="node", input={"input": "please"}).output[
            "tripwire_triggered"
        ]
        is False
    )


def test_a_guardrail_that_trips_beside_the_model_fails_the_run(run):
    @input_guardrail
    def never(context, agent, said):
        return GuardrailFunctionOutput(None, True)

    recording = record(run, kit.agent([lookup, refund], input_guardrails=[never]), "refund A1")

    assert "InputGuardrailTripwireTriggered" in recording.detail(recording.root).state.error


def test_a_tools_guardrail_is_a_step(world):
    @tool_input_guardrail
    def small(data):
        return ToolGuardrailFunctionOutput.reject_content("Too much.")

    agent = kit.agent([lookup, function_tool(refund, tool_input_guardrails=[small])])
    recording = record(Runner.run, agent, "refund A1")

    assert recording.detail(recording.find("small")).state.input == {
        "tool": "refund",
        "arguments": {"amount": 100},
    }
    assert replay(agent, recording, "small").output == "Done: Too much."


def test_an_error_that_the_model_is_told_is_a_failed_step_and_is_served(world):
    world.down = True
    agent = kit.agent([lookup, refund])
    recording = record(Runner.run, agent, "refund A1")
    failed = recording.detail(recording.find("refund"))
    world.down = False

    assert (recording.root.status, failed.state.error) == ("ok", "ConnectionError: The bank is down.")
    assert "shops.py" in failed.traceback
    assert replay(agent, recording, "shop").comparison.verdict == "reproduced"
    assert replay(agent, recording, "refund", allow=["refund"]).comparison.doubt.kind == "todays_data"


def test_too_many_turns_fail_the_run_and_its_replay(run):
    agent = kit.agent([lookup, refund])
    recording = record(run, agent, "refund A1", max_turns=2)

    assert "MaxTurnsExceeded" in recording.detail(recording.root).state.error
    assert "MaxTurnsExceeded" in replay(agent, recording, f"{MODEL}#2").outcome.error


def test_a_cancelled_stream_leaves_no_step_open():
    async def leave():
        result = Runner.run_streamed(kit.agent([lookup, refund]), "refund A1")
        async for event in result.stream_events():
            if event.type == "raw_response_event":
                result.cancel()
        await asyncio.wait([result.run_loop_task])

    assert record(leave).root.status == "cancelled"


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_session_is_read_from_the_recording_and_never_written(run, model, tmp_path, wrapped):
    agent, session = kit.agent([lookup, refund]), SQLiteSession("ann", tmp_path / "chat.db")

    @flightreel.graph
    async def chat(prompt: str) -> str:
        return (await run(agent, prompt, session=session)).final_output

    def ask(prompt):
        return chat(prompt) if wrapped else run(agent, prompt, session=session)

    asyncio.run(ask("refund A1"))
    recording = record(ask, "refund B2")
    asyncio.run(ask("refund C3"))
    stored, graph = asyncio.run(session.get_items()), chat if wrapped else agent
    model.requests.clear()

    assert replay(graph, recording, recording.root.id).comparison.verdict == "reproduced"
    assert model.requests == []
    assert replay(graph, recording, "refund", output="nothing").output == "Done: nothing"
    assert [item["content"] for item in model.requests[0]["input"] if item.get("role") == "user"] == [
        "refund A1",
        "refund B2",
    ]
    assert asyncio.run(session.get_items()) == stored
    session.close()


def test_a_conversation_that_the_provider_keeps_is_not_added_to(model):
    model.script = lambda _: "Hello."
    agent = kit.agent([])
    recording = record(Runner.run, agent, "Hi.", conversation_id="conv_1")

    assert replay(agent, recording, "shop").output == "Hello."
    held = replay(agent, recording, MODEL).outcome
    assert held.status == "paused" and "could act through conversation" in held.error
    assert len(model.requests) == 1


def test_the_options_of_the_run_are_restored_or_named(model):
    agent = kit.agent([lookup, refund], model_settings=ModelSettings(tool_choice="required"))
    config = RunConfig(model="other", model_settings=ModelSettings(temperature=0.5))
    recording = record(Runner.run, agent, "refund A1", run_config=config, hooks=RunHooks())
    result = replay(agent, recording, "other#2")

    assert model.requests[3] == model.requests[1]
    assert result.comparison.verdict == "reproduced"
    assert "started with hooks," in result.outcome.caveats[0].detail


def test_the_chat_completions_api_is_recorded_and_served(run, model):
    agent = kit.agent([lookup, refund])
    agent.model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI())
    recording = record(run, agent, "refund A1")
    agent.model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI())

    assert replay(agent, recording, f"{MODEL}#2").comparison.verdict == "reproduced"
    assert len(model.requests) == 4


def test_a_shell_command_is_recorded_served_and_held():
    commands = []

    class Shell(Model):
        async def get_response(self, system_instructions, input, *_, **__):
            call = {
                "type": "shell_call",
                "id": "s",
                "call_id": "c1",
                "status": "completed",
                "action": {"commands": ["ls"]},
            }
            return items.response_of({"output": [call]} if len(input) == 1 else items.said("Listed.", []), {})

        stream_response = None

    agent = Agent(
        name="ops", model=Shell(), tools=[ShellTool(executor=lambda asked: commands.append(asked) or "a.txt")]
    )
    recording = record(Runner.run, agent, "List.")

    assert recording.detail(recording.find("shell")).state.input == {"action": {"commands": ["ls"]}}
    assert replay(agent, recording, "ops").comparison.verdict == "reproduced"
    assert "shell was held" in replay(agent, recording, "shell").outcome.error
    assert len(commands) == 1


def test_an_approval_inside_an_agent_that_is_a_tool_pauses_both(model, world):
    def both(request):
        system, asked, results = conversation(request)
        return (
            script(request) if system != "Delegate." else "".join(results) or tool_call("clerk", input=asked)
        )

    model.script = both
    clerk = kit.agent([lookup, refund], guarded=[refund], name="clerk")
    boss = kit.agent([clerk.as_tool("clerk", "Refunds.")], name="boss", instructions="Delegate.")
    recording = record(Runner.run, boss, "refund A1")

    assert [step.status for step in recording.path(recording.find("refund"))] == ["paused"] * 6
    result = replay(
        boss, recording, "boss", Person(Decision(action="continue", value={"amount": 8})), allow=["refund"]
    )
    assert (result.output, world.refunds) == ("Done: paid 8", [8])
