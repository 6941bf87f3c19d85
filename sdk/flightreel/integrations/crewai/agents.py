"""An agent that is started by itself is a graph of one node. One that work is delegated to is a node."""

from collections.abc import Callable
from typing import Any

from crewai.lite_agent_output import LiteAgentOutput
from crewai.utilities.agent_utils import is_inside_event_loop

from flightreel.core.spanformat import Kind
from flightreel.integrations import from_top
from flightreel.integrations.crewai import pictures
from flightreel.integrations.crewai.crews import ASYNC, CONTEXT, CrewAIStep, fields_of
from flightreel.recording import current_step

MESSAGES, TASK = "messages", "task"


class AgentStep(CrewAIStep):
    types = {MESSAGES: str | list[Any]}  # noqa: RUF012

    def __init__(self, kind: Kind, name: str, agent: Any, messages: Any, response_format: Any = None) -> None:
        super().__init__(kind, name, {MESSAGES: messages})
        self.agent, self.tools, self.output_type = agent, agent.tools or (), response_format or str

    def picture(self) -> from_top.Picture:
        return pictures.of_agent(self.agent)

    def to_result(self, output: Any, result: Any) -> Any:
        fields = fields_of(output)
        return (
            result.model_copy(update=fields)
            if result
            else LiteAgentOutput(agent_role=self.agent.role, **fields)
        )


def kickoff(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
    if is_inside_event_loop():  # it returns the coroutine of `kickoff_async`
        return original(agent, *args, **kwargs)
    return _kickoff(from_top.run, original, agent, *args, **kwargs)


def kickoff_async(original: Callable[..., Any], agent: Any, *args: Any, **kwargs: Any) -> Any:
    return _kickoff(from_top.arun, original, agent, *args, **kwargs)


def _kickoff(
    how: Any,
    original: Any,
    agent: Any,
    messages: Any,
    response_format: Any = None,
    input_files: Any = None,
    *args: Any,
    **rest: Any,
) -> Any:
    def real(given: dict[str, Any]) -> Any:
        return original(agent, given[MESSAGES], response_format, input_files, *args, **rest)

    graph = AgentStep(Kind.GRAPH, "", agent, messages, response_format)
    graph.options = {"response_format": response_format, "input_files": input_files, **rest}
    graph.options |= {ASYNC: how is from_top.arun or None}
    return how(
        graph,
        lambda given: how(AgentStep(Kind.NODE, graph.name, agent, given[MESSAGES], response_format), real),
    )


class CoworkerStep(CrewAIStep):
    types = {TASK: str, CONTEXT: str | None}  # noqa: RUF012
    output_type = str


def execute_task(
    original: Callable[..., Any], agent: Any, task: Any, context: Any = None, *args: Any, **kwargs: Any
) -> Any:
    step = current_step()
    if not (step and step.call and getattr(step.call.call, "delegates", False)):
        return original(agent, task, context, *args, **kwargs)

    def real(given: dict[str, Any]) -> Any:
        task.description = given[TASK]
        return original(agent, task, given[CONTEXT], *args, **kwargs)

    node = CoworkerStep(Kind.NODE, pictures.role_of(agent), {TASK: task.description, CONTEXT: context})
    node.tools = agent.tools or ()
    return from_top.run(node, real)
