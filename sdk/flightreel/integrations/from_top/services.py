"""A use of a framework's memory or store, as a tool: served if it is as recorded, or else run or held."""

from collections.abc import Callable
from typing import Any

from flightreel import calls
from flightreel.core.signatures import signature_of
from flightreel.integrations.from_top import tool_call


def describe(
    name: str, method: Callable[..., Any], service: Any, args: Any, kwargs: dict[str, Any], *, read_only: bool
) -> tool_call.ToolCall | None:
    """Its request holds the arguments by name. None if it is no call of its own."""

    def build() -> tool_call.ToolCall:
        _, *names = signature_of(method).parameters
        request = dict(zip(names, args, strict=False)) | kwargs
        return tool_call.ToolCall(service, name, request, read_only=read_only)

    return calls.describe(build) if tool_call.is_new_call(service) else None


def invoking(
    method: Callable[..., Any], service: Any, call: calls.Call, args: Any, kwargs: dict[str, Any]
) -> Callable[[Any], Any]:
    """The real thing, with the application's own arguments unless a person has edited them."""
    given = call.request
    return lambda asked: method(service, *args, **kwargs) if asked is given else method(service, **asked)
