"""`Agent.structured_output`, which asks the model once and goes round the agent's loop."""

from collections.abc import Callable
from typing import Any

from flightreel import calls
from flightreel.core.spanformat import Kind
from flightreel.integrations import from_top
from flightreel.integrations.strands.agents import PROMPT, AgentStep, OnlyNode

OUTPUT_MODEL = "output_model"  # among a run's options


class _Graph(AgentStep):
    """Its result is its output, and it leaves the conversation as it was."""

    def __init__(self, kind: Kind, name: str, agent: Any, prompt: Any, output_model: Any) -> None:
        super().__init__(kind, name, agent, prompt, None, {OUTPUT_MODEL: output_model})
        self.output_type = output_model

    def to_output(self, result: Any) -> Any:
        return result

    def to_result(self, output: Any, result: Any) -> Any:
        return output

    def waits_for(self, result: Any) -> None:
        return None


class _Node(_Graph, OnlyNode):
    pass


async def ask(original: Callable[..., Any], agent: Any, output_model: Any, prompt: Any = None) -> Any:
    graph = calls.describe(_Graph, Kind.GRAPH, "", agent, prompt, output_model)
    if graph is None:
        return await original(agent, output_model, prompt)

    def run_node(given: dict[str, Any]) -> Any:
        node = _Node(Kind.NODE, graph.name, agent, given[PROMPT], output_model)
        return from_top.arun(node, lambda given: original(agent, output_model, given[PROMPT]))

    return await from_top.arun(graph, run_node)
