"""Tells whether code has changed, by a hash that is the same in every process."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import re
import sys
import weakref
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from importlib.machinery import PathFinder
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from flightreel.core import code_origin
from flightreel.values import methods
from flightreel.values.constants import Constants
from flightreel.values.sources import describe_code, describe_statement, nested, source_of


class Reach(NamedTuple):
    """Of a function and all the project code that it can reach by name."""

    digest: str
    names: frozenset[str]
    """The globals and attributes that their code mentions."""
    words: frozenset[str]
    """Those, with their texts, variables and fields: all by which they could pick out a value."""


_reaches: WeakKeyDictionary[FunctionType, dict[type | None, Reach]] = WeakKeyDictionary()
_of_holders: dict[int, list[str]] = {}


def code_hash(code: Any) -> str:
    """A hash of a function and of the project's functions, classes and constants that it names.

    Comments, docstrings, layout and line numbers do not count. The part before the dot covers functions
    and plain assignments, and is all that 0.1 stored. The rest covers the values that they are given.
    """
    fn, instance = unbound(code)
    owner = None if instance is None else type(instance)
    if fn is None:
        return _digest([getattr(owner, "__qualname__", "")])
    digest = reach(fn, owner).digest
    holder = code if type(code) is functools.partial else instance
    given = [] if holder is None else _held_by(holder, fn)
    return _joined(source_part(digest), [digest, *given]) if given else digest


def _held_by(holder: Any, fn: FunctionType) -> list[str]:
    """What an instance or a partial holds when it is first seen."""
    if (known := _of_holders.get(id(holder))) is not None:
        return known
    texts = _Walk(fn, None, holder).more
    known = [_digest(texts)] if texts else []
    with suppress(TypeError):  # its class has slots
        weakref.finalize(holder, _of_holders.pop, id(holder), None).atexit = False
        _of_holders[id(holder)] = known
    return known


def combined(hashes: Iterable[str]) -> str:
    """One hash for several, in their order."""
    hashes = list(hashes)
    first = hashlib.blake2b(" ".join(map(source_part, hashes)).encode(), digest_size=8).hexdigest()
    return _joined(first, [" ".join(hashes)] if any("." in each for each in hashes) else [])


def source_part(digest: str) -> str:
    """It is the same for a function that is made for each request, around that request's values."""
    return digest.partition(".")[0]


def _joined(first: str, more: Collection[str]) -> str:
    return f"{first}.{_digest(more)}" if more else first


def is_mentioned(words: Collection[str]) -> bool:
    """Whether any code that this process has hashed could name a field by one of these."""
    return any(
        not each.words.isdisjoint(words) for known in list(_reaches.values()) for each in known.values()
    )


def code_differs(then: str | None, now: str | None) -> bool:
    """Whether two hashes show a change. What one of them does not cover shows none."""
    return bool(then and now and not (then.startswith(now) or now.startswith(then)))


def unbound(code: Any) -> tuple[FunctionType | None, object]:
    """The Python function that calling `code` runs, and the instance that it runs on."""
    while isinstance(code, functools.partial):
        code = code.func
    if isinstance(code, MethodType):
        fn, instance = code.__func__, code.__self__
    elif isinstance(code, FunctionType):
        fn, instance = code, None
    elif isinstance(getattr(code, "__wrapped__", None), FunctionType):
        fn, instance = code.__wrapped__, None
    else:
        fn, instance = inspect.getattr_static(type(code), "__call__", None), code
    return fn if isinstance(fn, FunctionType) else None, instance


def reach(fn: FunctionType, owner: type | None) -> Reach:
    known = _reaches.setdefault(fn, {})
    if owner not in known:
        walk = _Walk(fn, owner)
        known[owner] = Reach(
            _joined(_digest(walk.texts), walk.more), frozenset(walk.names), frozenset(walk.names | walk.words)
        )
    return known[owner]


def in_project(module: str | None, root: FunctionType, path: str | None = None) -> bool:
    """Whether a module is the project's, as seen from its function `root`."""
    path = path or getattr(sys.modules.get(module or ""), "__dict__", {}).get("__file__")
    return code_origin.is_project(module, path, inspect.unwrap(root).__module__)


def _digest(texts: Collection[str]) -> str:
    return hashlib.blake2b(ascii(sorted(texts)).encode(), digest_size=8).hexdigest()


