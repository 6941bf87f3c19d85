"""Where a run begins and ends. Every way of running an agent prepares a run, and then opens it."""

from __future__ import annotations

import asyncio
import dataclasses
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from types import FrameType
from typing import Any

from pydantic_ai import Agent, DeferredToolRequests, FunctionToolset, ToolApproved, ToolDenied

from flightreel.core import faults, spanformat
from flightreel.debugging.state import this_process
from flightreel.integrations.agent_runs import options, shape
from flightreel.integrations.agent_runs.hooking import begin
from flightreel.integrations.agent_runs.run import (
    ANSWERS,
    HISTORY,
    OPTIONS,
    PENDING,
    STREAMED,
    AgentRun,
    ApprovalRequest,
    Start,
)
from flightreel.integrations.agent_runs.shape import Outline, Part
from flightreel.integrations.hooks import Hook
from flightreel.integrations.pydantic_ai import INTEGRATION, graph_tool, messages
from flightreel.integrations.pydantic_ai.releases import SINCE_2_40
from flightreel.integrations.pydantic_ai.restore import restored
from flightreel.values.verbatim import if_verbatim

_OPTIONS = (
    *("output_type", "model", "instructions", "model_settings", "usage_limits", "retries"),
    *("user_id", "conversation_id", "metadata", "spec"),
)
_LISTS = ("toolsets", "capabilities")
_ACTING = ("workspace", "compact")
"""Even as plain data they start something, so a replay names them and goes without."""
_PLUMBING = ("flightreel.", "pydantic_ai.", "contextlib")


def outline(agent: Any) -> Outline:
    said = [*agent._system_prompts, *(runner.function for runner in agent._system_prompt_functions)]
    said += [getattr(each, "instruction", each) for each in agent._instructions]
    toolsets = [agent._function_toolset, *agent._user_toolsets]
    tools = (tool for each in toolsets if isinstance(each, FunctionToolset) for tool in each.tools.values())
    parts = tuple(Part(tool.name, tool.function) for tool in tools)
    outputs = agent.output_type if isinstance(agent.output_type, list | tuple) else [agent.output_type]
    texts = tuple(getattr(each, "content", each) for each in said)
    return Outline(shape.home(agent).name, texts, parts, ends_with_text=str in outputs)


def _start(agent: Any, prompt: Any, kwargs: dict[str, Any]) -> Start:
    chosen = {name: kwargs.get(name) for name in _OPTIONS} | {
        name: kwargs.get(name) or None for name in _LISTS
    }
    chosen |= {name: object() for name in _ACTING if kwargs.get(name)}
    overridden = agent._override_deps.get()
    deps = overridden.value if overridden else kwargs.get("deps")
    start = Start(INTEGRATION, agent, outline, prompt, deps, {OPTIONS: options.recorded(chosen)})
    if _is_inside("run_stream"):  # it takes the first text for the output, where the other ways go on
        start.entry[STREAMED] = True
    if history := kwargs.get("message_history"):
        start.entry[HISTORY] = if_verbatim(list(map(messages.plain, history)))
    if (results := kwargs.get("deferred_tool_results")) is not None:
        start.entry |= {PENDING: {"results": results}, ANSWERS: _answers(results)}
        start.attributes[spanformat.RESUMES] = True
    if user := kwargs.get("user_id"):
        start.attributes[spanformat.USER] = str(user)
    return start


