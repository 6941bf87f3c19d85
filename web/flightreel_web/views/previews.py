"""Recorded values as plain text: one line, or the whole JSON."""

import json
import re
from itertools import islice

from flightreel.core.spanformat import Json
from flightreel.values.markers import LOSSY, VALUE, tag_of
from flightreel_web.views.formats import shorten

_INVISIBLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(text: str) -> str:
    """Spells out control characters, which would otherwise hide or reorder the text around them."""
    return _INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text)


def type_name(tag: str) -> str:
    return tag.rpartition(":")[2]


def is_empty(value: Json) -> bool:
    return value in (None, "", [], {})


def pretty(value: Json) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, default=str)


def peek(value: Json, length: int = 120) -> str:
    """The start of a value, on one line. Its cost does not grow with the value's size."""
    return shorten(visible(" ".join(_sketch(value, length, depth=0).split())), length)


def _call(call: Json) -> Json:
    """A message's tool call, as `name(arguments)`."""
    if not isinstance(call, dict) or "name" not in call:
        return call
    return f"{peek(call['name'])}({peek(call.get('args', {}))})"


def _sketch(value: Json, room: int, depth: int) -> str:
    tag = tag_of(value)
    if tag in LOSSY:
        return f"‹{tag}›"
    if isinstance(value, str):
        return value[: room + 1]
    if not isinstance(value, dict | list):
        return json.dumps(value, default=str)
    if depth > 3:
        return "…"
    if isinstance(value, list):
        return "[" + ", ".join(_sketch(item, room, depth + 1) for item in value[:4]) + "]"
    if tag and VALUE in value:
        return _sketch(value[VALUE], room, depth + 1)
    if tag and isinstance(content := value.get("content"), str) and content:
        return content[: room + 1]
    if tag and isinstance(calls := value.get("tool_calls"), list) and calls:
        return "calls " + ", ".join(_sketch(_call(call), room, depth + 1) for call in calls[:4])
    filled = (
        (key, item) for key, item in value.items() if not (tag and key[:1] == "$") and not is_empty(item)
    )
    fields = ", ".join(f"{key[:room]}: {_sketch(item, room, depth + 1)}" for key, item in islice(filled, 5))
    return "{" + fields + "}" if depth else fields
