"""Reads tagged JSON without restoring it, so that none of the application's classes is needed."""

from collections.abc import Callable, Iterator

import orjson

from flightreel.core.spanformat import Json
from flightreel.values.markers import CLASS, EXTRA, LOSSY, MASK, MASKED, OPAQUE, TYPE, VALUE, tag_of
from flightreel.values.paths import Parts, join, members

_LISTED = 8
_LONG_TEXT = 256

Visited = dict[int, Json]
"""The lists, objects and long texts that some walks have passed, by identity."""


def parts_of(json: Json, visited: Visited | None = None) -> Iterator[Json]:
    """The value and all within it, in no order. Steps share their large values, so each is given once."""
    visited = {} if visited is None else visited
    pending = [json]
    while pending:
        item = pending.pop()
        is_container = isinstance(item, dict | list)
        if is_container or (type(item) is str and len(item) >= _LONG_TEXT):
            if id(item) in visited:
                continue
            visited[id(item)] = item
        if is_container:
            pending += item.values() if isinstance(item, dict) else item
        yield item


def is_lossy(json: Json, visited: Visited | None = None) -> bool:
    """Whether `lossy_paths` would find anything, outside the parts that were visited before."""
    found = False
    for item in parts_of(json, visited):
        if isinstance(item, dict):
            found = found or tag_of(item) in LOSSY or any(MASK in key for key in item)
        else:
            found = found or (type(item) is str and MASK in item)
    return found


def lossy_paths(json: Json, *, counts: Callable[[Json], bool] = bool) -> list[tuple[str, str]]:
    """Where the value is not the original, each with `masked`, `opaque`, `cut` or `cycle`."""
    return list(dict.fromkeys((join(parts), kind) for parts, kind in _losses(json, (), counts)))


def losses_in(json: Json) -> set[tuple[str, str | None]]:
    """The kinds of loss that a value holds, each with its class if it is opaque."""
    found: set[tuple[str, str | None]] = set()

    def note(marker: Json) -> bool:
        found.add(
            (marker[TYPE], str(marker.get(CLASS)).rpartition(":")[2] if marker[TYPE] == OPAQUE else None)
        )
        return False

    in_text = list(_losses(json, (), note))
    return found | {(MASKED, None)} if in_text else found


def listed(lost: list[tuple[str, str]], whole: str = "all of it") -> str:
    """Lossy paths, for a sentence."""
    shown = ", ".join(f"{path or whole} ({kind})" for path, kind in lost[:_LISTED])
    return f"{shown}, and {len(lost) - _LISTED} more" if len(lost) > _LISTED else shown


def _losses(json: Json, path: Parts, counts: Callable[[Json], bool]) -> Iterator[tuple[Parts, str]]:
    if isinstance(json, str):
        if MASK in json:
            yield path, MASKED
    elif (tag := tag_of(json)) in LOSSY:
        if counts(json):
            yield path, str(tag)
    else:
        for parts, item in members(json):
            if parts and isinstance(parts[0], str) and MASK in parts[0]:
                yield (*path, *parts), MASKED
            if isinstance(item, str | dict | list):
                yield from _losses(item, (*path, *parts), counts)


def untagged(json: Json) -> Json:
    """Plain JSON for people, models and queries. Types are dropped, so it cannot be decoded."""
    if isinstance(json, list):
        return [untagged(item) for item in json]
    if not isinstance(json, dict):
        return json
    tag = tag_of(json)
    if tag is None:
        return {key: untagged(item) for key, item in json.items()}
    if tag in LOSSY:
        return MASK if tag == MASKED else f"[{tag} {json[CLASS]}]" if CLASS in json else f"[{tag}]"
    if VALUE not in json:
        fields = {key: untagged(item) for key, item in json.items() if not key.startswith("$")}
        extra = untagged(json.get(EXTRA))
        return fields | extra if isinstance(extra, dict) else fields
    inner = untagged(json[VALUE])
    if tag == "dict" and isinstance(inner, list) and all(isinstance(p, list) and len(p) == 2 for p in inner):
        return {key if isinstance(key, str) else orjson.dumps(key).decode(): item for key, item in inner}
    if tag == "str" and isinstance(inner, list):
        return "".join(part if isinstance(part, str) else "\N{REPLACEMENT CHARACTER}" for part in inner)
    if tag in ("datetime", "time") and isinstance(inner, str):
        return inner.partition("[")[0] or inner
    if tag in ("deque", "defaultdict") and isinstance(inner, dict):
        return inner.get("items")
    return inner