def _is_inside(method: str) -> bool:
    """Whether the application runs the agent through this method. Only the stack tells."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(_PLUMBING):
        if frame.f_code.co_name == method:
            return True
        frame = frame.f_back
    return False


def _answers(results: Any) -> dict[str, Any]:
    found = {call_id: {"action": "answer", "value": value} for call_id, value in results.calls.items()}
    for call_id, approval in results.approvals.items():
        about = results.metadata.get(call_id, {})
        if approval is False or isinstance(approval, ToolDenied):
            found[call_id] = {"action": "reject", "value": getattr(approval, "message", None)}
        elif graph_tool.ANSWER in about:
            found[call_id] = {"action": "answer", "value": about[graph_tool.ANSWER]}
        else:
            edit = approval.override_args if isinstance(approval, ToolApproved) else None
            found[call_id] = {"action": "continue", "value": edit}
    return found


def asks(output: Any) -> list[ApprovalRequest]:
    if not isinstance(output, DeferredToolRequests):
        return []
    found = [
        ApprovalRequest(call.tool_call_id, call.tool_name, call.args_as_dict(), "result")
        for call in output.calls
    ]
    for call in output.approvals:
        ask = ApprovalRequest(call.tool_call_id, call.tool_name, call.args_as_dict())
        if graph_tool.QUESTION in (about := output.metadata.get(call.tool_call_id, {})):
            ask.wants, ask.arguments = "answer", about[graph_tool.QUESTION]
        found.append(ask)
    return found


async def _prepare(original: Any, agent: Any, user_prompt: Any, **kwargs: Any) -> Any:
    run = begin(lambda: _start(agent, user_prompt, kwargs))
    if run is None:
        return await original(agent, user_prompt, **kwargs)
    with run, await run.aenter(agent) as node:
        user_prompt, kwargs = await restored(run, user_prompt, kwargs)
        prepared = await original(agent, user_prompt, **kwargs)
    return _Prepared(prepared, _opened(run, node, prepared.open()))


@asynccontextmanager
async def _iter(original: Any, agent: Any, user_prompt: Any = None, **kwargs: Any) -> AsyncIterator[Any]:
    if run := begin(lambda: _start(agent, user_prompt, kwargs)):
        with run, await run.aenter(agent) as node:
            user_prompt, kwargs = await restored(run, user_prompt, kwargs)
    opening = original(agent, user_prompt, **kwargs)
    async with _opened(run, node, opening) if run else opening as agent_run:
        yield agent_run


class _Prepared:
    def __init__(self, real: Any, opened: Any) -> None:
        self._real, self._opened = real, opened

    def open(self) -> Any:
        return self._opened

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


@asynccontextmanager
async def _opened(run: AgentRun, node: Any, opening: Any) -> AsyncIterator[Any]:
    try:
        with node:
            async with opening as agent_run:
                _take_up(run, agent_run.ctx.state)
                yield agent_run
    except BaseException as error:
        run.fail(error)
        raise
    result = agent_run.result
    if result is None:  # the application left before the end
        run.fail(asyncio.CancelledError())
    elif waiting := asks(result.output):
        run.pause(waiting)
    else:
        # Whoever streams or iterates may already have the output.
        output = await run.afinish(result.output, editable=bool(this_process.debugger) and _is_inside("run"))
        if output is not result.output:
            agent_run._result_override = dataclasses.replace(result, output=output)


def _take_up(run: AgentRun, state: Any) -> None:
    if run.point and run.point.messages is not None:
        for message in state.message_history[len(run.history or ()) :]:
            message.run_id = state.run_id  # so that the restored turns count as new messages
    with faults.guard("naming a conversation"):
        run.step.annotate({spanformat.THREAD: state.conversation_id})


def _infer_name(original: Any, agent: Any, function_frame: Any) -> None:
    """Pydantic AI is about to name it after a variable of its first caller, which a runner cannot know."""
    with faults.guard("naming an agent"):
        shape.home(agent)
    original(agent, function_frame)


_TAKES = "user_prompt message_history deferred_tool_results deps"
HOOKS = [
    # The public `iter` names an agent after its caller's variable, which a wrapper's frame would hide.
    Hook(Agent, "_prepare_run", _prepare, _TAKES) if SINCE_2_40 else Hook(Agent, "iter", _iter, _TAKES),
    Hook(Agent, "_infer_name", _infer_name, "function_frame"),
]
