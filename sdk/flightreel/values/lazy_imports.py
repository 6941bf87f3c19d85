"""What a function imports may not be loaded yet, so it is followed in the project's files alone."""

import ast
import functools
import importlib.util
import os
import pkgutil
from collections.abc import Callable
from importlib.machinery import PathFinder

from flightreel.values.computed_names import Lookup
from flightreel.values.sources import describe_statement, source_of


class LazyImports:
    def __init__(self, is_project: Callable[[str, str], bool], found: Callable[[str], None]) -> None:
        """`is_project` takes a module and its file, and `found` the text of each statement reached."""
        self._is_project, self._found = is_project, found
        self._seen: set[tuple[str, str]] = set()

    def follow(self, tree: ast.AST, package: str, attributes: frozenset[str]) -> None:
        for node in ast.walk(tree):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    self._imported(node, alias, package, attributes)

    def follow_computed(self, lookup: Lookup, attributes: frozenset[str]) -> None:
        """`import_module(f"regions.{code}")` may mean any module of that package."""
        package = lookup.start.rpartition(".")[0]
        modules = [lookup.start]
        if not lookup.is_whole:
            first = self._file_of(package) or ""
            folders = [os.path.dirname(first)] if first.endswith("__init__.py") else []
            modules = lookup.among(each.name for each in pkgutil.iter_modules(folders, f"{package}."))
        for module in modules:
            if path := self._file_of(module):
                for name in source_of(path).named if "getattr" in attributes else ():
                    self._in_file(module, name)
                for name in attributes:
                    self._in_file(module, name)

    def _imported(
        self, node: ast.Import | ast.ImportFrom, alias: ast.alias, package: str, attributes: frozenset[str]
    ) -> None:
        module = alias.name
        if isinstance(node, ast.ImportFrom):
            parent = absolute(package, node.level, node.module)
            self._in_file(parent, alias.name)
            module = f"{parent}.{alias.name}"
        for attribute in attributes if self._file_of(module) else ():
            self._in_file(module, attribute)

    def _in_file(self, module: str, name: str) -> None:
        path = self._file_of(module)
        if path is None or (path, name) in self._seen:
            return
        self._seen.add((path, name))
        package = module if path.endswith("__init__.py") else module.rpartition(".")[0]
        source = source_of(path)
        for statement in (*source.assignments.get(name, ()), *source.named.get(name, ())):
            text, names = describe_statement(statement)
            self._found(text)
            self.follow(statement, package, names)
            for used in names:
                self._in_file(module, used)
                if used in source.imports:
                    self._imported(*source.imports[used], package, names)
        if name in source.imports:
            self._imported(*source.imports[name], package, frozenset())

    def _file_of(self, module: str) -> str | None:
        path = _locate(module)
        return path if path and self._is_project(module, path) else None


def absolute(package: str, level: int, module: str | None) -> str:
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
