"""Guardrails. Each is a node, whose input is the value that it checks."""

from collections.abc import Awaitable, Callable
from typing import Any

import agents

from flightreel.calls.call import patched
from flightreel.core.spanformat import Json
from flightreel.integrations.agent_runs.pausable_node import GUARDRAIL, PausableNode
from flightreel.integrations.agent_runs.run import AgentRun
from flightreel.integrations.hooks import Hook
from flightreel.integrations.openai_agents import INTEGRATION
from flightreel.integrations.openai_agents.runs import parsed
from flightreel.recording import LiveStep


async def _checking(
    guardrail: Any,
    parent: LiveStep,
    given: dict[str, Any],
    check: Callable[[], Awaitable[Any]],
    *,
    editable: bool = True,
) -> Any:
    def edit(edited: Json) -> None:
        if not editable:
            raise ValueError("a tool's guardrail sees what the tool does; edit the tool's step")
        if not isinstance(edited, dict) or edited.keys() != given.keys():
            raise ValueError(f"its input is an object with `{next(iter(given))}`")
        given.update(patched(given, edited))

    node = PausableNode(parent, guardrail.get_name(), GUARDRAIL, INTEGRATION, lambda: given, edit)
    return await node.arun(check, lambda result: vars(getattr(result, "output", result)))


async def _input(original: Any, guardrail: Any, agent: Any, input: Any, context: Any) -> Any:
    run = AgentRun.here()
    if run is None:
        return await original(guardrail, agent, input, context)
    if run.point and (run.point.node or run.point.pending) and agent is run.point.agent:
        # It came before the chosen step.
        return agents.InputGuardrailResult(guardrail, agents.GuardrailFunctionOutput(None, False))
    given = {"input": input}
    return await _checking(
        guardrail, run.step, given, lambda: original(guardrail, agent, given["input"], context)
    )


async def _output(original: Any, guardrail: Any, context: Any, agent: Any, agent_output: Any) -> Any:
    run = AgentRun.here()
    if run is None:
        return await original(guardrail, context, agent, agent_output)
    given = {"output": agent_output}
    node = await run.aenter(agent)
    return await _checking(
        guardrail, node, given, lambda: original(guardrail, context, agent, given["output"])
    )


async def _tool(original: Any, guardrail: Any, data: Any) -> Any:
    run = AgentRun.here()
    if run is None:
        return await original(guardrail, data)
    given = {"tool": data.context.tool_name, "arguments": parsed(data.context.tool_arguments)}
    if hasattr(data, "output"):
        given["output"] = data.output
    node = await run.aenter(data.agent)
    return await _checking(guardrail, node, given, lambda: original(guardrail, data), editable=False)


HOOKS = [
    Hook(agents.InputGuardrail, "run", _input, "agent input context"),
    Hook(agents.OutputGuardrail, "run", _output, "context agent agent_output"),
    Hook(agents.ToolInputGuardrail, "run", _tool, "data"),
    Hook(agents.ToolOutputGuardrail, "run", _tool, "data"),
]
