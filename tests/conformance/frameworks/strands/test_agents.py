"""An agent's conversation, state, sessions and interrupts."""

import dataclasses
import sys

import pytest
from mcp import StdioServerParameters, stdio_client
from pydantic import BaseModel
from strands import ToolContext, tool
from strands.hooks import BeforeToolCallEvent
from strands.session import FileSessionManager
from strands.tools.mcp import MCPClient

import flightreel
from flightreel.core import settings
from tests.conformance import shops
from tests.conformance.frameworks.strands.shop import agent, bedrock
from tests.conformance.shops import MODEL, conversation
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call


def test_a_later_turn_is_replayed_on_its_recorded_conversation(model, world):
    shop = agent()
    shop("refund A1")
    original = record(shop.invoke_async, "refund B2")
    model.requests.clear()

    assert replay(agent(), original, original.root.id).comparison.verdict == "reproduced"
    assert model.requests == []
    replay(agent(), original, MODEL)
    assert "refund A1" in str(model.requests[0])
    assert world.refunds == [100, 100]


def test_a_prompt_can_be_edited_or_given_without_a_recording(world):
    original = record(agent(), "refund A1")
    [node] = original.children(original.root)
    for run, start in (original, original.root.id), (original, node.id), (None, None), (None, "shop"):
        result = replay(agent(), run, start, input={"prompt": "B2"}, allow=["lookup"], stubs={"refund": "no"})
        assert (result.output, world.lookups.pop()) == ("Done: no", "B2")


@tool(name="lookup", context=True)
def counted_lookup(order: str, tool_context: ToolContext) -> str:
    """The price of an order."""
    state = tool_context.agent.state
    state.set("seen", [*state.get("seen"), order])
    tool_context.invocation_state["price"] = shops.lookup(order)
    return tool_context.invocation_state["price"]


@tool(name="refund", context=True)
def signed_refund(amount: int, tool_context: ToolContext) -> str:
    """Pay the customer back."""
    given, seen = tool_context.invocation_state, tool_context.agent.state.get("seen")
    return f"{shops.refund(amount)} of {given['price']} to {given['user']} {seen}"


def stateful(*seen):
    return agent(tools=[counted_lookup, signed_refund], state={"seen": list(seen)})


def test_a_served_tool_changes_the_state_as_the_real_one_did(world):
    original = record(stateful("Z9"), "refund A1", invocation_state={"user": "ann"})
    result = replay(stateful(), original, "refund", allow=["refund"])

    assert result.output == "Done: paid 100 of 100 to ann ['Z9', 'A1']"
    assert (result.comparison.verdict, world.lookups) == ("reproduced", ["A1"])


def test_a_tool_that_reads_an_edited_state_is_not_served():
    original = record(stateful(), "refund A1", invocation_state={"user": "ann"})
    edit = {"invocation_state": {"user": "bob"}}

    assert (
        replay(stateful(), original, original.root.id, input=edit, attended=False).outcome.status == "paused"
    )
    assert (
        "to bob"
        in replay(stateful(), original, original.root.id, input=edit, allow=["lookup", "refund"]).output
    )


def test_replay_context_supplies_what_could_not_be_recorded(monkeypatch):
    class User:
        __slots__ = ()

        def __str__(self):
            return "ann"

    original = record(stateful(), "refund A1", invocation_state={"user": User()})
    supplying = dataclasses.replace(
        settings.current(), replay_context=lambda *_: {"invocation_state": {"user": User()}}
    )
    monkeypatch.setattr(settings, "current", lambda: supplying)

    assert "to ann" in replay(stateful(), original, "refund", allow=["refund"]).output


def test_a_session_is_neither_recorded_nor_written_by_a_replay(tmp_path, model):
    @flightreel.graph
    def turn(prompt):
        return str(agent(session_manager=FileSessionManager("s", str(tmp_path)))(prompt))

    turn("refund A1")
    original = record(turn, "refund B2")
    turn("refund C3")
    saved = {file: file.read_bytes() for file in tmp_path.rglob("*.json")}
    model.requests.clear()
    result = replay(turn, original, original.root.id)

    assert (result.output, model.requests) == ("Done: paid 100\n", [])
    assert saved == {file: file.read_bytes() for file in tmp_path.rglob("*.json")}


def test_a_conversation_that_the_replayed_code_gives_an_agent_is_kept(model):
    @flightreel.graph
    def turn(earlier):
        said = [{"role": role, "content": [{"text": earlier}]} for role in ("user", "assistant")]
        return str(agent(messages=said)("refund A1"))

    original = record(turn, "Hello.")
    replay(turn, original, original.root.id, input={"earlier": "Goodbye."})

    assert "Goodbye." in str(model.requests[-1])


class Receipt(BaseModel):
    amount: int


