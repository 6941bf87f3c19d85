"""The project's methods that a call such as `thing.fee()` may mean, where no name says what `thing` is."""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary

from flightreel.values.sources import Source, source_of

Methods = dict[str, list[tuple[object, type]]]
"""By name: each method, with the class that defines it."""

Caller = tuple[frozenset[str], dict[str, Any]]
"""The names that a function uses, and its globals."""

MOST_REMOVES, _MOST_METHODS = 3, 40
"""Unbounded, a common name such as `run` would lead to every file of a large project."""
_KINDS = (FunctionType, staticmethod, classmethod, property, functools.cached_property)
_OF_BUILTINS = frozenset(name for cls in (dict, list, set, str) for name in dir(cls))
"""A call of one of these is nearly always on plain data."""

_known: WeakKeyDictionary[Source, Methods] = WeakKeyDictionary()


def possibly_called(callers: list[Caller], is_project: Callable[[str], bool]) -> list[tuple[object, type]]:
    """Rare names go first, and the order of `callers` makes no difference."""
    by_name: dict[str, set[tuple[object, type]]] = defaultdict(set)
    for names, namespace in callers:
        source = source_of(namespace.get("__file__") or "")
        known = _within_reach(namespace, source, is_project)
        for name in names:
            if name in known and name not in source.named and name not in source.imports:
                by_name[name].update(known[name])
    found: list[tuple[object, type]] = []
    for name in sorted(by_name, key=lambda name: (len(by_name[name]), name)):
        if len(found) + len(by_name[name]) <= _MOST_METHODS:
            found += by_name[name]
    return found


def _within_reach(namespace: dict[str, Any], source: Source, is_project: Callable[[str], bool]) -> Methods:
    """Those of the classes in a module, and in the project's modules that it imports, at any remove.

    Only top-level statements count, so that every process of the program finds the same.
    """
    if source not in _known:
        found: Methods = defaultdict(list)
        own = [namespace.get(name) for name in (*source.named, *source.imports)]
        for cls in _classes(own, namespace.get("__name__", ""), is_project):
            for name, member in list(vars(cls).items()):
                if type(member) in _KINDS and name not in _OF_BUILTINS and not name.startswith("__"):
                    found[name].append((member, cls))
        _known[source] = dict(found)
    return _known[source]


def _classes(pending: list[Any], home: str, is_project: Callable[[str], bool]) -> Iterator[type]:
    modules, classes = {home: True}, set()
    while pending:
        value = pending.pop()
        kind = type(value)  # `isinstance` would wake a lazy proxy
        is_definition = issubclass(kind, type | FunctionType)
        module = value.__name__ if kind is ModuleType else (value if is_definition else kind).__module__
        if type(module) is not str:
            continue
        if module not in modules:
            modules[module] = is_project(module)
            if modules[module] and module != "__main__":
                pending += _members(module)
        if modules[module] and issubclass(kind, type) and id(value) not in classes:
            classes.add(id(value))
            yield value


def _members(module: str) -> list[Any]:
    """Without a package's submodules, of which each process may have loaded others."""
    return [
        value
        for value in list(getattr(sys.modules.get(module), "__dict__", {}).values())
        if issubclass(type(value), type | FunctionType)
        or (type(value) is ModuleType and not value.__name__.startswith(f"{module}."))
    ]
