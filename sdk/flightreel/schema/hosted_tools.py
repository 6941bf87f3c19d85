"""Tools that a provider runs in the course of a model call, where no guard of ours can reach them."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

# A provider may append a version, as in `web_search_20250305`.
_READING = (
    *("web_search", "web_fetch", "x_search", "file_search", "tool_search", "browser_search"),
    *("image_generation", "advisor", "programmatic_tool_calling"),
)
_IN_THE_APPLICATION = (
    *("function", "custom", "namespace", "object"),
    *("computer", "local_shell", "apply_patch", "bash", "text_editor", "memory"),
)
_SERVER_NAMES = ("server_label", "mcp_server_name", "id")
_OPTIONS = ("settings", "model_kwargs", "extra_args", "extra_body")
_CREDENTIALS = ("authorization", "authorization_token", "headers")


def acting(request: Any) -> list[str]:
    """What this model request lets the provider change. A tool of an unknown type counts."""
    return list(dict.fromkeys(_acting(request)))


def definition(kind: str, tool: Any) -> dict[str, Any]:
    """A framework's hosted tool, which is a dataclass, as part of a request."""
    given = {field.name: getattr(tool, field.name) for field in fields(tool)}
    given |= given.pop("tool_config", {})
    kept = {name: value for name, value in given.items() if value and not callable(value)}
    return {"type": kind} | {name: value for name, value in kept.items() if name not in _CREDENTIALS}


def _acting(request: Any) -> Iterator[str]:
    for key, value in request.items() if isinstance(request, dict) else ():
        listed = [each for each in value if isinstance(each, dict)] if isinstance(value, list | tuple) else []
        if key in _OPTIONS:
            yield from _acting(value)
        elif key == "conversation" and value:  # the provider keeps it, and appends to it
            yield key
        elif key == "mcp_servers":
            yield from (str(server.get("name", "mcp")) for server in listed)
        elif str(key).endswith("tools"):
            yield from filter(None, map(_name_if_acting, listed))


def _name_if_acting(tool: dict[str, Any]) -> str | None:
    kind = tool.get("type")
    if not isinstance(kind, str) or kind.startswith(_READING + _IN_THE_APPLICATION):
        return None
    if kind == "shell" and (tool.get("environment") or {}).get("type", "local") == "local":
        return None
    allowed = tool.get("allowed_tools")
    if isinstance(allowed, dict) and allowed.get("read_only") is True:
        return None
    return next((str(tool[key]) for key in _SERVER_NAMES if tool.get(key)), kind)
