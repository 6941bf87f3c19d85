"""Reads a live object without running any of the application's code.

No `repr`, property, `__len__`, `__eq__` or `__getattr__` is called, of the object or of its class.
Each method that is used here is taken from a built-in type, so that no override can take its place.
"""

import datetime
import decimal
import enum
import fractions
import pathlib
import types
import uuid
import zoneinfo
from collections import OrderedDict, deque
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

from flightreel.values.markers import MASK, TYPE, Opaque

FIRST_ITEMS, LAST_ITEMS = 16, 8
MOST_KEYS = 50
LONGEST_TEXT = 1000
LONGEST_READ = 4 * LONGEST_TEXT
"""Text is masked before it is cut, since half of a secret is not recognised."""


class Shown(NamedTuple):
    """A value without members. `text` stands as it is; `inner` is the application's, and follows it."""

    text: str
    inner: str | bytes | None = None
    length: int = 0


class Reader(NamedTuple):
    """Has either `show` or `members`."""

    name: str
    show: Callable[[Any], Shown] | None = None
    members: Callable[[Any], tuple[list[Any] | None, list[Any], int]] | None = None
    """Gives the keys and the items that are shown, and how many items there are."""
    form: str = "object"
    holders: Callable[[Any], list[Any]] = lambda value: [value]
    """The objects that refer to the members directly."""
    is_library: bool = False
    """An object of a library's own class, such as a logger, a model or a tool."""


_MRO, _VARS, _NAME = (vars(type)[name].__get__ for name in ("__mro__", "__dict__", "__name__"))
_PLAIN_TEXT = (
    *(datetime.date, datetime.timedelta, decimal.Decimal, fractions.Fraction, uuid.UUID),
    *(pathlib.PosixPath, pathlib.WindowsPath, pathlib.PurePosixPath, pathlib.PureWindowsPath),
)
_ZONES = (type(None), datetime.timezone, zoneinfo.ZoneInfo)
_FIELDS_DECLARED = ("__dataclass_fields__", "__pydantic_fields__", "model_fields", "__attrs_attrs__")
_HIDDEN_FIELDS = ("__", "_sa_", "_flightreel")


def name_of(cls: type) -> str:
    return str(_NAME(cls))


def reader_for(cls: type, is_project_module: Callable[[str], bool]) -> Reader:
    name = name_of(cls)
    if show := _leaf(cls, name):
        return Reader(name, show)
    declared = {key: item for base in reversed(_MRO(cls)) for key, item in _VARS(base).items()}
    fields = declared.get("_fields")
    if issubclass(cls, tuple) and type(fields) is tuple and all(type(each) is str for each in fields):
        return Reader(name, members=lambda value: _named(fields, value))
    for base in (OrderedDict, dict):
        if issubclass(cls, base):
            return Reader(name, members=_mapping(base), form="dict")
    for kind in (list, tuple, deque, set, frozenset):
        if issubclass(cls, kind):
            form = "set" if kind in (set, frozenset) else "tuple" if kind is tuple else "list"
            return Reader(name, members=_sequence(kind), form=form)
    if issubclass(cls, BaseException):
        arguments = vars(BaseException)["args"].__get__
        return Reader(name, members=lambda value: _sequence(tuple)(arguments(value)), form="tuple")
    module = declared.get("__module__")
    is_library = not (cls is types.SimpleNamespace or (type(module) is str and is_project_module(module)))
    is_data = any(key in declared for key in _FIELDS_DECLARED)
    # A library's other objects are clients and connections, which are full of credentials.
    if is_data or not is_library:
        return _fields_reader(name, declared, "_" if is_library else _HIDDEN_FIELDS)._replace(
            is_library=is_library
        )
    return Reader(name, lambda _: Shown(f"<{name}>"), is_library=True)


