"""Notices that a value has changed in place, far more cheaply than encoding it again.

It compares what each mutable part refers to, by identity: `==` would confuse 1 with True, and
would run the application's code.
"""

import collections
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

from flightreel.values import records

_ATOM, _DICT, _COLLECTION, _FIXED, _MESSAGE, _MODEL, _RECORD, _UNKNOWN = range(8)
_ATOMS = (
    *(str, bytes, int, float, complex, range, type, types.NoneType, types.FunctionType),
    *(datetime.date, datetime.time, datetime.timedelta, decimal.Decimal),
    *(enum.Enum, pathlib.PurePath, uuid.UUID),
)
_SHALLOW = 3
_MAX_DEPTH = 64
_MAX_HELD = 2_000_000
_MAX_TYPES = 1000


class _Roles(dict[type, int]):
    def __missing__(self, kind: type) -> int:
        if len(self) > _MAX_TYPES:  # classes made per request must not pile up
            self.clear()
        role = self[kind] = _role(kind)
        return role


def _role(kind: type) -> int:
    if issubclass(kind, _ATOMS):
        return _ATOM
    if kind in (dict, collections.OrderedDict, collections.defaultdict):
        return _DICT
    if kind in (list, set, collections.deque):
        return _COLLECTION
    if issubclass(kind, tuple | frozenset):
        return _FIXED
    if issubclass(kind, dict | list | set | BaseException):
        return _UNKNOWN
    if records.is_model(kind):
        return _MESSAGE if records.is_message(kind) else _MODEL
    if records.layout_for(kind):
        return _RECORD if kind.__dictoffset__ else _FIXED
    return _UNKNOWN


_roles = _Roles()


class Watch:
    """The mutable parts of some values, and what they held."""

    __slots__ = ("dicts", "empty", "held", "keys", "lengths", "parts", "sized")

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.held: list[Any] = []
        self.empty: list[Any] = []
        # `get_referents` shows neither text keys, nor where one part ends and the next begins.
        self.dicts: list[Any] = []
        self.keys: list[Any] = []
        self.sized: list[Any] = []
        self.lengths: list[int] = []

    def unchanged(self) -> bool:
        if any(self.empty) or not same(get_referents(*self.parts), self.held):
            return False
        return not self.sized or (
            list(map(len, self.sized)) == self.lengths and same(list(chain(*self.dicts)), self.keys)
        )

    def joined(self, other: "Watch") -> "Watch":
        both = Watch()
        for name in self.__slots__:
            setattr(both, name, getattr(self, name) + getattr(other, name))
        return both


def same(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and not any(map(is_not, these, those))


def watch(items: Sequence[Any]) -> Watch | None:
    """None if the items hold something, such as an array, that can change unseen."""
    try:
        return _watch(items)
    except (AttributeError, RuntimeError):  # half built, or being changed by another thread
        return None


def _watch(level: Sequence[Any]) -> Watch | None:
    found = Watch()
    roles, empty = _roles, found.empty
    namespaces: set[int] = set()
    seen: set[int] = set()
    for depth in range(_MAX_DEPTH):
        parts, messages = [], []
        for item in level:
            role = roles[type(item)]
            if not role:
                continue
            if role <= _COLLECTION and not item:
                empty.append(item)
                continue
            if depth >= _SHALLOW:  # ends cycles
                if id(item) in seen:
                    continue
                seen.add(id(item))
            if role == _MESSAGE and not (item.__pydantic_extra__ or item.__pydantic_private__):
                # Most of a state. Which of its fields were set is not recorded, so only they are entered.
                messages.append(item)
                parts.append(item.__dict__)
                empty += item.__pydantic_extra__, item.__pydantic_private__
                continue
            parts.append(item)
            if role in (_MESSAGE, _MODEL):
                # Their keys and sizes follow from what they hold.
                namespaces.add(id(item.__dict__))
                namespaces.add(id(item.__pydantic_fields_set__))
            elif role == _RECORD:
                vars(item)  # it is made on first use, which would later look like a change
            elif role == _UNKNOWN:
                return None
            elif role != _FIXED and id(item) not in namespaces:
                found.sized.append(item)
                found.lengths.append(len(item))
                if role == _DICT:
                    found.dicts.append(item)
                    found.keys += item
        if not parts:
            return found
        level = get_referents(*parts)
        found.parts += parts + messages
        found.held += level + get_referents(*messages)
        if len(found.held) > _MAX_HELD:
            break
    return None