class _Walk:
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
        self._constants = Constants(
            self._in_project, _written_in, lambda code: self._queue.append((code, None))
        )
        self._follow()
        first, self.texts = self.texts, set()
        if type(holder) is functools.partial:
            self._queue.append((holder, None))
        elif holder is not None and self._in_project(type(holder).__module__):
            self.texts.update(self._constants.of_instance(holder))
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
                value = value.fget
            elif isinstance(value, functools.cached_property) and owner:
                self._later.append(functools.partial(self._queue.append, (value.func, owner)))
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
        ]
        for name, cell in zip(code.co_freevars, fn.__closure__ or (), strict=True):
            with suppress(ValueError):  # an empty cell
                fields.append((name, cell.cell_contents))
        self._values(fields, source.state, of=code.co_name)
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
        if not self._first_visit((fn, owner)):
            return
        self._queue.append((fn.__dict__.get("__wrapped__"), owner))
        for cell in fn.__closure__ or ():
            with suppress(ValueError):  # an empty cell
                if type(cell.cell_contents) in (FunctionType, functools.partial):
                    self._queue.append((cell.cell_contents, owner))
        if not self._in_project(fn.__globals__.get("__name__")):
            return
        text, names = describe_code(fn.__code__, fn.__code__.co_filename)
        self.texts.add(text)
        self.names.update(names)
        self._given_to(fn)
        self._callers.append((names, fn.__globals__))
        for definition in source_of(fn.__code__.co_filename).definitions.get(fn.__code__.co_firstlineno, ()):
            self._imports_in(definition, fn.__globals__.get("__package__") or "", names)
        for name in sorted(names):
            self._global(fn.__globals__, name, names)
            if owner:
                self._queue.append((inspect.getattr_static(owner, name, None), owner))

    def _imports_in(self, tree: ast.AST, package: str, attributes: frozenset[str]) -> None:
        """What a function imports may not be loaded yet, so it is followed in the files alone."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    self._imported(node, alias, package, attributes)

    def _imported(
        self, node: ast.Import | ast.ImportFrom, alias: ast.alias, package: str, attributes: frozenset[str]
    ) -> None:
        module = alias.name
        if isinstance(node, ast.ImportFrom):
            parent = _absolute(package, node.level, node.module)
            self._in_file(parent, alias.name)
            module = f"{parent}.{alias.name}"
        for attribute in attributes if self._file_of(module) else ():
            self._in_file(module, attribute)

    def _in_file(self, module: str, name: str) -> None:
        path = self._file_of(module)
        if path is None or not self._first_visit((path, name)):
            return
        package = module if path.endswith("__init__.py") else module.rpartition(".")[0]
        source = source_of(path)
        for statement in (*source.assignments.get(name, ()), *source.named.get(name, ())):
            text, names = describe_statement(statement)
            self.texts.add(text)
            self._imports_in(statement, package, names)
            for used in names:
                self._in_file(module, used)
                if used in source.imports:
                    self._imported(*source.imports[used], package, names)
        if name in source.imports:
            self._imported(*source.imports[name], package, frozenset())

    def _file_of(self, module: str) -> str | None:
        path = _locate(module)
        return path if path and in_project(module, self._root, path) else None

    def _class(self, cls: type) -> None:
        if self._first_visit(cls) and self._in_project(cls.__module__):
            members = (*vars(cls).values(), *cls.__bases__)
            self._queue.extend((member, None) for member in members if not _generated(member))
            namespace = getattr(sys.modules.get(cls.__module__), "__dict__", {})
            self._statements(
                source_of(namespace.get("__file__") or "").class_bodies.get(cls.__name__, ()), namespace
            )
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
        source = source_of(namespace.get("__file__") or "")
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
            module = _absolute(namespace.get("__package__") or "", node.level, node.module)
            if module in sys.modules and self._in_project(module):
                self._global(vars(sys.modules[module]), alias.name, attributes)


def _written_in(module: str) -> set[str]:
    return source_of(getattr(sys.modules.get(module), "__dict__", {}).get("__file__") or "").state


def _state_at_home(namespace: dict[str, Any], name: str) -> set[str]:
    """What the module from which the name was imported writes to."""
    node, alias = source_of(namespace.get("__file__") or "").imports.get(name, (None, None))
    if not (isinstance(node, ast.ImportFrom) and alias):
        return set()
    written = _written_in(_absolute(namespace.get("__package__") or "", node.level, node.module))
    return written | {name} if alias.name in written else written


def _texts_in(constant: object) -> list[str]:
    """The words of a constant, so that a template's `{name}` counts."""
    if isinstance(constant, tuple | frozenset):
        return [text for each in constant for text in _texts_in(each)]
    return [constant, *re.findall(r"\w+", constant)] if isinstance(constant, str) else []


def _absolute(package: str, level: int, module: str | None) -> str:
    return ".".join(filter(None, (package.rsplit(".", level - 1)[0] if level else "", module)))


@functools.lru_cache(maxsize=1024)
def _locate(module: str) -> str | None:
    """A module's source file, found without importing it or its packages."""
    top, *below = module.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    for part in below:
        folders = list(spec.submodule_search_locations or ()) if spec else []
        spec = PathFinder.find_spec(part, folders)
    return spec.origin if spec and (spec.origin or "").endswith(".py") else None


def _generated(member: object) -> bool:
    """True of the methods that dataclasses and the like write, which vary with Python's version."""
    return isinstance(member, FunctionType) and member.__code__.co_filename.startswith("<")
