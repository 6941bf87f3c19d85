"""What a run counts as it goes. Prompts and limits depend on it, so a restored run goes on counting."""

from __future__ import annotations

from typing import Any

from pydantic_ai import _agent_graph
from pydantic_ai.tool_manager import ToolManager

from flightreel.integrations.agent_runs.run import AgentRun
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.pydantic_ai import messages

COUNTERS = "counters"
"""On a model step's entry, and in `run.kept`."""
_RETRIES = "tool_retries"
_USAGE = ("input_tokens", "output_tokens", "tool_calls")


def read(ctx: Any) -> dict[str, Any]:
    """As a request is about to be sent. In the first turn there is nothing to keep."""
    state = ctx.state
    if state.run_step <= 1:
        return {}
    tools = ctx.deps.tool_manager.ctx
    counted = {"step": state.run_step, "output_retries": state.output_retries_used}
    counted |= {"used": [getattr(state.usage, name) for name in _USAGE]}
    return counted | {_RETRIES: dict(tools.retries)} if tools and tools.retries else counted


async def _begin(original: Any, node: Any, ctx: Any) -> Any:
    run = AgentRun.here()
    if run and (point := run.point) and point.messages is not None:
        counted, state = point.entry.get(COUNTERS, {}), ctx.state
        # A request that is still to be made takes the next step itself.
        state.run_step = counted.get("step", point.turns + 1) - (0 if point.reply else 1)
        state.output_retries_used = counted.get("output_retries", 0)
        for name, count in zip(_USAGE, counted.get("used", ()), strict=False):
            setattr(state.usage, name, max(count, getattr(state.usage, name)))
        run.kept[_RETRIES] = state.run_step + (0 if point.reply else 1), counted.get(_RETRIES, {})
        if point.request is not None:  # the conversation is the recorded one, not an edit
            messages.digest_again(state.message_history, point.messages)
    return await original(node, ctx)


async def _for_run_step(original: Any, manager: Any, ctx: Any) -> Any:
    prepared = await original(manager, ctx)
    run = AgentRun.here()
    if run and _RETRIES in run.kept and run.kept[_RETRIES][0] == ctx.run_step:
        prepared.ctx.retries.update(run.kept.pop(_RETRIES)[1])
    return prepared


HOOKS: list[Hook | Needs] = [
    Hook(_agent_graph.UserPromptNode, "run", _begin, "ctx"),
    Hook(ToolManager, "for_run_step", _for_run_step, "ctx"),
    Needs(_agent_graph.GraphAgentState, "run_step output_retries_used"),
]
