"""Turns what a foreign span holds into tagged JSON that every later read can serialise."""

import math
from collections.abc import Mapping
from typing import Any

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.schema.otlp_json import encodable
from flightreel_collector.conventions.attributes import parsed

MAX_DEPTH = 100
"""Text that holds deeper JSON stays text."""


class TooDeep(Exception):
    pass


def shown(value: Any) -> Json:
    """Text that holds a JSON object or array is replaced by it, at any level.

    Raises `TooDeep`, but never for a value straight from a span, whose own nesting is limited.
    """
    return _shown(value, 0, True)


def shown_fields(fields: Mapping[str, Any], *, decode: bool = True) -> dict[str, Json]:
    return {key: _shown(value, 0, decode) for key, value in fields.items()}


def _shown(value: Any, depth: int, decode: bool) -> Json:
    if isinstance(value, str):
        if decode and value[:1] in ("{", "[") and (inner := parsed(value)) is not value:
            try:
                return _shown(inner, depth, decode)
            except TooDeep:
                pass
        return encodable(value)
    if isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise TooDeep
        if isinstance(value, list):
            return [_shown(item, depth + 1, decode) for item in value]
        if "$type" in value:  # someone else's tag, which must not read as one of ours
            pairs = [[encodable(key), _shown(item, depth + 3, decode)] for key, item in value.items()]
            return {"$type": "dict", "$value": pairs}
        return {encodable(key): _shown(item, depth + 1, decode) for key, item in value.items()}
    if (
        isinstance(value, bytes)
        or (isinstance(value, float) and not math.isfinite(value))
        or (isinstance(value, int) and not -(2**63) <= value < 2**64)
    ):
        return values.encode(value)
    return value
