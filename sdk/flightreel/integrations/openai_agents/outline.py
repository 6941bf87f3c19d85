"""An agent's tools, guardrails and hand-offs."""

import inspect
from typing import Any

from agents import FunctionTool, Handoff

from flightreel.integrations.agent_runs.shape import Outline, Part
from flightreel.integrations.openai_agents.releases import SINCE_0_20


def outline(agent: Any) -> Outline:
    targets = (
        each._agent_ref and each._agent_ref() if isinstance(each, Handoff) else each
        for each in agent.handoffs
    )
    return Outline(
        agent.name,
        (agent.instructions or "",),
        tuple(Part(tool.name, function_of(tool)) for tool in agent.tools),
        tuple(target for target in targets if target is not None),
        tuple(Part(each.get_name(), each.guardrail_function) for each in agent.input_guardrails),
        tuple(Part(each.get_name(), each.guardrail_function) for each in agent.output_guardrails),
        ends_with_text=agent.output_type in (None, str),
    )


def function_of(tool: Any) -> Any:
    """The application's own function. None for a tool that runs elsewhere, or that runs an agent."""
    if not isinstance(tool, FunctionTool) or tool._is_agent_tool:
        return None
    found = getattr(tool, "__wrapped__", None) if SINCE_0_20 else made_with(tool).get("the_func")
    return found or tool.on_invoke_tool


def made_with(tool: Any) -> dict[str, Any]:
    """The variables of the `function_tool` call that made it."""
    invoke = getattr(tool.on_invoke_tool, "_invoke_tool_impl", None)
    return dict(inspect.getclosurevars(invoke).nonlocals) if inspect.isfunction(invoke) else {}
