"""Tool calls. An agent calls `run` for a model's native calls, and `invoke` for those it writes as text."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from crewai.tools.agent_tools.base_agent_tools import BaseAgentTool
from crewai.tools.structured_tool import CrewStructuredTool
from crewai.utilities.string_utils import sanitize_tool_name

from flightreel import calls, values
from flightreel.calls.call import patched
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.integrations import from_top
from flightreel.integrations.from_top import tool_call

_FINGERPRINTS = "security_context"
_CACHED: Slot[set[tuple[int, str, str]]] = Slot()
"""On a replay: what it has put into caches itself. It trusts nothing else there."""


def code_of(tool: Any) -> Any:
    tool = _declared(tool)
    return getattr(tool, "func", None) or tool._run


def _declared(tool: Any) -> Any:
    """The application's own object."""
    return getattr(tool, "_original_tool", None) or tool


class ToolCall(tool_call.ToolCall):
    validated = True
    """CrewAI does not check positional arguments."""

    def __init__(self, tool: Any, arguments: dict[str, Any]) -> None:
        self._called, self.tool = tool, _declared(tool)
        self.delegates = isinstance(self.tool, BaseAgentTool)
        on_server = type(self.tool).__module__.startswith("crewai.tools.mcp")
        super().__init__(
            self.tool,
            tool.name,
            arguments,
            code=None if self.delegates or on_server else code_of(tool),
            runs_graph=self.delegates,
        )
        self.given = arguments
        self.cached = False

    def aliases(self) -> list[str]:
        return [self.name, sanitize_tool_name(self.name)]

    def exit(self) -> dict[str, Any] | None:
        return {"cached": True} if self.cached else None

    def repeat(self, exit: dict[str, Json]) -> None:
        """A tool may have a limit on its uses."""
        if self.cached or exit.get("cached"):
            return
        if isinstance(self._called, CrewStructuredTool):
            self._called._increment_usage_count()
        else:
            self._called.current_usage_count += 1

    def to_request(self, edit: Json) -> Any:
        if self.cached:
            raise ValueError("the cache answers this call, so change its result instead")
        if not isinstance(edit, dict):
            raise ValueError("a tool's arguments are an object")
        request = patched(self.request, edit)
        if schema := self.tool.args_schema:
            schema.model_validate(request)
        return request

    def is_invalid(self) -> bool:
        try:
            self.to_request(values.encode(self.request))
        except ValueError:
            return self.validated
        return False

    def rejected(self, reason: str) -> Any:
        return reason


def _describe(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall | None:
    return calls.describe(_call, tool, args, kwargs) if tool_call.is_new_call(_declared(tool)) else None


def _call(tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> ToolCall:
    names = list(tool.args_schema.model_fields) if args and tool.args_schema else []
    positional = {names[at] if at < len(names) else f"_{at}": value for at, value in enumerate(args)}
    call = ToolCall(tool, positional | {key: kwargs[key] for key in kwargs if key != _FINGERPRINTS})
    call.validated = not args
    return call


def run(original: Callable[..., Any], tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _through(calls.run, original, tool, args, kwargs)


def arun(original: Callable[..., Any], tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _through(calls.arun, original, tool, args, kwargs)


def _through(how: Any, original: Any, tool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    call = _describe(tool, args, kwargs)
    if call is None:
        return original(tool, *args, **kwargs)
    return how(
        call,
        lambda asked: original(tool, *args, **kwargs) if asked is call.given else original(tool, **asked),
    )


def invoke(original: Callable[..., Any], tool: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    return _invoked(calls.run, lambda given: original(tool, given, *args, **kwargs), tool, input)


def ainvoke(original: Callable[..., Any], tool: Any, input: Any, *args: Any, **kwargs: Any) -> Any:
    return _invoked(calls.arun, lambda given: original(tool, given, *args, **kwargs), tool, input)


def _invoked(how: Any, real: Callable[[Any], Any], tool: Any, input: Any) -> Any:
    call = _describe(tool, (), _arguments(input))
    return how(call, lambda asked: real(input if asked is call.given else asked)) if call else real(input)


def _arguments(input: Any) -> dict[str, Any]:
    if isinstance(input, str):
        with suppress(ValueError):
            input = json.loads(input or "{}")
    return input if isinstance(input, dict) else {"input": input}


def add_to_cache(original: Callable[..., Any], cache: Any, tool: str, input: str, output: Any) -> Any:
    if session := this_process.replay:
        session.slots.setdefault(_CACHED, set()).add((id(cache), tool, input))
    return original(cache, tool, input, output)


def read_cache(original: Callable[..., Any], cache: Any, tool: str, input: str) -> Any:
    """An answer from the cache is a step too: an earlier run may have left it there."""
    offered = getattr(from_top.enclosing(), "tools", ())
    named = [each for each in offered if sanitize_tool_name(each.name) == tool]
    if not named:  # CrewAI also keeps a project's agents and tasks in such a cache
        return original(cache, tool, input)
    session = this_process.replay
    if session and not (session.reached and (id(cache), tool, input) in (session.slots.get(_CACHED) or ())):
        return None
    found = original(cache, tool, input)
    call = None if found is None else _describe(named[0], (), _arguments(input))
    if call is None:
        return found
    call.cached = call.read_only = True
    return calls.run(call, lambda _: found)
