"""What the calls of frameworks' tool objects have in common."""

import inspect
from types import MethodType
from typing import Any

from flightreel import calls, values
from flightreel.calls.call import patched
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.from_top.execution import input_type
from flightreel.integrations.registry import end_by_signal
from flightreel.recording import LiveStep, current_step
from flightreel.values.annotations import hints


class ToolCall(calls.Call):
    """The request is the arguments by name. An edit is checked against the annotations of the code."""

    def __init__(self, tool: Any, name: str, arguments: Any, *, read_only: bool = False, **rest: Any) -> None:
        self.tool = tool
        read_only = read_only or getattr(tool, "flightreel_read_only", False) is True
        super().__init__(Kind.TOOL, name, arguments, read_only=read_only, **rest)

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("a tool's arguments are an object")
        known = hints(inspect.unwrap(self.code)) if inspect.isroutine(self.code) else {}
        types = {name: known.get(name, Any) for name in edit}
        values.decode_as(edit, input_type(self.name, types), recorded=values.encode(self.request))
        return patched(self.request, edit)

    def end_by_signal(self, error: BaseException, step: LiveStep) -> bool:
        return end_by_signal(error, step)


def method_of(tool: Any, name: str) -> Any:
    """A method as its class defines it, without our hook or a tracer's around it. None if there is none."""
    found = getattr(type(tool), name, None)
    return found and MethodType(inspect.unwrap(found), tool)


def is_new_call(tool: Any) -> bool:
    """False outside a run, and where the tool's method has only called its base class's."""
    step = current_step()
    if step and step.call and getattr(step.call.call, "tool", None) is tool:
        return False
    return calls.is_intercepted(Kind.TOOL)
