"""The differences between two tagged JSON values, by path."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from flightreel.core.spanformat import Json
from flightreel.values.markers import LOSSY, TYPE, UNSET, VALUE, tag_of
from flightreel.values.paths import Parts, join


@dataclass(frozen=True)
class Change:
    path: str
    before: Json
    after: Json
    kind: Literal["changed", "added", "removed"] = "changed"
    """Tells an absent side, which reads None, from a null."""


def diff(before: Json, after: Json) -> list[Change]:
    return list(_changes(before, after, ()))


def same(before: Json, after: Json) -> bool:
    """Equality in which `true` is not `1`."""
    return before is after or (before == after and _has_same_truths(before, after))


def hash_of(json: Json) -> int:
    """Equal for equal values, within one process."""
    if isinstance(json, dict):
        return hash(frozenset((key, hash_of(item)) for key, item in json.items()))
    return hash(tuple(map(hash_of, json)) if isinstance(json, list) else json)


def _has_same_truths(before: Json, after: Json) -> bool:
    """Of two that are equal. It writes nothing out, since a value may hold a large part many times."""
    pending = [(before, after)]
    while pending:
        old, new = pending.pop()
        if isinstance(old, dict):
            old, new = old.values(), list(map(new.__getitem__, old))
        elif not isinstance(old, list):
            old, new = [old], [new]
        for one, other in zip(old, new, strict=True):
            if one is other or type(one) is str:
                continue
            if isinstance(one, dict | list):
                pending.append((one, other))
            elif type(one) is bool or type(other) is bool:
                return False
    return True


def _changes(before: Json, after: Json, path: Parts) -> Iterator[Change]:
    if same(before, after):
        return
    if isinstance(before, list) and isinstance(after, list):
        yield from _list_changes(before, after, path)
    elif isinstance(before, dict) and isinstance(after, dict) and _alike(before, after):
        for key in before | after:
            inner = path if key == VALUE and TYPE in before else (*path, key)
            if key == UNSET and TYPE in before:
                continue
            if key not in after:
                yield Change(join(inner), before[key], None, "removed")
            elif key not in before:
                yield Change(join(inner), None, after[key], "added")
            else:
                yield from _changes(before[key], after[key], inner)
    else:
        yield Change(join(path), before, after)


def _alike(before: dict[str, Json], after: dict[str, Json]) -> bool:
    """Whether to compare member by member. A date or a decimal changes as a whole."""
    tag = tag_of(before)
    if tag != tag_of(after) or tag in LOSSY or tag == "str":
        return False
    return tag is None or isinstance(before.get(VALUE, []), dict | list)


def _list_changes(before: list[Json], after: list[Json], path: Parts) -> Iterator[Change]:
    """Sets the common end aside, so that one insertion is one change."""
    old, new = len(before), len(after)
    while old and new and old != new and same(before[old - 1], after[new - 1]):
        old, new = old - 1, new - 1
    for index in range(max(old, new)):
        if index >= new:
            yield Change(join((*path, index)), before[index], None, "removed")
        elif index >= old:
            yield Change(join((*path, index)), None, after[index], "added")
        else:
            yield from _changes(before[index], after[index], (*path, index))
