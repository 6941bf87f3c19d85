"""Tools that a provider runs in the course of a model call, where no guard of ours can reach them."""

from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from flightreel import values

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
# What is said to the model, or noted about the call, may use any word.
_CONTENT = ("messages", "input", "contents", "system", "instructions", "metadata", "variables", "text")
_SCHEMAS = ("schema", "format", "parameters", "function", "functiondeclarations")
_CREDENTIALS = ("authorization", "authorization_token", "headers")


def acting(request: Any) -> list[str]:
    """What this encoded model request lets the provider change. A tool of an unknown type counts."""
    return list(dict.fromkeys(_acting(values.untagged(request))))


def definition(kind: str, tool: Any) -> dict[str, Any]:
    """A framework's hosted tool, which is a dataclass, as part of a request."""
    given = {field.name: getattr(tool, field.name) for field in fields(tool)}
    given |= given.pop("tool_config", {})
    kept = {name: value for name, value in given.items() if value and not callable(value)}
    return {"type": kind} | {name: value for name, value in kept.items() if name not in _CREDENTIALS}


def _acting(options: Any) -> Iterator[str]:
    """Each client nests its options, spells them and prefixes them in its own way."""
    for spelled, value in options.items() if isinstance(options, dict) else ():
        key = str(spelled).replace("_", "").lower()
        listed = [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
        if value is None or key in _CONTENT or key.endswith(_SCHEMAS):
            continue
        if key.endswith(("conversation", "conversationid")) and value:  # the provider appends to it
            yield "conversation"
        elif (
            key == "prompt" and isinstance(value, dict) and value.get("id")
        ):  # a stored one has its own tools
            yield str(value["id"])
        elif key == "codeexecution":
            yield "code_execution"
        elif key.endswith("mcpservers"):
            yield from (str(server.get("name") or "mcp") for server in listed)
        elif key.endswith("tools"):
            yield from filter(None, map(_name_if_acting, listed))
            for tool in listed:
                if "type" not in tool and "name" not in tool:  # Gemini's, whose keys tell their kind
                    yield from _acting(tool)
        else:
            yield from _acting(value)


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
