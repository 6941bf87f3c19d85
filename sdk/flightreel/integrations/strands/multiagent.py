"""Graphs and swarms. Their agents record themselves as the nodes."""

import copy
from collections.abc import AsyncGenerator, Callable, Iterable
from typing import Any

from strands.agent import AgentResult
from strands.multiagent import MultiAgentResult, Status, Swarm

from flightreel.core.spanformat import Kind
from flightreel.integrations import from_top
from flightreel.integrations.strands import pictures
from flightreel.integrations.strands.agents import MEMORY, output_of
from flightreel.integrations.strands.state import INVOCATION
from flightreel.integrations.strands.steps import StrandsStep, node_of

TASK = "task"


class Failed(Exception):
    """A graph or a swarm has returned with the status `FAILED`."""


def stream(
    original: Callable[..., Any], source: Any, task: Any, invocation_state: Any = None, **rest: Any
) -> AsyncGenerator[Any, None]:
    def run(task: Any, invocation: Any) -> AsyncGenerator[Any, None]:
        graph = MultiAgentStep(Kind.GRAPH, "", {TASK: task}, source, invocation)
        graph.options = {"limits": rest.get("limits")}
        return from_top.astream(graph, lambda given: original(source, given[TASK], graph.invocation, **rest))

    if member := node_of(source):
        node = MultiAgentStep(Kind.NODE, member[1], {TASK: task}, source, invocation_state)
        return from_top.astream(node, lambda given: run(given[TASK], node.invocation))
    return run(task, invocation_state)


class MultiAgentStep(StrandsStep):
    types = {TASK: str | list[Any], INVOCATION: dict[str, Any]}  # noqa: RUF012
    output_type = None  # the results of its agents are what a person can change

    def picture(self) -> from_top.Picture:
        return pictures.picture(self.source)

    def state(self) -> dict[str, Any]:
        return super().state() | {MEMORY: self._memory()}

    def _memory(self) -> dict[str, Any] | None:
        """Only one that takes up an interrupt or a session starts from anything."""
        source = self.source
        if not (source._interrupt_state.activated or source._resume_from_session):
            return None
        if isinstance(source, Swarm):
            return {**source.serialize_state(), "execution_time": 0}
        # A graph would call the application's conditions to learn what comes next.
        unjoined = copy.copy(source)
        unjoined.edges = set()
        following = sorted(
            {node.node_id for node in (*source.state.interrupted_nodes, *source._resume_next_nodes)}
        )
        return {**unjoined.serialize_state(), "execution_time": 0, "next_nodes_to_execute": following}

    def set_state(self, state: dict[str, Any]) -> None:
        super().set_state(state)
        if state.get(MEMORY):
            self.source.deserialize_state(state[MEMORY])
        elif MEMORY in state:
            self.source._interrupt_state.deactivate()
            self.source._resume_from_session = False

    def to_output(self, result: Any) -> Any:
        if isinstance(result, MultiAgentResult):
            return {key: self.to_output(node.result) for key, node in sorted(result.results.items())}
        return output_of(result) if isinstance(result, AgentResult) else str(result)

    def failure(self, result: Any) -> Exception | None:
        if result.status is not Status.FAILED:
            return None
        errors = [node.result for node in result.results.values() if isinstance(node.result, Exception)]
        return errors[0] if errors else Failed(f"{self.name} failed, as it does when it reaches a limit.")

    def to_result(self, output: Any, result: Any) -> Any:
        return result or MultiAgentResult(status=Status.COMPLETED)

    def split(self, result: Any) -> Iterable[Any]:
        return [{"type": "multiagent_result", "result": result}]
