"""The project's methods that a call such as `thing.fee()` may mean, where no name says what `thing` is."""

import ast
import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from types import FunctionType, ModuleType
from typing import Any, cast
from weakref import WeakKeyDictionary

from flightreel.values import origins
from flightreel.values.sources import Definition, Source, describe_statement, namespace_of, source_in

Methods = dict[str, list[tuple[object, type]]]
"""By name: each method, with the class that defines it."""

Caller = tuple[frozenset[str], dict[str, Any]]
"""The names that a function uses, and its globals."""

MOST_REMOVES, _MOST_METHODS = 3, 40
"""Unbounded, a common name such as `run` would lead to every file of a large project."""
_KINDS = (FunctionType, staticmethod, classmethod, property, functools.cached_property)
_OF_BUILTINS = frozenset(name for cls in (dict, list, set, str) for name in dir(cls))
"""A call of one of these is nearly always on plain data."""

_OPERATORS = (
    "call getattr getitem setitem delitem contains iter next len bool str format enter exit "
    "aiter anext aenter aexit await eq lt le gt ge add sub mul truediv neg round int float"
)
OF_OPERATORS = frozenset(f"__{name}__" for name in _OPERATORS.split())
"""Code calls these without naming them."""

_known: WeakKeyDictionary[Source, Methods] = WeakKeyDictionary()


def possibly_called(callers: list[Caller], is_project: Callable[[str], bool]) -> list[tuple[object, type]]:
    """Rare names go first, and the order of `callers` makes no difference."""
    by_name: dict[str, set[tuple[object, type]]] = defaultdict(set)
    for names, namespace in callers:
        source = source_in(namespace)
        known = within_reach(namespace, is_project)
        for name in names:
            if name in known and name not in source.named and name not in source.imports:
                by_name[name].update(known[name])
    found: list[tuple[object, type]] = []
    for name in sorted(by_name, key=lambda name: (len(by_name[name]), name)):
        if len(found) + len(by_name[name]) <= _MOST_METHODS:
            found += by_name[name]
    return found


def of_class(cls: type, names: Collection[str], is_project: Callable[[str], bool]) -> Iterator[object]:
    """Its methods of these names, overridden ones too, and those of its operators and validators."""
    wanted = {*names, *OF_OPERATORS}
    if marked := vars(cls).get("__pydantic_decorators__"):
        wanted.update(getattr(marked, "field_validators", ()), getattr(marked, "model_validators", ()))
    for base in cls.__mro__:
        for name, member in list(vars(base).items()) if is_project(base.__module__) else ():
            if name in wanted and type(member) in _KINDS and not is_generated(member):
                yield member


def is_generated(member: object) -> bool:
    """True of the methods that dataclasses and the like write, which vary with Python's version."""
    return isinstance(member, FunctionType) and member.__code__.co_filename.startswith("<")


def annotated(
    definition: Definition | ast.Lambda, namespace: dict[str, Any], is_project: Callable[[str], bool]
) -> list[type]:
    """The project's classes that its parameters are said to be, or to hold, as in `RunContext[Deps]`."""
    found: list[type] = []
    pending: list[tuple[ast.AST, dict[str, Any]]] = [(definition.args, namespace)]
    while pending:
        tree, namespace = pending.pop()
        for name in sorted(describe_statement(tree)[1]):
            cls = namespace.get(name)
            if issubclass(type(cls), type) and cls not in found and is_project(cls.__module__):
                found.append(cast(type, cls))
                source = source_in(home := namespace_of(cls.__module__))
                own = found[-1].__name__
                parts = (*source.class_bodies.get(own, ()), *origins.constructors_of(source, own))
                pending += [(part, home) for part in parts]
    return found


def within_reach(namespace: dict[str, Any], is_project: Callable[[str], bool]) -> Methods:
    """Those of the classes in a module, and in the project's modules that it imports, at any remove.

    Only top-level statements count, so that every process of the program finds the same.
    """
    if (source := source_in(namespace)) not in _known:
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
        for value in list(namespace_of(module).values())
        if issubclass(type(value), type | FunctionType)
        or (type(value) is ModuleType and not value.__name__.startswith(f"{module}."))
    ]
