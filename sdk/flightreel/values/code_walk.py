"""Finds the project's code and values that a function can reach."""

import ast
import functools
import inspect
import re
import sys
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from types import FunctionType, MethodType, ModuleType
from typing import Any

from flightreel.core import code_origin
from flightreel.values import methods, origins
from flightreel.values.computed_names import Lookup, lookups_in
from flightreel.values.constants import Constants
from flightreel.values.lazy_imports import LazyImports, absolute
from flightreel.values.library_settings import settings_of
from flightreel.values.sources import (
    describe_code,
    describe_statement,
    namespace_of,
    nested,
    source_in,
    source_of,
)


def in_project(module: str | None, root: FunctionType, path: str | None = None) -> bool:
    """Whether a module is the project's, as seen from its function `root`."""
    path = path or getattr(sys.modules.get(module or ""), "__dict__", {}).get("__file__")
    return code_origin.is_project(module, path, inspect.unwrap(root).__module__)


class Walk:
    """Collects the text of all the project code that a function can reach by name."""

    def __init__(self, root: FunctionType, owner: type | None, holder: object = None) -> None:
        """With `holder`, only what that instance or partial holds."""
        self.texts: set[str] = set()
        self.names: set[str] = set()
        self.words: set[str] = set()
        self._root = root
        self._seen: set[object] = set()
        self._queue: list[tuple[object, type | None]] = [(root, owner)] if holder is None else []
        self._later: list[Callable[[], object]] = []
        self._callers: list[methods.Caller] = []
        self._imports = LazyImports(
            lambda module, path: in_project(module, root, path), lambda text: self.texts.add(text)
        )
        self._constants = Constants(
            self._in_project, _written_in, lambda code: self._queue.append((code, None))
        )
        self._follow()
        first, self.texts = self.texts, set()
        if type(holder) is functools.partial:
            self._queue.append((holder, None))
        elif holder is not None and self._in_project(type(holder).__module__):
            self.texts.update(self._constants.of_instance(holder))
        elif holder is not None:
            self._values(settings_of(holder))
        self._follow_all()
        for _ in range(methods.MOST_REMOVES):
            callers, self._callers = self._callers, []
            self._queue += methods.possibly_called(callers, self._in_project)
            self._follow_all()
        self.texts, self.more = first, self.texts - first

    def _follow_all(self) -> None:
        while self._later or self._queue:
            self._follow()
            if self._later:
                self._later.pop()()

    def _follow(self) -> None:
        while self._queue:
            value, owner = self._queue.pop()
            if isinstance(value, staticmethod | classmethod | MethodType):
                value = value.__func__
            elif isinstance(value, property):
                self._then((value.fset, value.fdel), owner)
                value = value.fget
            elif isinstance(value, functools.cached_property) and owner:
                self._then([value.func], owner)
            if isinstance(value, FunctionType):
                self._function(value, owner)
            elif isinstance(value, type):
                self._class(value)
            elif isinstance(value, functools.partial):
                self._queue.append((value.func, None))
                if self._first_visit(value):
                    self._values([*enumerate(value.args), *value.keywords.items()])
                    if type(value.func) is MethodType:
                        self._values([("self", value.func.__self__)])
            elif wrapped := inspect.getattr_static(value, "__wrapped__", None):
                self._queue.append((wrapped, owner))

    def _then(self, members: Iterable[object], owner: type | None) -> None:
        """Follows them for the second part of the hash, since the first must stay as 0.1 made it."""
        self._later.append(lambda: self._queue.extend((member, owner) for member in members))

    def _values(self, fields: Iterable[tuple[Any, Any]], state: Collection[str] = (), of: str = "") -> None:
        self._later.append(
            lambda: self.texts.update(of + each for each in self._constants.named(fields, state))
        )

    def _statements(self, statements: Iterable[ast.AST], namespace: dict[str, Any]) -> None:
        def add() -> None:
            for statement in statements:
                text, names = describe_statement(statement)
                self.texts.add(text)
                self.words.update(names)
                for used in sorted(names):
                    self._global(namespace, used, names)

        self._later.append(add)

    def _given_to(self, fn: FunctionType) -> None:
        """Its closure, its defaults and its decorators' arguments."""
        code = fn.__code__
        source = source_of(code.co_filename)
        fields: list[tuple[Any, Any]] = [
            *enumerate(fn.__defaults__ or ()),
            *(fn.__kwdefaults__ or {}).items(),
            *_closure(fn),
        ]
        self._values(fields, source.state, of=code.co_name)
        self._statements(origins.of_closure(source, code) if code.co_freevars else (), fn.__globals__)
        self._statements(source.decorators.get(code.co_firstlineno, ()), fn.__globals__)
        for each in nested(code):
            self.words.update(each.co_varnames, *map(_texts_in, each.co_consts))

    def _first_visit(self, key: object) -> bool:
        first = key not in self._seen
        self._seen.add(key)
        return first

    def _in_project(self, module: str | None) -> bool:
        return in_project(module, self._root)

    def _function(self, fn: FunctionType, owner: type | None) -> None:
        # Python 3.14 writes `__annotate__`, whose closure holds all of its class, addresses included.
        if fn.__code__.co_name == "__annotate__" or not self._first_visit((fn, owner)):
            return
        self._queue.append((fn.__dict__.get("__wrapped__"), owner))
        closure = _closure(fn)
        self._queue += [
            (each, owner) for _, each in closure if type(each) in (FunctionType, functools.partial)
        ]
        if not self._in_project(fn.__globals__.get("__name__")):
            if fn is self._root:  # a library's factory made it, as `create_retriever_tool` does
                self._values([(name, each) for name, each in closure if settings_of(each)])
            return
        text, names = describe_code(fn.__code__, fn.__code__.co_filename)
        self.texts.add(text)
        self.names.update(names)
        self._given_to(fn)
        self._callers.append((names, fn.__globals__))
        for definition in source_of(fn.__code__.co_filename).definitions.get(fn.__code__.co_firstlineno, ()):
            self._imports.follow(definition, fn.__globals__.get("__package__") or "", names)
            for lookup in lookups_in(definition):
                self._later.append(functools.partial(self._looked_up, lookup, fn, owner, names))
            for cls in methods.annotated(definition, fn.__globals__, self._in_project):
                self._of_parameter(cls, names)
        for name in sorted(names):
            self._global(fn.__globals__, name, names)
            if owner:
                self._queue.append((inspect.getattr_static(owner, name, None), owner))
        if owner:
            self._of_owner(owner, names)

    def _of_owner(self, owner: type, names: frozenset[str]) -> None:
        """The methods behind `super()` and behind operators, and what makes the attributes that it reads."""
        self._then(methods.of_class(owner, names, self._in_project), owner)
        for base in owner.__mro__:
            if self._in_project(base.__module__):
                namespace = namespace_of(base.__module__)
                self._statements(origins.of_attributes(source_in(namespace), base.__name__, names), namespace)

    def _of_parameter(self, cls: type, names: frozenset[str]) -> None:
        """The methods and the defaults that a function uses of a class which it names only as a type."""
        self._then(methods.of_class(cls, names, self._in_project), cls)
        namespace = namespace_of(cls.__module__)
        body = source_in(namespace).class_bodies.get(cls.__name__, ())
        self._statements(origins.defaults_among(body, names), namespace)

    def _looked_up(self, lookup: Lookup, fn: FunctionType, owner: type | None, names: frozenset[str]) -> None:
        if lookup.is_import:
            self._imports.follow_computed(lookup, names)
            return
        namespace = fn.__globals__ if lookup.holder == "" else None
        holder = fn.__globals__.get(lookup.holder or "")
        if type(holder) is ModuleType and self._in_project(holder.__name__):
            namespace = vars(holder)
        if namespace is not None:
            source = source_in(namespace)
            for name in lookup.among({*source.named, *source.set_up, *source.imports}):
                self._global(namespace, name, names)
        elif owner and (lookup.holder,) == fn.__code__.co_varnames[:1]:
            self._then(methods.of_class(owner, lookup.among(dir(owner)), self._in_project), owner)
        elif lookup.start:
            known = methods.within_reach(fn.__globals__, self._in_project)
            self._callers.append((frozenset(lookup.among(known)), fn.__globals__))

    def _class(self, cls: type) -> None:
        if self._first_visit(cls) and self._in_project(cls.__module__):
            members = (*vars(cls).values(), *cls.__bases__)
            self._queue.extend((member, None) for member in members if not methods.is_generated(member))
            namespace = namespace_of(cls.__module__)
            self._statements(source_in(namespace).class_bodies.get(cls.__name__, ()), namespace)
            self._later.append(lambda: self.texts.update(self._constants.of_class(cls)))

    def _global(self, namespace: dict[str, Any], name: str, attributes: frozenset[str]) -> None:
        if name not in namespace or not self._first_visit((id(namespace), name, attributes)):
            return
        value = namespace[name]
        if type(value) is ModuleType:
            if self._in_project(value.__name__):
                for attribute in attributes:
                    self._global(vars(value), attribute, attributes)
            return
        if issubclass(type(value), FunctionType | type | functools.partial | type(source_of)):
            self._queue.append((value, None))
        source = source_in(namespace)
        is_constant = not name.startswith("__") and name not in source.only_as_script
        if is_constant and self._first_visit((id(namespace), name)):
            self._statements(source.set_up.get(name, ()), namespace)
            self._values([(name, value)], source.state | _state_at_home(namespace, name))
        for statement in source.assignments.get(name, ()):
            text, names = describe_statement(statement)
            self.texts.add(text)
            for used in names:
                self._global(namespace, used, names)
        node, alias = source.imports.get(name, (None, None))
        if isinstance(node, ast.ImportFrom) and alias:
            module = absolute(namespace.get("__package__") or "", node.level, node.module)
            if module in sys.modules and self._in_project(module):
                self._global(vars(sys.modules[module]), alias.name, attributes)


def _closure(fn: FunctionType) -> list[tuple[str, Any]]:
    found = []
    for name, cell in zip(fn.__code__.co_freevars, fn.__closure__ or (), strict=True):
        with suppress(ValueError):  # an empty cell
            found.append((name, cell.cell_contents))
    return found


def _written_in(module: str) -> set[str]:
    return source_in(namespace_of(module)).state


def _state_at_home(namespace: dict[str, Any], name: str) -> set[str]:
    """What the module from which the name was imported writes to."""
    node, alias = source_in(namespace).imports.get(name, (None, None))
    if not (isinstance(node, ast.ImportFrom) and alias):
        return set()
    written = _written_in(absolute(namespace.get("__package__") or "", node.level, node.module))
    return written | {name} if alias.name in written else written


def _texts_in(constant: object) -> list[str]:
    """The words of a constant, so that a template's `{name}` counts."""
    if isinstance(constant, tuple | frozenset):
        return [text for each in constant for text in _texts_in(each)]
    return [constant, *re.findall(r"\w+", constant)] if isinstance(constant, str) else []
