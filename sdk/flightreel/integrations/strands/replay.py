"""Starts an agent, a graph or a swarm as the root of a replay."""

from typing import Any

from strands import Agent
from strands.multiagent import Swarm
from strands.multiagent.graph import Graph

from flightreel.core.spanformat import Kind
from flightreel.integrations.agent_runs.shape import alive
from flightreel.integrations.from_top import FrameworkStep
from flightreel.integrations.from_top.graph import FromTopGraph
from flightreel.integrations.strands.agents import PROMPT, AgentStep
from flightreel.integrations.strands.multiagent import TASK, MultiAgentStep
from flightreel.integrations.strands.state import INVOCATION
from flightreel.integrations.strands.structured import OUTPUT_MODEL


def adapt(candidate: object) -> "Replayable | None":
    return Replayable(candidate) if isinstance(candidate, Agent | Graph | Swarm) else None


def graphs() -> list["Replayable"]:
    return [
        Replayable(each) for base in (Agent, Graph, Swarm) for each in alive(base) if hasattr(each, "hooks")
    ]


class Replayable(FromTopGraph):
    def step(self) -> FrameworkStep:
        if isinstance(self.source, Agent):
            return AgentStep(Kind.GRAPH, "", self.source, None, None, {})
        return MultiAgentStep(Kind.GRAPH, "", {TASK: ""}, self.source, None)

    async def run(self, arguments: dict[str, Any], options: dict[str, Any]) -> Any:
        asked = arguments[PROMPT if isinstance(self.source, Agent) else TASK]
        if OUTPUT_MODEL in options:
            return await self.source.structured_output_async(options[OUTPUT_MODEL], asked)
        return await self.source.invoke_async(
            asked, invocation_state=arguments.get(INVOCATION) or None, **options
        )
