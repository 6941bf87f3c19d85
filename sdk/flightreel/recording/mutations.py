"""Notices that a value has changed in place, far more cheaply than encoding it again.

It compares what each mutable part refers to, by identity: `==` would confuse 1 with True, and
would run the application's code. Only messages of plain text, and arrays, are compared with a copy.
"""

import collections
import datetime
import decimal
import enum
import pathlib
import sys
import types
import uuid
from collections.abc import Callable, Sequence
from functools import lru_cache
from gc import get_referents
from itertools import chain, starmap
from operator import is_not, itemgetter
from typing import Any

from flightreel.values import records
from flightreel.values.budget import MAX_SIZE

_ATOM, _DICT, _COLLECTION, _FIXED, _MESSAGE, _MODEL, _RECORD, _ARRAY, _UNKNOWN = range(9)
_ATOMS = (
    *(str, bytes, int, float, complex, range, type, types.NoneType, types.FunctionType),
    *(datetime.date, datetime.time, datetime.timedelta, decimal.Decimal),
    *(enum.Enum, pathlib.PurePath, uuid.UUID),
)
_TEXT = frozenset({str, types.NoneType})
_EMPTY: dict[str, Any] = {}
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
    if kind.__module__ == "numpy":
        numpy = sys.modules["numpy"]
        if issubclass(kind, (numpy.number, numpy.bool_)):
            return _ATOM
        return _ARRAY if kind is numpy.ndarray else _UNKNOWN
    if records.is_model(kind):
        return _MESSAGE if records.is_message(kind) else _MODEL
    if records.layout_for(kind):
        return _RECORD if kind.__dictoffset__ else _FIXED
    return _UNKNOWN


_roles = _Roles()


class Watch:
    """The mutable parts of some values, and what they held."""

    __slots__ = (
        "arrays",
        "copies",
        "dicts",
        "empty",
        "held",
        "keys",
        "lengths",
        "messages",
        "parts",
        "sized",
    )

    def __init__(self) -> None:
        self.parts: list[Any] = []
        self.held: list[Any] = []
        self.empty: list[Any] = []
        # `get_referents` shows neither text keys, nor where one part ends and the next begins.
        self.dicts: list[Any] = []
        self.keys: list[Any] = []
        self.sized: list[Any] = []
        self.lengths: list[int] = []
        self.messages: list[Any] = []
        """Those that hold only text and empty fields, as most do."""
        self.copies: list[Any] = []
        self.arrays: list[tuple[Any, Any, tuple[int, ...], bytes]] = []

    def unchanged(self) -> bool:
        try:
            if self.messages and get_referents(*self.messages) != self.copies:
                return False
        except Exception:  # a field now holds something that cannot be compared
            return False
        if self.arrays and not all(starmap(_holds, self.arrays)):
            return False
        if not (self.parts or self.empty):
            return True
        if any(self.empty) or not same(get_referents(*self.parts), self.held):
            return False
        # Keys that are not text were among the referents.
        return not self.sized or (
            list(map(len, self.sized)) == self.lengths and list(chain(*self.dicts)) == self.keys
        )

    def extend(self, other: "Watch") -> None:
        """Whoever holds this watch already may now hear of more changes than concern it, never of fewer."""
        for name in self.__slots__:
            if added := getattr(other, name):
                getattr(self, name).extend(added)


def same(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and not any(map(is_not, these, those))


def _holds(array: Any, dtype: Any, shape: tuple[int, ...], content: bytes) -> bool:
    if array.shape != shape or array.dtype != dtype:
        return False
    return content.startswith(array if array.flags.c_contiguous else array.tobytes())  # `==` would copy


@lru_cache(maxsize=_MAX_TYPES)
def _blank(cls: Any) -> tuple[dict[str, Any], Callable[[Any], Any]]:
    """Of a class of messages: the fields that are empty by default, and a reader of all others."""
    kinds = records.empty_kinds(cls)
    empty: dict[str, Any] = {name: kind() for name, kind in kinds if kind and kind in (list, dict)}
    return empty, itemgetter(*(name for name, _ in kinds if name not in empty))


def _watch_plain(message: Any, found: Watch) -> bool:
    """Whether the message holds only text and empty fields. One comparison then checks many of them."""
    fields = message.__dict__
    kind: Any = type(message)
    empty, others = _blank(kind)
    copy = fields | empty
    if not _TEXT.issuperset(map(type, others(copy))) or copy != fields:
        return False
    found.messages.append(message)
    for part in get_referents(message):
        found.copies.append(copy if part is fields else _EMPTY if type(part) is dict else part)
    return True


def watch(items: Sequence[Any]) -> Watch | None:
    """None if the items hold something, such as a data frame, that can change unseen."""
    try:
        return _watch(items)
    except Exception:  # half built, or being changed by another thread
        return None


def _watch(level: Sequence[Any]) -> Watch | None:
    found = Watch()
    roles, empty = _roles, found.empty
    namespaces: set[int] = set()
    seen: set[int] = set()
    room = MAX_SIZE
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
                if _watch_plain(item, found):
                    continue
                # Most of a state. Which of its fields were set is not recorded, so only they are entered.
                messages.append(item)
                parts.append(item.__dict__)
                empty += item.__pydantic_extra__, item.__pydantic_private__
                continue
            if role == _ARRAY:
                room -= item.nbytes
                if room < 0 or item.dtype.kind not in "biufc":
                    return None
                found.arrays.append((item, item.dtype, item.shape, item.tobytes()))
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
