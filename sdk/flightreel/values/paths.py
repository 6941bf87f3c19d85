"""Paths into tagged JSON, such as `basket.items[0]`, `messages[-1].content` or `totals["a.b"]`.

A path passes through `$value`, so a tuple is indexed like a list. The empty path is the whole value.
"""

import json as stdlib_json
import re
from collections.abc import Iterator
from typing import TypeAlias

from flightreel.core.spanformat import Json
from flightreel.values.markers import LOSSY, TYPE, VALUE, InvalidValue, tag_of

Parts: TypeAlias = tuple[str | int, ...]

_NAME = r"[^\s.\[\]\"=]+"
_PART = re.compile(
    rf'(?:^|(?<!^)\.)({_NAME})|\[(-?\d{{1,18}})\]|\[("(?:[^"\\]|\\["\\/bfnrt]|\\u[\da-fA-F]{{4}})*")\]'
)
_IS_NAME = re.compile(_NAME).fullmatch


def split(path: str) -> Parts:
    parts: list[str | int] = []
    at = 0
    while at < len(path):
        found = _PART.match(path, at)
        if not found:
            raise InvalidValue(path, f"is not a path like `order.items[0].name` (at character {at + 1})")
        name, index, quoted = found.groups()
        parts.append(name or (int(index) if index else stdlib_json.loads(quoted, strict=False)))
        at = found.end()
    return tuple(parts)


def join(parts: Parts) -> str:
    written = (
        f".{part}"
        if isinstance(part, str) and _IS_NAME(part)
        else f"[{stdlib_json.dumps(part, ensure_ascii=False)}]"
        for part in parts
    )
    return "".join(written).removeprefix(".")


def members(json: Json) -> Iterator[tuple[Parts, Json]]:
    """What a value directly holds, each with the parts that it adds to a path."""
    if isinstance(json, list):
        yield from (((index,), item) for index, item in enumerate(json))
    elif isinstance(json, dict):
        tagged = TYPE in json
        yield from (
            (() if tagged and key == VALUE else (key,), item) for key, item in json.items() if key != TYPE
        )


def get(json: Json, path: str) -> Json:
    """The value at `path`. Raises `InvalidValue` if there is none."""
    parts = split(path)
    for depth, part in enumerate(parts):
        while _is_wrapper(json, part):
            json = json[VALUE]
        _check(json, parts[: depth + 1])
        json = json[part]
    return json


def set(json: Json, path: str, value: Json) -> Json:
    """A copy of `json` with `value` at `path`. The last part may be a new key, or the next index."""
    return _set(json, split(path), 0, value)


def _set(json: Json, parts: Parts, depth: int, value: Json) -> Json:
    if depth == len(parts):
        return value
    part = parts[depth]
    if _is_wrapper(json, part):
        return {**json, VALUE: _set(json[VALUE], parts, depth, value)}
    if depth == len(parts) - 1:
        if isinstance(json, dict) and isinstance(part, str) and tag_of(json) not in LOSSY:
            return {**json, part: value}
        if isinstance(json, list) and part == len(json):
            return [*json, value]
    _check(json, parts[: depth + 1])
    copy = json.copy()
    copy[part] = _set(json[part], parts, depth + 1, value)
    return copy


def _is_wrapper(json: Json, part: str | int) -> bool:
    return tag_of(json) is not None and VALUE in json and part not in json


def _check(json: Json, parts: Parts) -> None:
    part = parts[-1]
    holder = f"`{join(parts[:-1])}`" if parts[:-1] else "the value"
    if tag_of(json) in LOSSY:
        reason = f"{holder} was not recorded ({json[TYPE]})"
    elif isinstance(json, list):
        if isinstance(part, int) and -len(json) <= part < len(json):
            return
        reason = f"{holder} is a list of {len(json)}"
    elif isinstance(json, dict):
        if part in json:
            return
        reason = (
            f"{holder} has {', '.join([key for key in json if not key.startswith('$')][:20]) or 'no keys'}"
        )
    else:
        reason = f"{holder} is neither an object nor a list"
    raise InvalidValue(join(parts), f"no such path: {reason}")
