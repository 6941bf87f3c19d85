"""The methods that a tool calls on objects which it was given, and whose classes its code never names.

They are found on the live objects while recording, and by their names in a replay, where the
objects themselves may be missing.
"""

import functools
import inspect
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any
from weakref import WeakKeyDictionary

from flightreel.values import fingerprint
from flightreel.values.code_walk import in_project
from flightreel.values.methods import OF_OPERATORS, is_generated
from flightreel.values.names import find_class, type_name

Methods = dict[str, str]
"""By `module:Class.method`: the hash of its code."""

_known: WeakKeyDictionary[FunctionType, dict[tuple[type, ...], Methods]] = WeakKeyDictionary()


def methods_used(tool: Any) -> Methods:
    given = []
    while isinstance(tool, functools.partial):
        given += [*tool.args, *tool.keywords.values()]
        tool = tool.func
    fn, instance = fingerprint.unbound(tool)
    if fn is None:
        return {}
    known = _known.setdefault(fn, {})
    key = (type(instance), *map(type, given))
    if key not in known:
        for cell in inspect.unwrap(fn).__closure__ or ():
            with suppress(ValueError):  # an empty cell
                given.append(cell.cell_contents)
        known[key] = _search(fn, instance, given)
    return known[key]


def have_changed(recorded: Methods) -> bool:
    """A class that this process has not loaded says nothing."""
    for name, digest in recorded.items():
        owner, _, method = name.rpartition(".")
        if cls := find_class(owner):
            today = inspect.getattr_static(cls, method, None)
            if type(today) is not FunctionType or fingerprint.reach(today, cls).digest != digest:
                return True
    return False


def _search(fn: FunctionType, instance: object, given: list[Any]) -> Methods:
    start = fingerprint.reach(fn, None if instance is None else type(instance)).names
    pending = [(each, start) for each in (instance, *given)]
    found: Methods = {}
    seen = set()
    while pending:
        holder, names = pending.pop()
        cls = type(holder)
        if (id(holder), names) in seen or not in_project(cls.__module__, fn):
            continue
        seen.add((id(holder), names))
        for name in names | OF_OPERATORS:
            if type(method := inspect.getattr_static(cls, name, None)) is not FunctionType:
                member = inspect.getattr_static(holder, name, None)
                pending.append((member.__self__ if type(member) is MethodType else member, names))
            elif holder is not instance and not is_generated(method):
                reached = fingerprint.reach(method, cls)
                found[f"{type_name(cls)}.{name}"] = reached.digest
                pending.append((holder, reached.names))
    return found
