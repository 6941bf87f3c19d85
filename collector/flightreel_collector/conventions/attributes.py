"""Reads attributes, which producers spell and type as they please."""

import json
from collections.abc import Mapping
from typing import Any, TypeAlias

import orjson

from flightreel.schema.otlp_json import encodable
from flightreel_collector.conventions.summary import MAX_COUNT, MAX_LABEL

Attributes: TypeAlias = dict[str, Any]

_MAX_KEY_PARTS = 16


def label(value: object, limit: int = MAX_LABEL) -> str | None:
    """A text or an integer as any database column can hold it."""
    if type(value) is str:
        if len(value) <= limit and value.isprintable():
            return value or None
        return encodable(value[:limit]).replace("\0", "\ufffd") or None
    return str(value)[:limit] if type(value) is int else None


def labels(value: object) -> list[str]:
    items = parsed(value)
    if isinstance(items, str):
        items = items.split(", ")
    return [found for item in items[:100] if (found := label(item))] if isinstance(items, list) else []


def number(value: Any) -> int | None:
    if value is None:
        return None
    try:
        whole = int(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return whole if 0 <= whole <= MAX_COUNT else None


def count(value: Any) -> int:
    return number(value) or 0


def first(values: Mapping[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := values.get(key)) is not None:
            return value
    return None


def parsed(value: Any) -> Any:
    """The value that a text holds if it is JSON, else the text."""
    if type(value) is str and value[:1] in ("{", "[", '"'):
        try:
            # orjson would round integers above 64 bits, and refuse NaN and lone surrogates.
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def take(attributes: Attributes, *keys: str) -> Any:
    """Removes and parses the first of `keys` that is present: the step's payload now shows it."""
    for key in keys:
        if key in attributes:
            return parsed(attributes.pop(key))
    return None


def dig(value: Any, *path: Any) -> Any:
    for step in path:
        try:
            value = value[step] if isinstance(value, dict | list) else None
        except (LookupError, TypeError):
            return None
    return value


def mapping(value: Any) -> dict[str, Any]:
    """The object that a value is or holds, else an empty one. For summaries: it may round huge integers."""
    if type(value) is str:
        try:
            value = orjson.loads(value)
        except orjson.JSONDecodeError:
            value = parsed(value)
    return value if type(value) is dict else {}


def unflattened(attributes: Attributes, prefix: str) -> list[Any]:
    """The list that keys such as `PREFIX.0.role` and `PREFIX.10.tool_calls.0.id` spell out."""
    tree: dict[str, Any] = {}
    prefix += "."
    for key, value in attributes.items():
        if key.startswith(prefix) and key[len(prefix) :][:1].isdecimal():
            *branches, leaf = key[len(prefix) :].split(".", _MAX_KEY_PARTS)
            node = tree
            for branch in branches:
                if not isinstance(node.get(branch), dict):
                    node[branch] = {}
                node = node[branch]
            node[leaf] = json.dumps(value, default=repr) if isinstance(value, dict) else value
    items = _indexed(tree)
    return items if isinstance(items, list) else []


def _indexed(node: Any) -> Any:
    if not isinstance(node, dict):
        return node
    if node and all(key.isdecimal() for key in node):
        return [_indexed(node[key]) for key in sorted(node, key=lambda index: (len(index), index))]
    return {key: _indexed(value) for key, value in node.items()}


def text(value: object) -> str:
    return value if isinstance(value, str) else ""
