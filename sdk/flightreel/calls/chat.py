"""What every model adapter records and compares alike."""

import json
import uuid
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple, TypeGuard

import orjson

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.spanformat import Json
from flightreel.wire.usage import Usage as Usage

PROVIDER, SERVER = "gen_ai.provider.name", "server.address"

_EXIT_PIECES = "pieces"


class Pieces:
    """Where a stream's text was cut, so that a served one arrives as the recorded one did."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._sizes = deque(map(len, texts))

    @classmethod
    def recorded(cls, exit: dict[str, Json]) -> "Pieces":
        pieces = cls()
        pieces._sizes.extend(exit.get(_EXIT_PIECES, ()))
        return pieces

    def exit(self) -> dict[str, Any] | None:
        return {_EXIT_PIECES: list(self._sizes)} if self._sizes else None

    def cut(self, text: str) -> list[str]:
        """The next of the reply's texts. What the sizes do not cover, as after an edit, is one piece."""
        pieces, at = [], 0
        while self._sizes and at + self._sizes[0] <= len(text):
            size = self._sizes.popleft()
            pieces.append(text[at : at + size])
            at += size
        return pieces if pieces and at == len(text) else [*pieces, text[at:]]


class Said(NamedTuple):
    """A reply in no library's shape. A tool call is its id, its name and its arguments as JSON text."""

    text: str | None
    tool_calls: list[tuple[str, str, str]]


def read_answer(answer: Json) -> Said | None:
    """A reply as a person writes it, or None.

    That is text, or `{"content": ..., "tool_calls": [{"name": ..., "args": ...}]}`.
    """
    if isinstance(answer, str):
        return Said(answer, [])
    if not (isinstance(answer, dict) and answer and answer.keys() <= {"role", "content", "tool_calls"}):
        return None
    if not isinstance(answer.get("content"), str | None):
        raise values.InvalidValue("content", "expected text")
    asked = tool_calls_of(answer)
    return Said(answer.get("content"), [(call.id, call.name, json.dumps(call.args)) for call in asked])


def is_message(answer: Any) -> TypeGuard[dict[str, Any]]:
    """Or else it is the reply's text, or its structured output."""
    return isinstance(answer, dict) and bool(answer.keys() & {"content", "tool_calls"})


def as_text(answer: Json) -> str:
    """Of an answer that is no message."""
    return answer if isinstance(answer, str) else json.dumps(values.untagged(answer))


class ToolCall(NamedTuple):
    id: str
    name: str
    args: dict[str, Any]


def read_tool_call(call: Any, id_prefix: str = "call_") -> ToolCall:
    """From `{"name": ..., "args": {...}}`, or as a provider writes one, since people copy those."""
    given = call.get("function", call) if isinstance(call, dict) else None
    if not (isinstance(given, dict) and isinstance(given.get("name"), str)):
        raise values.InvalidValue("tool_calls", 'expected a list of {"name": ..., "args": {...}}')
    args: Any = next((given[key] for key in ("args", "arguments", "input") if given.get(key)), {})
    with suppress(TypeError, ValueError):
        args = json.loads(args)
    if not isinstance(args, dict):
        raise values.InvalidValue("tool_calls", f"the arguments of {given['name']} must be an object")
    return ToolCall(call.get("id") or new_call_id(id_prefix), given["name"], args)


def tool_calls_of(message: dict[str, Any], id_prefix: str = "call_") -> list[ToolCall]:
    return [read_tool_call(call, id_prefix) for call in message.get("tool_calls") or ()]


def new_call_id(prefix: str = "call_") -> str:
    return prefix + uuid.uuid4().hex


def attributes(model: str, provider: str) -> dict[str, Any]:
    return {spanformat.MODEL: model, PROVIDER: provider.removesuffix("-chat")}


def facts(*, prompt: Any, completion: Any, cached: Any, model: Any, reply_id: Any) -> dict[str, Any]:
    """For a library that tells no more than these."""
    return Usage(prompt, completion, cached).facts(model, reply_id)


def with_sorted_tools(request: Json) -> Json:
    """Lists that are built from sets change order between processes."""
    if not (isinstance(request, dict) and isinstance(request.get("tools"), list)):
        return request
    tools = sorted(request["tools"], key=lambda tool: orjson.dumps(tool, option=orjson.OPT_SORT_KEYS))
    return request | {"tools": tools}
