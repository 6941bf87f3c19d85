"""Tells whether code has changed, by a hash that is the same in every process."""

import ast
import functools
import hashlib
import importlib.util
import inspect
import linecache
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from flightreel.core import code_origin

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Reach(NamedTuple):
    """Of a function and all the project code that it can reach by name."""

    digest: str
    names: frozenset[str]
    """The globals and attributes that their code mentions."""


_reaches: WeakKeyDictionary[FunctionType, dict[type | None, Reach]] = WeakKeyDictionary()


def code_hash(code: Any) -> str:
    """A hash of a function and of the project's functions, classes and constants that it names.

    Comments, docstrings, layout and line numbers do not count. Nor do the values of variables:
    a constant counts by the statement that assigns it.
    """
    fn, instance = unbound(code)
    owner = None if instance is None else type(instance)
    return reach(fn, owner).digest if fn else _digest([getattr(owner, "__qualname__", "")])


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
        known[owner] = Reach(_digest(walk.texts), frozenset(walk.names))
    return known[owner]


def in_project(module: str | None, root: FunctionType, path: str | None = None) -> bool:
    """Whether a module is the project's, as seen from its function `root`."""
    path = path or getattr(sys.modules.get(module or ""), "__dict__", {}).get("__file__")
    return code_origin.is_project(module, path, inspect.unwrap(root).__module__)


def _digest(texts: set[str] | list[str]) -> str:
    return hashlib.blake2b(ascii(sorted(texts)).encode(), digest_size=8).hexdigest()


class _Walk:
    """Collects the text of all the project code that a function can reach by name."""

    def __init__(self, root: FunctionType, owner: type | None) -> None:
        self.texts: set[str] = set()
        self.names: set[str] = set()
        self._root = root
        self._seen: set[object] = set()
        self._queue: list[tuple[object, type | None]] = [(root, owner)]
        while self._queue:
            value, owner = self._queue.pop()
            if isinstance(value, staticmethod | classmethod | MethodType):
                value = value.__func__
            elif isinstance(value, property):
                value = value.fget
            if isinstance(value, FunctionType):
                self._function(value, owner)
            elif isinstance(value, type):
                self._class(value)
            elif isinstance(value, functools.partial):
                self._queue.append((value.func, None))
            elif wrapped := inspect.getattr_static(value, "__wrapped__", None):
                self._queue.append((wrapped, owner))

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
        text, names = _describe(fn.__code__, fn.__code__.co_filename)
        self.texts.add(text)
        self.names.update(names)
        for definition in _source(fn.__code__.co_filename).definitions.get(fn.__code__.co_firstlineno, ()):
            self._imports_in(definition, fn.__globals__.get("__package__") or "", names)
        for name in names:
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
        source = _source(path)
        for statement in (*source.assignments.get(name, ()), *source.named.get(name, ())):
            text, names = _statement(statement)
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

    def _global(self, namespace: dict[str, Any], name: str, attributes: frozenset[str]) -> None:
        if name not in namespace or not self._first_visit((id(namespace), name, attributes)):
            return
        value = namespace[name]
        if type(value) is ModuleType:
            if self._in_project(value.__name__):
                for attribute in attributes:
                    self._global(vars(value), attribute, attributes)
            return
        if issubclass(type(value), FunctionType | type | functools.partial | type(_source)):
            self._queue.append((value, None))
        source = _source(namespace.get("__file__") or "")
        for statement in source.assignments.get(name, ()):
            text, names = _statement(statement)
            self.texts.add(text)
            for used in names:
                self._global(namespace, used, names)
        node, alias = source.imports.get(name, (None, None))
        if isinstance(node, ast.ImportFrom) and alias:
            module = _absolute(namespace.get("__package__") or "", node.level, node.module)
            if module in sys.modules and self._in_project(module):
                self._global(vars(sys.modules[module]), alias.name, attributes)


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


class _Source:
    """A file, parsed once."""

    def __init__(self, path: str) -> None:
        self.definitions: dict[int, list[_Definition | ast.Lambda]] = {}
        self.assignments: dict[str, list[ast.stmt]] = {}
        self.named: dict[str, list[ast.stmt]] = {}
        """Its top-level functions and classes."""
        self.imports: dict[str, tuple[ast.Import | ast.ImportFrom, ast.alias]] = {}
        self.codes: set[CodeType] = set()
        linecache.checkcache(path)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse("".join(linecache.getlines(path)))
                self.codes = set(_nested(compile(tree, path, "exec", dont_inherit=True)))
        except (SyntaxError, ValueError):
            return
        for node in ast.walk(tree):
            if isinstance(node, _Definition):
                line = min(part.lineno for part in (node, *node.decorator_list))
                self.definitions.setdefault(line, []).append(node)
                node.decorator_list = []
                if ast.get_docstring(node):
                    node.body = node.body[1:] or [ast.Pass()]
            elif isinstance(node, ast.Lambda):
                self.definitions.setdefault(node.lineno, []).append(node)
        for statement in tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    self.imports[alias.asname or code_origin.package_of(alias.name)] = statement, alias
            elif isinstance(statement, _Definition | ast.ClassDef):
                self.named.setdefault(statement.name, []).append(statement)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                    if isinstance(target, ast.Name):
                        self.assignments.setdefault(target.id, []).append(statement)


_source = functools.lru_cache(maxsize=256)(_Source)


@functools.lru_cache(maxsize=4096)
def _statement(statement: ast.stmt) -> tuple[str, frozenset[str]]:
    nodes = list(ast.walk(statement))
    names = [node.id for node in nodes if isinstance(node, ast.Name)]
    names += [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    return ast.unparse(statement), frozenset(names)


@functools.lru_cache(maxsize=4096)
def _describe(code: CodeType, path: str) -> tuple[str, frozenset[str]]:
    """A function's text, and the names that it uses.

    Source is alike across Python versions, but counts only if it is what the process is running:
    the file may have been saved again since its import.
    """
    codes = list(_nested(code))
    names = frozenset(name for each in codes for name in each.co_names)
    source = _source(path)
    if code in source.codes and code.co_firstlineno in source.definitions:
        return "\n".join(map(ast.unparse, source.definitions[code.co_firstlineno])), names
    return repr(
        [(each.co_code, each.co_names, list(map(_constant, each.co_consts))) for each in codes]
    ), names


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return value.co_name
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)
