"""A body as a value that can be masked, read and edited, and as bytes again."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode

import orjson

from flightreel import values

KEYS = frozenset({"json", "form", "text", "data"})
_STYLES: dict[str, Callable[[Any], bytes]] = {
    "compact": orjson.dumps,
    "indented": lambda value: orjson.dumps(value, option=orjson.OPT_INDENT_2),
    "spaced": lambda value: json.dumps(value).encode(),
}
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * 19
_FORM = "application/x-www-form-urlencoded"


def to_fields(body: bytes, content_type: str) -> dict[str, Any]:
    if not body:
        return {}
    try:
        text = body.decode()
    except UnicodeDecodeError:
        return {"data": body}
    if text.lstrip("\ufeff \t\r\n")[:1] in ("{", "["):
        try:
            return {"json": load_json(body)}
        except (ValueError, RecursionError):
            pass
    if content_type.startswith(_FORM):
        return {"form": grouped(parse_qsl(text, keep_blank_values=True))}
    return {"text": text}


def to_bytes(fields: dict[str, Any]) -> bytes:
    if "json" in fields:
        with suppress(KeyError, ValueError):  # unless the value has been changed since
            if json.loads(fields["raw"].encode()) == fields["json"]:
                return str(fields["raw"]).encode()
        if "style" in fields:
            name, end = fields["style"]
            return _STYLES[name](fields["json"]) + str(end).encode()
        return dump_json(fields["json"])
    if "form" in fields:
        return urlencode(fields["form"], doseq=True).encode()
    if "text" in fields:
        return str(fields["text"]).encode()
    return bytes(fields.get("data", b""))


def load_json(body: bytes) -> Any:
    """orjson is quicker, but rounds an integer beyond 64 bits, and refuses NaN and half a character."""
    if _LONG_NUMBER not in body.translate(_DIGITS_TO_ZERO):
        try:
            return orjson.loads(body)
        except ValueError:
            pass
    return json.loads(body.decode("utf-8-sig"))


def dump_json(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def grouped(pairs: Iterable[tuple[str, str]]) -> dict[str, Any]:
    """A name that repeats gets a list."""
    lists: dict[str, list[str]] = {}
    for name, value in pairs:
        lists.setdefault(name, []).append(value)
    return {name: items[0] if len(items) == 1 else items for name, items in lists.items()}


def styled(body: bytes) -> dict[str, Any]:
    """The fields of a JSON body that has nothing to mask. A common layout is named, and need not be kept."""
    text = body.rstrip()
    name = "indented" if text[1:2] == b"\n" else "spaced" if b'": ' in text[:80] else "compact"
    with suppress(ValueError):
        if _STYLES[name](parsed := orjson.loads(text)) == text:
            return {"json": parsed, "style": [name, body[len(text) :].decode()]}
    return to_fields(body, "") | {"raw": body.decode()}


def layout(body: bytes, parsed: Any, *, verbatim: bool) -> dict[str, str]:
    """A JSON response's own text, where that is not the compact one: it may go into a prompt as it is.

    Text cannot be masked by field, so it is kept only if no field needed masking.
    """
    try:
        compact = orjson.dumps(parsed)
    except TypeError:  # an integer beyond 64 bits
        return {"raw": body.decode()} if not values.lossy_paths(values.encode(parsed)) else {}
    if compact == body or (values.MASK.encode() in compact and values.MASK.encode() not in body):
        return {}
    return {"raw": body.decode()} if verbatim or values.dumps(parsed) == compact else {}
