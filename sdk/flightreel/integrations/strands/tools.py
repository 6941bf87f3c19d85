"""Tool calls, below the application's hooks."""

import json
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing
from typing import Any

from pydantic import ValidationError
from strands.interrupt import Interrupt, InterruptException
from strands.tools.decorator import DecoratedFunctionTool
from strands.types._events import ToolInterruptEvent, ToolResultEvent

from flightreel import calls, values
from flightreel.calls.call import CALL_ID, patched
from flightreel.core.spanformat import Json
from flightreel.integrations import from_top
from flightreel.integrations.from_top import tool_call
from flightreel.integrations.strands.state import Shared
from flightreel.integrations.strands.steps import StrandsStep
from flightreel.recording import LiveStep

_CHANGES, _ERROR = "changes", "error"


def code_of(tool: Any) -> Any:
    """None for a tool on an MCP server."""
    if hasattr(tool, "_tool_func"):
        return tool._tool_func
    return None if type(tool).__module__.startswith("strands.") else tool.stream


def only_steers(tool: Any) -> bool:
    """A swarm's hand-off, or an agent as a tool."""
    module = getattr(code_of(tool), "__module__", None)
    return module == "strands.multiagent.swarm" or tool.tool_type == "agent"


async def stream(
    original: Callable[..., Any], tool: Any, tool_use: Any, invocation_state: Any, **rest: Any
) -> AsyncGenerator[Any, None]:
    recorded = tool.tool_type != "structured_output" and tool_call.is_new_call(tool)
    call = calls.describe(ToolCall, tool, tool_use, invocation_state) if recorded else None

    async def real(arguments: Any) -> AsyncGenerator[Any, None]:
        use = tool_use if arguments is tool_use.get("input") else {**tool_use, "input": arguments}
        async with aclosing(original(tool, use, invocation_state, **rest)) as events:
            async for event in events:
                if call and isinstance(event, ToolInterruptEvent):
                    raise _Interrupted(event)
                yield event
                if isinstance(event, ToolResultEvent):
                    return

    last = None
    try:
        async with aclosing(calls.astream(call, real) if call else real(tool_use.get("input"))) as events:
            async for event in events:
                # Its reader stops at the result, so the step has to end first.
                if isinstance(event, ToolResultEvent):
                    last = event
                else:
                    yield event
    except _Interrupted as interrupted:
        last = interrupted.event
    if last is not None:
        yield last


def _is_hinted_read_only(tool: Any) -> bool:
    described = (
        tool.mcp_tool.model_dump(by_alias=True, include={"annotations"}) if hasattr(tool, "mcp_tool") else {}
    )
    return (described.get("annotations") or {}).get("readOnlyHint") is True


class _Interrupted(Exception):
    def __init__(self, event: Any) -> None:
        self.event = event


class ToolCall(tool_call.ToolCall):
    """A result is a `ToolResultEvent`. An output is its text, or its status and content if it has more."""

    def __init__(self, tool: Any, tool_use: Any, invocation: dict[str, Any]) -> None:
        self.tool, self._use = tool, tool_use
        self._agent: Any = invocation.get("agent")
        self._metadata = tool._metadata if isinstance(tool, DecoratedFunctionTool) else None
        self._shared = _shared(self._agent, invocation) if hasattr(self._agent, "state") else None
        self._error: Exception | None = None
        seen = self._shared and self._shared.at_turn()
        super().__init__(
            tool,
            tool.tool_name,
            tool_use.get("input"),
            read_only=_is_hinted_read_only(tool),
            code=None if only_steers(tool) else code_of(tool),
            state=self._with_responses(seen) if seen and self._sees_state() else None,
            runs_graph=only_steers(tool),
            attributes={CALL_ID: tool_use.get("toolUseId", "")},
        )

    def _sees_state(self) -> bool:
        if metadata := self._metadata:
            return bool(metadata._context_param) or "agent" in metadata.signature.parameters
        return code_of(self.tool) is not None

    def _with_responses(self, seen: Any) -> dict[str, Any]:
        interrupts = self._agent._interrupt_state.interrupts.values()
        answered = {each.name: each.response for each in interrupts if each.response is not None}
        return {"shared": seen} | ({"responses": answered} if answered else {})

    def join(self, chunks: list[Any]) -> Any:
        """Of a tool that yields no event for it, the last item is the result."""
        last = chunks[-1] if chunks else {"status": "error", "content": []}
        return last if isinstance(last, ToolResultEvent) else ToolResultEvent(last)

    def split(self, result: Any) -> Iterable[Any]:
        return [result]

    def to_output(self, result: Any) -> Any:
        output = {key: value for key, value in result.tool_result.items() if key != "toolUseId"}
        match output:
            case {"status": "success", "content": [{"text": str(text)}], **more} if not more:
                return text
        return output

    def failure(self, result: Any) -> Exception | None:
        error: Exception | None = result.exception
        self._error = error
        return error

    def exit(self) -> dict[str, Any] | None:
        changes = None if self.runs_graph else self._shared and self._shared.changes()
        return {key: value for key, value in ((_CHANGES, changes), (_ERROR, self._error)) if value} or None

    def repeat(self, exit: dict[str, Json]) -> None:
        self._error = values.decode(exit.get(_ERROR))
        if _CHANGES in exit and self._shared:
            self._shared.repeat(exit[_CHANGES])

    def to_result(self, output: Json) -> Any:
        given = values.decode(output)
        if not (isinstance(given, dict) and given.keys() >= {"status", "content"}):
            text = (
                given if isinstance(given, str) else json.dumps(values.untagged(output), ensure_ascii=False)
            )
            given = {"status": "success", "content": [{"text": text}]}
        result: Any = {"toolUseId": self._use.get("toolUseId"), **given}
        return ToolResultEvent(result, exception=self._error)

    def rejected(self, reason: str) -> Any:
        return self.to_result({"status": "error", "content": [{"text": reason}]})

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("a tool's arguments are an object")
        request = patched(self.request, edit)
        if self._metadata:
            self._metadata.input_model.model_validate(request)
        return request

    def is_invalid(self) -> bool:
        try:
            self.to_request(values.encode(self.request))
        except ValidationError:
            return True
        except ValueError:
            return self._metadata is not None
        return False

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        if isinstance(error, _Interrupted | InterruptException):
            asked = error.event.interrupts if isinstance(error, _Interrupted) else [error.interrupt]
            step.pause([{"id": each.id, "name": each.name, "reason": each.reason} for each in asked])
            return True
        return super().end_by_signal(error, step)

    def pause_again(self, value: Json) -> None:
        known = self._agent._interrupt_state.interrupts
        asked = [known.setdefault(each["id"], Interrupt(**each)) for each in values.decode(value)]
        raise _Interrupted(ToolInterruptEvent(self._use, asked))


def _shared(agent: Any, invocation: dict[str, Any]) -> Shared:
    node = from_top.enclosing()
    if not (isinstance(node, StrandsStep) and node.source is agent):
        return Shared(agent, invocation)  # a direct call, as in `agent.tool.refund()`
    node.shared = node.shared or Shared(agent, invocation)
    return node.shared
