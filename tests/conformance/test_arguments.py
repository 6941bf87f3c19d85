"""What the application sets up around a run, which a replay that starts at the agent does not reach."""

import dataclasses
import sys

import agents
import pytest
from agents.mcp import MCPServerStdio
from pydantic_ai import FunctionToolset

from flightreel.core import settings
from tests.conformance.kits import OpenAIAgents, PydanticAI
from tests.conformance.shops import lookup, refund
from tests.plain.harness import record, replay

SERVER = """
import sys
from mcp.server import MCPServer

server = MCPServer("bank", log_level="ERROR")

@server.tool()
def refund(amount: int) -> str:
    with open(sys.argv[1], "a") as ledger:
        print(amount, file=ledger)
    return "paid"

server.run()
"""


@pytest.mark.since("mcp", "2")
def test_an_agents_mcp_server_is_connected_for_the_replay_and_its_tools_are_served_or_held(tmp_path):
    ledger = tmp_path / "ledger"
    command = {"command": sys.executable, "args": ["-c", SERVER, str(ledger)]}
    server = MCPServerStdio(command, client_session_timeout_seconds=120)
    agent = OpenAIAgents().agent([lookup], mcp_servers=[server])

    async def main():
        async with server:
            await agents.Runner.run(agent, "refund A1")

    recording = record(main)

    assert replay(agent, recording, "shop").comparison.verdict == "reproduced"
    assert replay(agent, recording, "refund").outcome.status == "paused"
    assert ledger.read_text() == "100\n" and server.session is None


def test_the_metadata_and_the_conversation_id_of_a_run_are_restored():
    agent = PydanticAI().agent(
        [lookup, refund], instructions=lambda ctx: f"{ctx.metadata} {ctx.conversation_id}"
    )
    recording = record(agent.run, "refund A1", metadata={"tier": "gold"}, conversation_id="ann")

    replayed = replay(agent, recording, "shop")

    assert (replayed.comparison.verdict, replayed.outcome.caveats) == ("reproduced", [])


def test_a_toolset_that_was_passed_to_the_run_is_named_until_run_options_supplies_it(monkeypatch, world):
    agent, toolsets = PydanticAI().agent([lookup]), [FunctionToolset([refund])]
    recording = record(agent.run, "refund A1", toolsets=toolsets)

    assert "started with toolsets" in replay(agent, recording, "shop").outcome.caveats[0].detail

    supplying = dataclasses.replace(
        settings.current(), replay_context=lambda *_: {"run_options": {"toolsets": toolsets}}
    )
    monkeypatch.setattr(settings, "current", lambda: supplying)
    replayed = replay(agent, recording, "shop")

    assert (replayed.comparison.verdict, replayed.outcome.caveats) == ("reproduced", [])
    assert world.refunds == [100]