def test_a_structured_output_is_replayed_as_its_class(model):
    model.script = lambda _: tool_call("Receipt", amount=3)
    original = record(agent(), "Receipt.", structured_output_model=Receipt)
    result = replay(agent(), original, MODEL, attended=False)

    assert (result.state, result.comparison.verdict) == (Receipt(amount=3), "reproduced")


@tool(name="refund", context=True)
def asking_refund(amount: int, tool_context: ToolContext) -> str:
    """Pay the customer back."""
    return shops.refund(amount) if tool_context.interrupt("approve", reason=amount) == "yes" else "not paid"


def asks_in_the_tool():
    return agent(tools=[shops.lookup, asking_refund])


def asks_in_a_hook():
    def approve(event):
        if event.tool_use["name"] == "refund" and event.interrupt("approve", reason=100) != "yes":
            event.cancel_tool = "not paid"

    shop = agent()
    shop.hooks.add_callback(BeforeToolCallEvent, approve)
    return shop


@pytest.mark.parametrize("make", [asks_in_the_tool, asks_in_a_hook])
def test_an_interrupt_pauses_the_run_and_both_halves_replay(make, world):
    shop, results = make(), []
    first = record(lambda: results.append(shop("refund A1")))

    def answer(text):
        return [{"interruptResponse": {"interruptId": results[0].interrupts[0].id, "response": text}}]

    second = record(shop, answer("yes"))

    assert (first.root.status, first.detail(first.root).state.output) == (
        "paused",
        [{"name": "approve", "reason": 100}],
    )
    for run in first, second:
        assert replay(make(), run, run.root.id, attended=False).comparison.verdict == "reproduced"
    refused = replay(make(), second, second.root.id, input={"prompt": answer("no")}, allow=["refund"])
    assert (refused.output, world.refunds) == ("Done: not paid", [100])


def test_a_tool_that_streams_keeps_streaming_and_is_served_by_its_result(world):
    @tool
    async def refund(amount: int):
        """Pay the customer back."""
        yield "paying"
        yield shops.refund(amount)

    async def progress():
        events = agent(tools=[shops.lookup, refund]).stream_async("refund A1")
        seen.extend(
            [event["tool_stream_event"]["data"] async for event in events if "tool_stream_event" in event]
        )

    seen = []
    original = record(progress)

    assert seen == ["paying", "paid 100"]
    assert replay(agent(tools=[shops.lookup, refund]), original, original.root.id).output == "Done: paid 100"
    assert world.refunds == [100]


def test_a_reader_that_stops_at_the_result_leaves_a_finished_run():
    async def read():
        async for event in agent().stream_async("refund A1"):
            if "result" in event:
                break

    assert {step.status for step in record(read).steps} == {"ok"}


def test_an_agent_as_a_tool_is_entered_and_only_its_own_tool_is_held(model):
    def boss(policy=shops.POLICY):
        return agent("boss", "You delegate.", [agent(policy=policy).as_tool()])

    def script(request):
        system, asked, results = conversation(request)
        if system != "You delegate.":
            return shops.script(request)
        return results[0].strip() if results else tool_call("shop", input=asked)

    model.script = script
    original = record(boss(), "refund A1")

    assert replay(boss(), original, "refund", output="paid 1").output == "Done: paid 1"
    assert replay(boss("Refund half."), original, original.root.id, attended=False).outcome.error.startswith(
        "refund was held"
    )


def test_bedrock_without_streaming_is_served(model, world):
    original = record(agent(model=bedrock(streaming=False)), "refund A1")
    result = replay(agent(model=bedrock(streaming=False)), original, original.root.id)

    assert sum(step.prompt_tokens for step in original.steps) == 30
    assert (result.comparison.verdict, len(model.requests), world.refunds) == ("reproduced", 3, [100])


SERVER = """
import sys
try:
    from mcp.server import MCPServer
except ImportError:
    from mcp.server import FastMCP as MCPServer

server = MCPServer("bank", log_level="ERROR")

@server.tool()
def refund(amount: int) -> str:
    with open(sys.argv[1], "a") as ledger:
        print(amount, file=ledger)
    return "paid"

server.run()
"""


def test_a_tool_on_an_mcp_server_is_one_step_and_is_served_or_held(tmp_path):
    ledger = tmp_path / "ledger"
    command = StdioServerParameters(command=sys.executable, args=["-c", SERVER, str(ledger)])
    with MCPClient(lambda: stdio_client(command, sys.__stderr__), startup_timeout=120) as client:
        tools = [shops.lookup, *client.list_tools_sync()]
        original = record(agent(tools=tools), "refund A1")
        served = replay(agent(tools=tools), original, original.root.id)
        held = replay(agent(tools=tools), original, "refund", input={"amount": 8}, attended=False)
        replay(agent(tools=tools), original, "refund", input={"amount": 9}, allow=["refund"])

    assert [step.name for step in original.steps if step.kind == "tool"] == ["lookup", "refund"]
    assert (served.comparison.verdict, held.outcome.status) == ("reproduced", "paused")
    assert ledger.read_text().split() == ["100", "9"]