def _leaf(cls: type, name: str) -> Callable[[Any], Shown] | None:
    if name.endswith(("Secret", "SecretStr", "SecretString", "SecretBytes", "SecretValue")):
        return lambda _: Shown(f"{name}({MASK})")
    if issubclass(cls, enum.Enum):
        return lambda value: Shown(f"{name}.{object.__getattribute__(value, '_name_')}")
    if issubclass(cls, str):
        return lambda value: Shown("", str.__getitem__(value, slice(LONGEST_READ)), str.__len__(value))
    for binary in (bytes, bytearray):
        if issubclass(cls, binary):
            return _binary(binary)
    if issubclass(cls, int):
        return _whole_number
    for number in (float, complex):
        if issubclass(cls, number):
            return lambda value, show=number.__repr__: Shown(show(value))  # type: ignore[misc]
    if any(cls is each for each in _PLAIN_TEXT):
        return lambda value: Shown(name, str(value))
    if issubclass(cls, datetime.datetime) or cls is datetime.time:
        return _moment(name, datetime.time if cls is datetime.time else datetime.datetime)
    if cls is range:
        return lambda value: Shown(repr(value))
    if cls is types.FunctionType:
        return lambda value: Shown(f"<function {value.__name__}>")
    if issubclass(cls, type):
        return lambda value: Shown(f"<class {name_of(value)}>")
    if cls is Opaque:
        return lambda value: Shown(f"<not recorded: {object.__getattribute__(value, '_marker')[TYPE]}>")
    return None


def _binary(base: Any) -> Callable[[Any], Shown]:
    return lambda value: Shown("", bytes(base.__getitem__(value, slice(LONGEST_READ))), base.__len__(value))


def _whole_number(value: int) -> Shown:
    bits = int.bit_length(value)
    return Shown(int.__repr__(value) if bits < 3 * LONGEST_TEXT else f"<int of {bits:,} bits>")


def _moment(name: str, base: Any) -> Callable[[Any], Shown]:
    def show(value: Any) -> Shown:
        zone = type(base.tzinfo.__get__(value))
        return Shown(name, base.isoformat(value)) if any(zone is z for z in _ZONES) else Shown(f"<{name}>")

    return show


def _named(fields: tuple[str, ...], value: Any) -> tuple[list[Any], list[Any], int]:
    items = list(islice(tuple.__iter__(value), min(len(fields), MOST_KEYS)))
    return list(fields[: len(items)]), items, tuple.__len__(value)


def _mapping(base: Any) -> Callable[[Any], tuple[list[Any], list[Any], int]]:
    def members(value: Any) -> tuple[list[Any], list[Any], int]:
        size = dict.__len__(value)
        # An OrderedDict hashes its keys to go through them.
        ordered = base is OrderedDict and all(type(key) is str for key in islice(dict.keys(value), 1000))
        view = base.items(value) if ordered and type(value) is base and size <= 1000 else dict.items(value)
        if size <= MOST_KEYS:
            pairs = list(view)
        else:
            pairs = [*islice(view, MOST_KEYS - LAST_ITEMS), *list(islice(reversed(view), LAST_ITEMS))[::-1]]
        return [pair[0] for pair in pairs], [pair[1] for pair in pairs], size

    return members


def _sequence(base: Any) -> Callable[[Any], tuple[None, list[Any], int]]:
    def members(value: Any) -> tuple[None, list[Any], int]:
        size, items = base.__len__(value), base.__iter__(value)
        if size <= FIRST_ITEMS + LAST_ITEMS or base in (set, frozenset):
            return None, list(islice(items, FIRST_ITEMS + LAST_ITEMS)), size
        if base is deque:
            last = list(islice(deque.__reversed__(value), LAST_ITEMS))[::-1]
        else:
            last = base.__getitem__(value, slice(-LAST_ITEMS, None))
        return None, [*islice(items, FIRST_ITEMS), *last], size

    return members


def _fields_reader(name: str, declared: dict[str, Any], hidden: str | tuple[str, ...]) -> Reader:
    slots = [
        (key, item)
        for key, item in declared.items()
        if type(item) is types.MemberDescriptorType and not key.startswith(hidden)
    ]
    own: Any = declared.get("__dict__")
    has_dict = type(own) is types.GetSetDescriptorType or type(own) is types.MemberDescriptorType

    def members(value: Any) -> tuple[list[Any], list[Any], int]:
        fields = {}
        for key, slot in slots:
            try:
                fields[key] = slot.__get__(value)
            except AttributeError:  # it has not been set
                continue
        for key, item in list(dict.items(own.__get__(value))) if has_dict else ():
            if type(key) is str and not key.startswith(hidden):
                fields[key] = item
        return list(fields)[:MOST_KEYS], list(fields.values())[:MOST_KEYS], len(fields)

    if has_dict:
        return Reader(name, members=members, holders=lambda value: [value, own.__get__(value)])
    return Reader(name, members=members)
