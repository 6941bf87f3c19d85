"""Notices that a value has changed in place, far more cheaply than encoding it again.

It compares what each mutable part refers to, by identity: `==` would confuse 1 with True, and
would run the application's code.
"""

import datetime
import decimal
import enum
import pathlib
import types
import uuid
from collections.abc import Sequence
from gc import get_referents
from itertools import chain
from operator import is_not
from typing import Any

_ATOM, _FROZEN, _SIZED, _DICT, _RECORD, _UNKNOWN = range(6)
_ATOMS = (
    *(str, bytes, int, float, complex, range, type, types.NoneType, types.FunctionType),
    *(datetime.date, datetime.time, datetime.timedelta, decimal.Decimal),
    *(enum.Enum, pathlib.PurePath, uuid.UUID),
)
_MAX_DEPTH = 32
_MAX_PARTS = 200_000
_MAX_TYPES = 4096


class _Roles(dict[type, int]):
    def __missing__(self, kind: type) -> int:
        if len(self) > _MAX_TYPES:
            self.clear()
        role = self[kind] = _role(kind)
        return role


def _role(kind: type) -> int:
    if issubclass(kind, _ATOMS):
        return _ATOM
    if kind is dict:
        return _DICT
    if kind in (list, set):
        return _SIZED
    if issubclass(kind, tuple | frozenset):
        return _FROZEN
    if hasattr(kind, "__pydantic_fields_set__") or hasattr(kind, "__dataclass_fields__"):
        return _RECORD
    return _UNKNOWN


_roles = _Roles()


class Watch:
    """The mutable parts of some values, and what they held."""

    __slots__ = ("dicts", "held", "keys", "lengths", "parts", "sized")

    def __init__(self, parts: list[Any], sized: list[Any], dicts: list[Any]) -> None:
        self.parts, self.sized, self.dicts = parts, sized, dicts
        self.held = get_referents(*parts)
        # The collector does not report text keys, nor where one part ends and the next begins.
        self.keys = list(chain.from_iterable(dicts))
        self.lengths = list(map(len, sized))

    def unchanged(self) -> bool:
        return (
            same(get_referents(*self.parts), self.held)
            and list(map(len, self.sized)) == self.lengths
            and same(list(chain.from_iterable(self.dicts)), self.keys)
        )

    def joined(self, other: "Watch") -> "Watch":
        return Watch(self.parts + other.parts, self.sized + other.sized, self.dicts + other.dicts)


def same(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and not any(map(is_not, these, those))


def watch(level: Sequence[Any]) -> Watch | None:
    """None if the values hold something, such as an array, that can change unseen."""
    parts: list[Any] = []
    sized: list[Any] = []
    dicts: list[Any] = []
    for _ in range(_MAX_DEPTH):
        level = [item for item in level if _roles[type(item)]]
        if not level:
            return Watch(parts, sized, dicts)
        for item in level:
            role = _roles[type(item)]
            if role == _UNKNOWN:
                return None
            if role == _DICT:
                dicts.append(item)
            if role in (_SIZED, _DICT):
                sized.append(item)
        parts += level
        level = get_referents(*level)
        if len(parts) + len(level) > _MAX_PARTS:
            break
    return None
