"""Tools, at `BaseTool.run` and `arun`, which every way of calling one passes through."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import base
from langchain_core.tools.base import BaseTool
from pydantic import ValidationError

from flightreel import calls, values
from flightreel.calls.call import CALL_ID, patched
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.graph_node import node_around
from flightreel.integrations.hooks import Hook, Needs
from flightreel.recording import LiveStep, current_step

_COMMAND = "langgraph.types:Command"
_RETRIEVER_TOOLS = "langchain_core.tools.retriever"
_READ_ONLY_HINTS = ("readOnlyHint", "read_only_hint")
_MANAGED_STATE = ("remaining_steps", "is_last_step")


class ToolError(Exception):
    """A tool answered the model with an error instead of raising one."""


class ToolCall(calls.Call):
    """The request is what the model may choose. What the framework injects is matched as state."""

    def __init__(self, tool: BaseTool, given: Any, options: dict[str, Any], *, is_async: bool) -> None:
        self._tool, self._given = tool, given
        self._call_id: str | None = options.get("tool_call_id")
        self._injected: dict[str, Any] = {}
        request = given
        if isinstance(given, dict) and (hidden := _injected_names(tool) & given.keys()):
            self._injected = {name: given[name] for name in sorted(hidden)}
            request = {name: value for name, value in given.items() if name not in hidden}
        self._asked = request
        self._node = node_around()
        self._written = self._node.write_count() if self._node else 0
        hints = tool.metadata or {}
        code = _function(tool, is_async)
        super().__init__(
            Kind.TOOL,
            tool.name,
            request,
            read_only=_has_read_only_hint(hints) or _module_of(code) == _RETRIEVER_TOOLS,
            code=code,
            state=self._state(),
            runs_graph=hints.get("flightreel_runs_graph") is True,
            attributes={CALL_ID: self._call_id} if self._call_id else None,
        )

    def tool_input(self, request: Any) -> Any:
        if request is self._asked:
            return self._given
        return request | self._injected if isinstance(request, dict) else request

    def exit(self) -> dict[str, Any] | None:
        """A tool may write to the graph's channels directly, as the file tools of some agents do."""
        if self._node is None or self._node.write_count() <= self._written:
            return None
        caller = current_step()
        own = self._node.writes_since(self._written, claim=caller is not None and caller.kind is Kind.NODE)
        return {"writes": own} if own else None

    def repeat(self, exit: dict[str, Json]) -> None:
        if self._node and "writes" in exit:
            self._node.repeat_writes(values.decode(exit["writes"]))

    def failure(self, result: Any) -> Exception | None:
        return (
            ToolError(result.content)
            if isinstance(result, ToolMessage) and result.status == "error"
            else None
        )

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        errors = sys.modules.get("langgraph.errors")
        if errors is None or not isinstance(error, errors.GraphBubbleUp):
            return False
        signal = error.args[0] if error.args else None
        if isinstance(error, errors.GraphInterrupt):
            step.pause(signal[0].value if signal else None)
        else:
            step.finish(signal)
        return True

    def is_invalid(self) -> bool:
        return self._complaint(self.request) is not None

    def steers(self, output: Json) -> bool:
        items = output if isinstance(output, list) else [output]
        return any(isinstance(item, dict) and item.get("$type") == _COMMAND for item in items)

    def to_request(self, edit: Json) -> Any:
        request = patched(self.request, edit)
        if not isinstance(request, dict | str):
            raise ValueError("a tool's arguments are an object")
        if complaint := self._complaint(request):
            first = complaint.errors()[0]
            raise values.InvalidValue(".".join(map(str, first["loc"])), first["msg"])
        return request

    def to_result(self, output: Json) -> Any:
        result = values.decode(output)
        if isinstance(result, ToolMessage):
            if self._call_id is None:
                return result.content
            result.tool_call_id = self._call_id
        return base._format_output(result, None, self._call_id, self.name, "success")

    def rejected(self, reason: str) -> Any:
        if self._call_id is None:
            raise calls.Rejected(reason)
        return ToolMessage(reason, tool_call_id=self._call_id, name=self.name, status="error")

    def pause_again(self, value: Json) -> None:
        if types := sys.modules.get("langgraph.types"):
            while True:  # past the answers that the task already has, to the interrupt that has none
                types.interrupt(values.decode(value))

    def _complaint(self, request: Any) -> ValidationError | None:
        given = self.tool_input(request)
        try:
            self._tool._to_args_and_kwargs(given.copy() if isinstance(given, dict) else given, self._call_id)
        except ValidationError as error:
            return error
        return None

    def _state(self) -> dict[str, Any] | None:
        state = {}
        for name, value in self._injected.items():
            if isinstance(value, getattr(base, "_DirectlyInjectedToolArg", ())):
                value = getattr(value, "state", None)
            elif hasattr(value, "abatch") and hasattr(value, "list_namespaces"):
                continue  # the Store
            if isinstance(value, dict) and not value.keys().isdisjoint(_MANAGED_STATE):
                value = {key: item for key, item in value.items() if key not in _MANAGED_STATE}
            state[name] = value
        # A tool that asks for approval with interrupt() does something else on another answer.
        if self._node and (answers := self._node.answers()):
            state["resumed_with"] = answers[-1]
        return state or None


def _has_read_only_hint(metadata: Any) -> bool:
    """langchain-mcp-adapters keeps a tool's MCP annotations at the top, and `langchain.mcp` nests them."""
    nested = metadata
    for key in ("mcp", "tool", "annotations"):
        nested = nested[key] if isinstance(nested.get(key), dict) else {}
    return any(hints.get(key) is True for hints in (metadata, nested) for key in _READ_ONLY_HINTS)


def _module_of(code: Any) -> str | None:
    return getattr(code.func if isinstance(code, functools.partial) else code, "__module__", None)


def _injected_names(tool: BaseTool) -> frozenset[str]:
    by_signature: frozenset[str] = getattr(tool, "_injected_args_keys", frozenset())
    return (
        by_signature | _injected_fields(tool.args_schema)
        if isinstance(tool.args_schema, type)
        else by_signature
    )


@functools.lru_cache(maxsize=1024)
def _injected_fields(schema: Any) -> frozenset[str]:
    annotations = base.get_all_basemodel_annotations(schema)
    return frozenset(
        name for name, annotation in annotations.items() if base._is_injected_arg_type(annotation)
    )


def _function(tool: BaseTool, is_async: bool) -> Any:
    plain, coroutine = vars(tool).get("func"), vars(tool).get("coroutine")
    if plain or coroutine:
        return (coroutine or plain) if is_async else (plain or coroutine)
    return tool._arun if is_async and type(tool)._arun is not BaseTool._arun else tool._run


def _running(make: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(method: Any, tool: BaseTool, /, *args: Any, **kwargs: Any) -> Any:
        def run(tool_input: Any, *rest: Any, **options: Any) -> Any:
            call = calls.describe(ToolCall, tool, tool_input, options, is_async=make is calls.arun)
            if call is None:
                return method(tool, *args, **kwargs)
            return make(call, lambda request: method(tool, call.tool_input(request), *rest, **options))

        return run(*args, **kwargs) if calls.is_intercepted(Kind.TOOL) else method(tool, *args, **kwargs)

    return wrapper


HOOKS = [
    Hook(BaseTool, "run", _running(calls.run)),
    Hook(BaseTool, "arun", _running(calls.arun)),
    Needs(BaseTool, "_arun _run _to_args_and_kwargs"),
    Needs(base, "_format_output _is_injected_arg_type get_all_basemodel_annotations"),
]
