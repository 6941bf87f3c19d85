"""Finds the application's agents, and starts one from a recorded turn."""

from __future__ import annotations

from typing import Any

import agents

from flightreel import values
from flightreel.core.errors import Refused
from flightreel.integrations.agent_runs import shape
from flightreel.integrations.agent_runs.graph import AgentGraph
from flightreel.integrations.agent_runs.restore import ReplayedRun
from flightreel.integrations.agent_runs.run import STREAMED, ApprovalRequest
from flightreel.integrations.openai_agents import INTEGRATION, graph_tool, runs
from flightreel.integrations.openai_agents.outline import outline
from flightreel.integrations.openai_agents.restore import PrivateSession, restored
from flightreel.replay.session import Session
from flightreel.schema.replays import Decision


def adapt(candidate: object) -> Replayable | None:
    return Replayable(candidate) if isinstance(candidate, agents.Agent) else None


def graphs() -> list[Replayable]:
    return [Replayable(agent) for agent in shape.alive(agents.Agent) if not graph_tool.is_relay(agent)]


class Replayable(AgentGraph):
    integration = INTEGRATION
    outline = staticmethod(outline)

    def replay(self, session: Session) -> Any:
        """An application connects its MCP servers around the run, in code that a replay does not reach."""
        for agent, _ in shape.team(self.source, outline):
            for server in agent.mcp_servers:
                if getattr(server, "session", True) is None:
                    try:
                        session.resources.resolve(server)
                    except Exception as error:
                        raise Refused(f"The MCP server {server.name} did not connect: {error}") from error
        return super().replay(session)

    async def run(self, run: ReplayedRun, arguments: dict[str, Any]) -> Any:
        config = {name.partition(".")[2]: arguments.pop(name) for name in list(arguments) if "." in name}
        arguments.setdefault("run_config", agents.RunConfig(**config))
        if run.history is not None:
            arguments.setdefault("session", PrivateSession("replay", None, run.history))
        agent, given, restored_arguments = restored(run, None, arguments)
        arguments.update(restored_arguments)
        return await _run(run, agent, given, context=run.context.value, **arguments)

    async def resume(
        self,
        run: ReplayedRun,
        arguments: dict[str, Any],
        result: Any,
        decided: list[tuple[ApprovalRequest, Decision]],
    ) -> Any:
        state = result.to_state()
        for ask, decision in decided:
            if decision.action == "reject":
                why = decision.value if isinstance(decision.value, str) else None
                state.reject(ask.source, rejection_message=why)
                continue
            state.approve(ask.source)
            if ask.wants == "answer":
                graph_tool.answers[ask.call_id] = values.decode(decision.value)
        return await _run(run, self.source, state, **arguments)

    def read(self, run: ReplayedRun, result: Any) -> tuple[Any, list[ApprovalRequest]]:
        return result.final_output, runs.asks(result)


async def _run(run: ReplayedRun, agent: Any, given: Any, **arguments: Any) -> Any:
    run.expected = True
    if not (run.plan and run.plan.recorded.entry.get(STREAMED)):
        return await agents.Runner.run(agent, given, **arguments)
    result = agents.Runner.run_streamed(agent, given, **arguments)
    async for _ in result.stream_events():
        pass
    return result
