"""The parts of a message's content, in any library's shapes.

A part comes out as `{type: text | reasoning, text}`, `{type: image, url}` or `{type: data, value}`,
or as a tool's call or result, which `messages` lifts out of the content.
"""

import base64
from collections.abc import Iterator
from typing import Any

from flightreel_collector.conventions.attributes import dig, first, parsed

CALL, RESULT = "call", "result"

# Type names in lower case, without punctuation.
_TEXTS = frozenset({"text", "inputtext", "outputtext", "textblock", "summarytext", "refusal"})
_THOUGHTS = frozenset({"reasoning", "thinking", "thinkingblock", "reasoningcontent"})
_CALLS = frozenset({"toolcall", "tooluse", "tooluseblock", "functioncall", "servertooluse"})
_RESULTS = frozenset(
    {
        "toolresult",
        "toolcallresponse",
        "toolcallresult",
        "toolreturn",
        "functioncalloutput",
        "functionresponse",
    }
)
_IMAGES = frozenset({"image", "imageurl", "inputimage"})
_CALL_IDS = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_TOOL_NAMES = ("name", "tool_name", "toolName")
_ANNOTATIONS = frozenset({"thought", "thoughtSignature", "thought_signature", "citations"})
_UNPUNCTUATED = str.maketrans("", "", "_-")


def bare(value: Any) -> Any:
    """The content of a tagged tuple, enum or bytes."""
    if isinstance(value, dict) and "$value" in value and value.get("$type") not in ("ref", "cut", "opaque"):
        return value["$value"]
    return value


def class_name(value: dict[str, Any]) -> str:
    tag = value.get("$type")
    return tag.rpartition(":")[2] if isinstance(tag, str) else ""


def tool_call(call: Any) -> dict[str, Any]:
    if not isinstance(call, dict):
        return {"id": None, "name": "", "arguments": call}
    function = call["function"] if isinstance(call.get("function"), dict) else call
    return {
        "id": first(call, *_CALL_IDS),
        "name": first(function, *_TOOL_NAMES) or "",
        "arguments": parsed(first(function, "arguments", "args", "input")),
    }


def parts_in(content: Any) -> Iterator[dict[str, Any]]:
    for piece in content if isinstance(content, list) else [] if content in (None, "") else [content]:
        # Pydantic AI nests a prompt's text and images one level down, and OpenAI's Responses a reply's.
        nests = isinstance(piece, dict) and _typed(piece)[0] in ("userprompt", "message")
        inner = bare(piece.get("content")) if nests else None
        yield from map(_part, inner if isinstance(inner, list) else [piece])


def _part(part: Any) -> dict[str, Any]:
    part = bare(part)
    if isinstance(part, str):
        return {"type": "text", "text": part}
    if not isinstance(part, dict):
        return {"type": "data", "value": part}
    kind, fields = _typed(part)
    if kind in _TEXTS or kind == "userprompt":
        text = first(fields, "text", "content", "refusal")
        if isinstance(text, str):
            return {"type": "text", "text": text}
        if text is not None:
            return {"type": "data", "value": text}
    elif kind in _THOUGHTS:
        fields = fields["reasoningText"] if isinstance(fields.get("reasoningText"), dict) else fields
        thought = first(fields, "text", "thinking", "reasoning", "content") or dig(
            fields, "summary", 0, "text"
        )
        return {"type": "reasoning", "text": thought if isinstance(thought, str) else ""}
    elif kind in _CALLS:
        return {"type": CALL, "call": tool_call(fields)}
    elif kind in _RESULTS or (kind == "retryprompt" and fields.get("tool_name")):
        return {"type": RESULT, "message": _result(fields, failed=kind == "retryprompt")}
    elif kind == "systemprompt":
        return {"type": RESULT, "message": {"role": "system", "content": fields.get("content")}}
    elif kind == "data" and "value" in fields:
        return part
    elif url := _image_url(kind, fields):
        return {"type": "image", "url": url}
    return {"type": "data", "value": part}


def _typed(part: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    kind = first(part, "type", "part_kind") or class_name(part).removesuffix("Part")
    if not kind and part.get("thought") is True and "text" in part:
        return "reasoning", part
    if not kind and len(named := {key: part[key] for key in part.keys() - _ANNOTATIONS}) == 1:
        # Bedrock, Gemini and Haystack name the type with the only key.
        [(kind, inner)] = named.items()
        part = inner if isinstance(inner, dict) else part
    return (kind.lower().translate(_UNPUNCTUATED) if isinstance(kind, str) else ""), part


def _result(fields: dict[str, Any], *, failed: bool) -> dict[str, Any]:
    origin = fields["origin"] if isinstance(fields.get("origin"), dict) else fields
    content = first(fields, "content", "result", "response", "output")
    match content:
        case {"type": "json" | "text" | "error-text" | "error-json" as kind, "value": value}:
            content, failed = value, kind.startswith("error")
        case [{"text": str(text)}]:
            content = text
    message = {"role": "tool", "content": content, "tool_call_id": first(origin, *_CALL_IDS)}
    if name := first(origin, *_TOOL_NAMES):
        message["name"] = name
    if failed or first(fields, "is_error", "error") is True or fields.get("status") == "error":
        message["is_error"] = True
    return message


def _image_url(kind: str, fields: dict[str, Any]) -> str | None:
    source = fields["source"] if isinstance(fields.get("source"), dict) else fields
    media = first(source, "media_type", "mime_type", "mediaType", "mimeType")
    if not (kind in _IMAGES or fields.get("modality") == "image" or str(media).startswith("image/")):
        return None
    url = dig(source, "image_url", "url") or first(source, "url", "uri", "image_url")
    if isinstance(url, str):
        return url
    match data := first(source, "data", "base64", "base64_image", "content", "image", "bytes"):
        case {"$type": "bytes", "$value": {"base64": encoded}}:
            data = encoded
        case {"$type": "bytes", "$value": str(readable)}:
            data = base64.b64encode(readable.encode(errors="replace")).decode()
    if not isinstance(data, str):
        return None
    if data.startswith(("data:", "http://", "https://")):
        return data
    return f"data:{media or 'image/' + str(fields.get('format', 'png'))};base64,{data}"
