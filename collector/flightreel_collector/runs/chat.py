"""A step's input and output as one conversation, whatever library wrote them."""

from typing import Any, Literal

from pydantic import BaseModel

from flightreel.core.spanformat import Json
from flightreel_collector.conventions.messages import messages_in
from flightreel_collector.conventions.parts import parts_in


class Part(BaseModel):
    type: Literal["text", "reasoning", "image", "data"]
    text: str = ""
    url: str = ""
    """Of an image: a `data:` URL or a remote one, as recorded. A page must not load a remote one."""
    value: Json = None
    """Of `data`: content that is neither text nor an image."""


class ToolCall(BaseModel):
    id: str | None = None
    name: str
    arguments: Json = None
    answered: bool = False
    result: Json = None
    failed: bool = False


class Message(BaseModel):
    role: str
    """`system`, `user`, `assistant`, `tool`, or a name of the application's."""
    parts: list[Part] = []
    tool_calls: list[ToolCall] = []
    name: str | None = None
    tool_call_id: str | None = None
    output: bool = False
    """True if the step produced it."""


def conversation(input: Json, output: Json = None) -> list[Message]:
    """Empty if neither holds a chat. A tool's result sits in its call, or alone if that is absent."""
    asked, answered = messages_in(input), messages_in(output)
    if asked and not answered and isinstance(output, str) and output:
        answered = [{"role": "assistant", "content": output}]
    chat: list[Message] = []
    waiting: dict[str, list[ToolCall]] = {}
    new = _without_history(asked, answered)
    for index, raw in enumerate([*asked, *new]):
        message = _message(raw, output=index >= len(asked))
        if message.role == "tool" and (calls := waiting.get(message.tool_call_id or message.name or "")):
            call = calls.pop(0)
            call.answered, call.result, call.failed = True, raw["content"], raw.get("is_error", False)
            continue
        for call in message.tool_calls:
            waiting.setdefault(call.id or call.name, []).append(call)
        chat.append(message)
    return chat


def _without_history(asked: list[dict[str, Any]], answered: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A graph's output repeats its input, after whatever the thread already held."""
    if not asked:
        return answered
    wanted = [_essence(message) for message in asked]
    found = [_essence(message) for message in answered]
    for start in reversed(range(len(found) - len(wanted) + 1)):
        if found[start] == wanted[0] and found[start : start + len(wanted)] == wanted:
            return answered[start + len(wanted) :]
    return answered


def _essence(message: dict[str, Any]) -> tuple[Any, ...]:
    return message["role"], message["content"], message.get("tool_calls")


def _message(raw: dict[str, Any], *, output: bool) -> Message:
    return Message(
        role=raw["role"],
        parts=[_part(part) for part in parts_in(raw["content"])],
        tool_calls=[
            ToolCall(id=_name(call["id"]), name=_name(call["name"]) or "", arguments=call["arguments"])
            for call in raw.get("tool_calls", ())
        ],
        name=_name(raw.get("name")),
        tool_call_id=_name(raw.get("tool_call_id")),
        output=output,
    )


def _part(part: dict[str, Any]) -> Part:
    if part["type"] in ("text", "reasoning", "image"):
        return Part(type=part["type"], text=part.get("text", ""), url=part.get("url", ""))
    return Part(type="data", value=part.get("value", part))


def _name(value: Any) -> str | None:
    return str(value) if isinstance(value, str | int) else None
