"""Tool calls, below the application's callbacks and plugins."""

import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from google.adk.events import EventActions
from google.adk.tools import BaseTool, FunctionTool

from flightreel import calls, values
from flightreel.calls.call import CALL_ID
from flightreel.core.signatures import signature_of
from flightreel.core.spanformat import Json
from flightreel.integrations.from_top import tool_call

_OWN = "google.adk."
_STEERING = {"AgentTool", "NodeTool", "SetModelResponseTool", "FinishTaskTool"}
_STEERING_FUNCTIONS = {"transfer_to_agent", "exit_loop", "get_user_choice"}
_READING = {"BaseRetrievalTool", "LoadMemoryTool", "LoadArtifactsTool", "DiscoveryEngineSearchTool"}
_BY_CALL_ID = ("requested_auth_configs", "requested_tool_confirmations")
_ACTIONS, _IN_PLACE = "actions", "changed_in_place"


def code_of(tool: Any) -> Any:
    """None for the framework's own tools, such as an API's operations."""
    code = tool.func if isinstance(tool, FunctionTool) else tool_call.method_of(tool, "run_async")
    return None if str(getattr(code, "__module__", "")).startswith(_OWN) else code


@lru_cache(maxsize=256)
def _own_bases(cls: type) -> frozenset[str]:
    return frozenset(base.__name__ for base in cls.__mro__ if base.__module__.startswith(_OWN))


def is_recorded(tool: Any) -> bool:
    """The MCP client records its own calls."""
    return "McpTool" not in _own_bases(tool.__class__) and tool_call.is_new_call(tool)


@lru_cache(maxsize=1024)
def _parameters(function: Callable[..., Any]) -> Any:
    return signature_of(function).parameters


class ToolCall(tool_call.ToolCall):
    """What it did to the session and asked of the flow is kept on exit, and done again when it is served."""

    def __init__(
        self, tool: BaseTool, arguments: Any, context: Any, state_at_turn: Callable[[], Any]
    ) -> None:
        bases, code = _own_bases(tool.__class__), code_of(tool)
        steers = not _STEERING.isdisjoint(bases) or (
            code is None and getattr(getattr(tool, "func", None), "__name__", "") in _STEERING_FUNCTIONS
        )
        self._context, self._before = context, None
        seen: dict[str, Any] = {}
        if code and not steers and _takes_context(tool):
            seen["state"] = state_at_turn()
            if not context.get_invocation_context().branch:  # or others would be changing it too
                self._before = _encoded(context.session.state)
        if confirmation := context.tool_confirmation:
            seen["confirmation"] = {"confirmed": confirmation.confirmed, "payload": confirmation.payload}
        super().__init__(
            tool,
            tool.name,
            arguments,
            read_only=not _READING.isdisjoint(bases),
            code=None if steers else code,
            state=seen or None,
            runs_graph=steers,
            attributes={CALL_ID: context.function_call_id or ""},
        )

    def exit(self) -> dict[str, Any] | None:
        if self.runs_graph:
            return None
        actions, state = self._context.actions, self._context.session.state
        asked = {name: value for name, value in vars(actions).items() if value}
        in_place = {
            key: state[key]
            for key, json in (self._before or {}).items()
            if key in state and key not in actions.state_delta and values.encode(state[key]) != json
        }
        return {key: value for key, value in ((_ACTIONS, asked), (_IN_PLACE, in_place)) if value} or None

    def repeat(self, exit: dict[str, Json]) -> None:
        context = self._context
        context.session.state.update(values.decode(exit.get(_IN_PLACE, {})))
        for name, value in values.decode(exit.get(_ACTIONS, {})).items():
            if name == "state_delta":
                context.state.update(value)
            elif name in _BY_CALL_ID:
                getattr(context.actions, name)[context.function_call_id] = next(iter(value.values()))
            elif name in EventActions.model_fields:
                setattr(context.actions, name, value)

    def is_invalid(self) -> bool:
        """The framework answers a call that lacks an argument with an error, for the model."""
        tool = self.tool
        plain = type(tool).run_async is FunctionTool.run_async
        return plain and not set(tool._get_mandatory_args()) <= {*self.request, tool._context_param_name}

    def rejected(self, reason: str) -> Any:
        return {"error": reason}


def _takes_context(tool: Any) -> bool:
    if not (
        isinstance(tool, FunctionTool)
        and inspect.isfunction(function := getattr(tool.func, "__func__", tool.func))
    ):
        return True
    return tool._context_param_name in _parameters(function)


def _encoded(state: dict[str, Any]) -> dict[str, Json]:
    return {key: values.encode(value) for key, value in state.items() if not isinstance(value, str | int)}


async def call_tool(
    original: Callable[..., Any], tool: Any, arguments: Any, context: Any, state_at_turn: Callable[[], Any]
) -> Any:
    def real(request: Any) -> Any:
        return original(tool, args=request, tool_context=context)

    call = calls.describe(ToolCall, tool, arguments, context, state_at_turn)
    return await (calls.arun(call, real) if call else real(arguments))
