"""Tool calls, after validation and hooks, and before an error becomes a message for the model."""

from __future__ import annotations

from typing import Any

import pydantic_ai
from pydantic_ai import ApprovalRequired, CallDeferred
from pydantic_ai.tool_manager import ToolManager

from flightreel import calls
from flightreel.core.spanformat import Json
from flightreel.integrations.agent_runs.calls import ToolCall
from flightreel.integrations.agent_runs.run import AgentRun
from flightreel.integrations.hooks import Hook
from flightreel.integrations.pydantic_ai import graph_tool
from flightreel.integrations.pydantic_ai.releases import SINCE_2_16
from flightreel.recording import LiveStep


class FunctionCall(ToolCall):
    def __init__(self, run: AgentRun, name: str, arguments: dict[str, Any], context: Any, tool: Any) -> None:
        self._tool, self._context = tool, context
        source = tool
        while hasattr(source, "source_tool"):
            source = source.source_tool
        schema = getattr(getattr(source, "call_func", None), "__self__", None)
        code, hints = getattr(schema, "function", None), getattr(tool.tool_def, "annotations", None)
        runs_graph = isinstance(code, graph_tool.Relay)
        super().__init__(
            run,
            name,
            context.tool_call_id,
            arguments,
            sees_context=not runs_graph and getattr(schema, "takes_ctx", False),
            code=None if runs_graph else code,
            read_only=bool(hints and hints.read_only),
            runs_graph=runs_graph,
        )
        if context.tool_call_approved and not runs_graph:
            self.state = {**(self.state or {}), "approved": True}

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        if not isinstance(error, ApprovalRequired | CallDeferred):
            return super().end_by_signal(error, step)
        about = error.metadata or {}
        asked = {"tool": self.name, "arguments": self.request, "wants": "result"}
        if graph_tool.QUESTION in about:
            asked |= {"arguments": about[graph_tool.QUESTION], "wants": "answer"}
        elif isinstance(error, ApprovalRequired):
            asked["wants"] = "approval"
        self.run.paused.add(self.call_id)
        step.pause(asked, exit=self.exit())
        return True

    def pause_again(self, value: Json) -> None:
        raise ApprovalRequired() if value["wants"] == "approval" else CallDeferred()

    def to_request(self, edit: Json) -> Any:
        given = super().to_request(edit)
        return self._tool.args_validator.validate_python(given, context=self._context.validation_context)

    def rejected(self, reason: str) -> Any:
        raise pydantic_ai.ToolFailed(reason) if SINCE_2_16 else pydantic_ai.ModelRetry(reason)


class _Toolset:
    def __init__(self, run: AgentRun, real: Any) -> None:
        self._run, self._real = run, real

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any, tool: Any) -> Any:
        if context.tool_call_id in self._run.answered:
            return self._run.answered.pop(context.tool_call_id)
        call = calls.describe(FunctionCall, self._run, name, arguments, context, tool)
        if call is None:
            return await self._real.call_tool(name, arguments, context, tool)
        return await calls.arun(call, lambda request: self._real.call_tool(name, request, context, tool))


async def _execute(original: Any, manager: Any, validated: Any, **options: Any) -> Any:
    if run := AgentRun.here():
        # The copy shares the counts of retries, so that a served failure counts as the real one did.
        real, manager = manager, object.__new__(type(manager))
        manager.__dict__ = vars(real) | {"toolset": _Toolset(run, real.toolset)}
    return await original(manager, validated, **options)


HOOKS = [Hook(ToolManager, "_raw_execute", _execute, "validated")]
