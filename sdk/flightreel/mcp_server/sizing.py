"""Fits values into a model's context. What is left out is counted, and can be asked for by path."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from flightreel.core.spanformat import Json

ANSWER = 8000
"""Characters."""

# From the most detail to the least: a text's characters, a container's members, levels.
_DETAIL = ((ANSWER, 1000, 30), (1500, 40, 12), (400, 16, 8), (160, 10, 5), (80, 8, 3), (60, 8, 2), (40, 8, 1))


def fitted(value: Json, room: int) -> str:
    """As one line of JSON."""
    for detail in _DETAIL:
        text = json.dumps(_shortened(value, *detail), ensure_ascii=False, separators=(",", ":"))
        if len(text) <= room:
            break
    return cut(text, room)


def cut(text: str, room: int = ANSWER) -> str:
    text = text if len(text) <= room else f"{text[: room - 40]}… [{len(text) - room + 40} more characters]"
    return text.encode(errors="backslashreplace").decode()


def page(
    lines: Sequence[Any], start: int, room: int = ANSWER - 1500, text: Callable[[Any], str] = str
) -> list[str]:
    """As many lines from `start` as fit, and how to get the rest. Only those are made into `text`."""
    shown: list[str] = []
    for line in map(text, lines[start:]):
        room -= len(line) + 1
        if shown and room < 0:
            onward = start + len(shown)
            return [*shown, f"[{len(lines) - onward} more: call again with start={onward}]"]
        shown.append(line)
    return shown


def _shortened(value: Json, characters: int, members: int, levels: int) -> Json:
    if isinstance(value, str):
        return value if len(value) <= characters else f"{value[:characters]}… [{len(value)} characters]"
    if not isinstance(value, dict | list) or not value:
        return value
    if not levels:
        return f"[{len(value)} {'keys' if isinstance(value, dict) else 'items'}]"

    def inner(item: Json) -> Json:
        return _shortened(item, characters, members, levels - 1)

    if isinstance(value, list):
        if len(value) <= members:
            return [inner(item) for item in value]
        half = members // 2
        gap = f"[items {half} to {len(value) - half - 1} left out]"
        return [*map(inner, value[:half]), gap, *map(inner, value[-half:])]
    shown = {key: inner(value[key]) for key in list(value)[: 3 * members]}
    return shown | ({"…": f"[{len(value) - len(shown)} more keys]"} if len(shown) < len(value) else {})
