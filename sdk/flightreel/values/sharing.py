"""Keeps track of an object that a value holds in two places, which JSON would turn into two copies."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from flightreel.values import own_classes, records
from flightreel.values.diff import same
from flightreel.values.encoder import encode
from flightreel.values.paths import Parts

ENTRY_SHARED = "shared"
"""In a step's entry: pairs of places at which its input holds one and the same object."""

_DEPTH, _WIDTH, _MOST = 4, 64, 256
_ATOMS = frozenset({str, int, float, bool, type(None)})


def shared(value: Any) -> list[list[list[str | int]]]:
    """Looks only at the outer levels, since it runs for every node."""
    if type(value) is dict and len(value) <= _WIDTH:
        inner = None
        for item in value.copy().values():
            if type(item) not in _ATOMS:
                if inner is not None:
                    break
                inner = item
        else:
            if inner is None or not _members(inner):
                return []
    first: dict[int, Parts] = {}
    found = []
    pending: list[tuple[Parts, Any]] = [((), value)]
    for path, holder in pending:
        for key, item in _members(holder):
            if type(item) in _ATOMS or type(key) not in (str, int) or not _is_mutable(type(item)):
                continue
            place = (*path, key)
            if (earlier := first.setdefault(id(item), place)) is not place:
                found.append([list(earlier), list(place)])
            elif item is not value and len(place) < _DEPTH and len(pending) < _MOST:
                pending.append((place, item))
    return found


def shared_among(values: Sequence[Any]) -> list[list[list[str | int]]]:
    """Like `shared`, for a list of any length, and only of its items and their own members."""
    first: dict[int, list[str | int]] = {}
    found = []
    for at, value in enumerate(values):
        members = () if id(value) in first else _members(value)
        places: list[tuple[list[str | int], Any]] = [([at], value)]
        places += (([at, key], item) for key, item in members if type(key) in (str, int))
        for place, item in places:
            if type(item) in _ATOMS or not _is_mutable(type(item)):
                continue
            if (earlier := first.setdefault(id(item), place)) is not place:
                found.append([earlier, place])
    return found


def relink(value: Any, pairs: Iterable[Sequence[Sequence[str | int]]] | None, *, edited: bool = True) -> None:
    """Makes each pair of places one object again, unless an edit has made them differ."""
    for earlier, (*path, key) in pairs or ():
        with suppress(LookupError, TypeError):
            one, holder = _at(value, earlier), _namespace(_at(value, path))
            if type(one) is type(holder[key]) and (not edited or same(encode(one), encode(holder[key]))):
                holder[key] = one


@own_classes.per_class
def _is_mutable(cls: type) -> bool:
    """Messages are most of a state, and are replaced rather than changed."""
    if cls in (dict, list, set):
        return True
    if issubclass(cls, tuple | BaseException) or records.is_message(cls):
        return False
    return bool(records.layout_for(cls) or own_classes.may_be_data(cls))


def _members(holder: Any) -> Iterable[tuple[Any, Any]]:
    if type(holder) not in (dict, list):
        if not _is_mutable(type(holder)):
            return ()
        holder = _namespace(holder)
    if type(holder) is dict and len(holder) <= _WIDTH:
        return holder.copy().items()
    is_worth_it = type(holder) is list and 0 < len(holder) <= _WIDTH and _is_mutable(type(holder[0]))
    return enumerate(holder.copy()) if is_worth_it else ()


def _namespace(holder: Any) -> Any:
    if issubclass(type(holder), dict | list):
        return holder
    return object.__getattribute__(holder, "__dict__") if type(holder).__dictoffset__ else None


def _at(value: Any, path: Sequence[str | int]) -> Any:
    for key in path:
        value = _namespace(value)[key]
    return value
