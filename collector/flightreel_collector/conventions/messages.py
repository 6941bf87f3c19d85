"""Finds chat messages in any library's shapes, and gives them one.

A message comes out as `role` and `content`, with `tool_calls`, `tool_call_id`, `name` and
`is_error` where they apply. Content is a text, or a list of the parts that `parts` describes.
"""

import re
from collections.abc import Iterator
from typing import Any, TypeAlias

from flightreel_collector.conventions.attributes import dig, first, parsed
from flightreel_collector.conventions.parts import CALL, RESULT, bare, class_name, parts_in, tool_call

Message: TypeAlias = dict[str, Any]

_ROLES = {
    **dict.fromkeys(("user", "human", "userprompt"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "response", "modelresponse"), "assistant"),
    **dict.fromkeys(("system", "developer", "systemprompt"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
    **dict.fromkeys(("request", "modelrequest"), "user"),
}
_CLASS_SUFFIX = re.compile(r"message(chunk)?$")
_LISTS = ("messages", "generations", "choices", "candidates", "replies", "contents", "all_messages")
_WRAPPERS = ("input", "prompt", "output", "message", "update", "request", "response", "body")
_INSTRUCTIONS = ("system", "instructions", "system_instructions")
_MAX_WRAPPING = 8


def messages_in(value: Any) -> list[Message]:
    """The messages of a request, a response or a state; none if it is not a chat."""
    return [message for item in items_in(value) for message in normalised(item)]


def items_in(value: Any, depth: int = 0) -> list[Any]:
    """The same, still in their own shapes."""
    value = bare(value)
    if depth > _MAX_WRAPPING:
        return []
    if isinstance(value, list):
        if _is_pair(value):
            return [value]
        return [item for inner in value for item in items_in(inner, depth + 1)]
    if not isinstance(value, dict):
        return []
    if _role(value) or _is_item(value):
        return [value]
    for key in (*_LISTS, *_WRAPPERS):
        if key in value and (items := _items_under(key, bare(value[key]), value, depth)):
            instructions = None if key == "output" else first(value, *_INSTRUCTIONS)
            return [{"role": "system", "content": instructions}, *items] if instructions else items
    if len(value) == 1 and isinstance(only := next(iter(value.values())), dict):
        return items_in(only, depth + 1)
    return []


def _items_under(key: str, inner: Any, owner: dict[str, Any], depth: int) -> list[Any]:
    if isinstance(inner, str):
        asked = key in ("messages", "prompt", "contents") or (key == "input" and "model" in owner)
        return [["user", inner]] if asked else []
    if key in _LISTS and isinstance(inner, list) and not _is_pair(inner):
        role = "user" if key in ("messages", "contents") else "assistant"
        return [item for each in inner for item in _listed(bare(each), role, depth + 1)]
    return items_in(inner, depth + 1)


def _listed(item: Any, role: str, depth: int) -> list[Any]:
    """An item of a list that is known to hold messages, so that bare text is one too."""
    if isinstance(item, str):
        return [[role, item]]
    if isinstance(item, list) and not _is_pair(item) and depth <= _MAX_WRAPPING:
        return [found for each in item for found in _listed(bare(each), role, depth + 1)]
    if found := items_in(item, depth):
        return found
    if not isinstance(item, dict):
        return []
    if _role(bare(item.get("content"))):  # one of Gemini's candidates
        return [item["content"]]
    if "text" in item or "content" in item or "parts" in item or "tool_calls" in item:
        return [{"content": item.get("text"), **item, "role": role}]
    return []


def _is_pair(value: list[Any]) -> bool:
    return len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES


def _is_item(value: dict[str, Any]) -> bool:
    """An item of OpenAI's Responses API that is not a message."""
    return value.get("type") in ("function_call", "function_call_output") or (
        value.get("type") == "reasoning" and "summary" in value
    )


def _fields(message: dict[str, Any]) -> dict[str, Any]:
    inner = message.get("kwargs") if "lc" in message else message.get("data") if len(message) == 2 else None
    return inner if isinstance(inner, dict) else message


def _role(message: Any) -> str | None:
    if not isinstance(message, dict):
        return None
    fields = _fields(message)
    if not ("content" in fields or "parts" in fields or "tool_calls" in fields):
        return None
    if isinstance(role := bare(fields.get("role")), str):
        return _ROLES.get(role.lower(), role)
    for name in (first(message, "type", "kind"), class_name(message), dig(message, "id", -1)):
        if isinstance(name, str) and (role := _ROLES.get(_CLASS_SUFFIX.sub("", name.lower()))):
            return role
    return None


def normalised(item: Any) -> Iterator[Message]:
    """One item can be several messages: some libraries put tool results inside a user's."""
    item = bare(item)
    if isinstance(item, list):
        item = {"role": item[0], "content": item[1]}
    elif _is_item(item):
        item = {"role": "assistant", "content": [item]}
    role, fields = _role(item) or "user", _fields(item)
    content = bare(fields.get("content") or fields.get("parts"))
    if isinstance(fields.get("instructions"), str) and "parts" in fields:
        yield {"role": "system", "content": fields["instructions"]}

    thought = first(fields, "reasoning_content", "reasoning", "thinking")  # DeepSeek, OpenRouter and Ollama
    parts: list[dict[str, Any]] = (
        [{"type": "reasoning", "text": thought}] if thought and isinstance(thought, str) else []
    )
    calls = {_identity(call): call for call in map(tool_call, _declared_calls(fields))}
    split = False
    for part in parts_in(content):
        if part["type"] == CALL:
            calls.setdefault(_identity(part["call"]), part["call"])
        elif part["type"] == RESULT:
            split = True
            yield part["message"]
        elif part.get("text") != "":
            parts.append(part)
    if split and not parts and not calls:
        return

    message: Message = {"role": role, "content": _content(parts, content)}
    if calls:
        message["tool_calls"] = list(calls.values())
    if role == "tool" and (call_id := first(fields, "tool_call_id", "id")):
        message["tool_call_id"] = call_id
    if fields.get("name"):
        message["name"] = fields["name"]
    if fields.get("status") == "error" or fields.get("is_error") is True:
        message["is_error"] = True
    yield message


def _identity(call: dict[str, Any]) -> object:
    """LangChain lists Anthropic's calls twice: in the content and beside it."""
    return call["id"] if isinstance(call["id"], str) else id(call)


def _declared_calls(fields: dict[str, Any]) -> list[Any]:
    calls = bare(parsed(fields.get("tool_calls"))) or dig(fields, "additional_kwargs", "tool_calls")
    return calls if isinstance(calls, list) else []


def _content(parts: list[dict[str, Any]], original: Any) -> Any:
    match parts:
        case []:
            return ""
        case [{"type": "text", "text": text}]:
            return text
        case [_, *_] if all(part["type"] == "data" for part in parts):
            # Decoded JSON, such as a tool's result, and not a list of parts.
            values = [part["value"] for part in parts]
            return values if isinstance(original, list) else values[0]
    return parts


def last_said(value: Any, role: str) -> str | None:
    """The text of the last message from `role`."""
    for item in reversed(items_in(value)):
        for message in reversed(list(normalised(item))):
            if message["role"] == role and (text := text_of(message["content"])):
                return text
    return None


def text_of(content: Any) -> str:
    return " ".join(part["text"] for part in parts_in(content) if part["type"] == "text")
