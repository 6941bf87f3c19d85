"""What the project's source files say, for the hashes of its code."""

import ast
import functools
import linecache
import re
import sys
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any

from flightreel.core import code_origin

Definition = ast.FunctionDef | ast.AsyncFunctionDef
_MUTATORS = frozenset(
    {"append", "appendleft", "extend", "insert", "add", "update", "setdefault", "put", "sort"}
    | {"pop", "popleft", "popitem", "remove", "discard", "clear"}
)
_FROM_ENVIRONMENT = re.compile(r"\b(?:environ|getenv|argv|__name__|__file__)\b")
_FROM_A_FILE = re.compile(r"(?:open|load|read)\w*\(")
_MARKS = ("tool", "node", "graph", "tool_plain")
_DEEPEST = 100
CONSTRUCTORS = ("__init__", "__post_init__", "model_post_init")


class Source:
    """A file, parsed once."""

    def __init__(self, path: str) -> None:
        self.definitions: dict[int, list[Definition | ast.Lambda]] = {}
        self.assignments: dict[str, list[ast.stmt]] = {}
        self.named: dict[str, list[ast.stmt]] = {}
        """Its top-level functions and classes."""
        self.imports: dict[str, tuple[ast.Import | ast.ImportFrom, ast.alias]] = {}
        self.codes: set[CodeType] = set()
        self.set_up: dict[str, list[ast.stmt]] = {}
        """By name: every top-level statement that binds or changes it, in whatever way."""
        self.calls: dict[str, list[ast.Call]] = {}
        """By the name that is called: those that its import makes."""
        self.class_bodies: dict[str, list[ast.stmt]] = {}
        """Without methods and docstrings."""
        self.decorators: dict[int, list[ast.expr]] = {}
        """Those that take arguments, by their function's first line."""
        self.state: set[str] = set()
        """The names that its functions write to while the program runs, or that the environment sets."""
        self.only_as_script: set[str] = set()
        """The names that its main guard binds, and that a replay's import therefore lacks."""
        linecache.checkcache(path)
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse("".join(linecache.getlines(path)))
                self.codes = set(nested(compile(tree, path, "exec", dont_inherit=True)))
        except (SyntaxError, ValueError, RecursionError):
            return
        self._read_set_up(tree)
        for node in ast.walk(tree):
            if isinstance(node, Definition):
                line = min(part.lineno for part in (node, *node.decorator_list))
                self.definitions.setdefault(line, []).append(node)
                self.decorators[line] = [
                    each
                    for each in node.decorator_list
                    if isinstance(each, ast.Call) and not ast.unparse(each.func).endswith(_MARKS)
                ]
                node.decorator_list = []
                if ast.get_docstring(node):
                    node.body = node.body[1:] or [ast.Pass()]
            elif isinstance(node, ast.Lambda):
                self.definitions.setdefault(node.lineno, []).append(node)
            elif isinstance(node, ast.ClassDef):
                self.class_bodies.setdefault(node.name, []).extend(
                    each for each in node.body if not isinstance(each, Definition | ast.Expr | ast.Pass)
                )
        for statement in tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                for alias in statement.names:
                    self.imports[alias.asname or code_origin.package_of(alias.name)] = statement, alias
            elif isinstance(statement, Definition | ast.ClassDef):
                self.named.setdefault(statement.name, []).append(statement)
            elif isinstance(statement, ast.Assign | ast.AnnAssign):
                for target in statement.targets if isinstance(statement, ast.Assign) else [statement.target]:
                    if isinstance(target, ast.Name):
                        self.assignments.setdefault(target.id, []).append(statement)

    def _read_set_up(self, tree: ast.Module) -> None:
        guarded: set[str] = set()
        for statement in tree.body:
            if _is_main_guard(statement):
                guarded.update(each.id for each in written(statement) if isinstance(each, ast.Name))
                continue
            if isinstance(statement, Definition | ast.ClassDef):
                continue
            for node in ast.walk(statement):
                if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                    self.calls.setdefault(node.func.id, []).append(node)
            for target in written(statement):
                while isinstance(target, ast.Attribute | ast.Subscript):
                    target = target.value
                # Generated code, such as protobuf's, assigns thousands of times in one `if`.
                if isinstance(target, ast.Name) and self.set_up.get(target.id, [])[-1:] != [statement]:
                    self.set_up.setdefault(target.id, []).append(statement)
        self.only_as_script = guarded - self.set_up.keys()
        for name, statements in self.set_up.items():
            text = "\n".join(describe_statement(each)[0] for each in statements)
            if _FROM_ENVIRONMENT.search(text) and not _FROM_A_FILE.search(text):
                self.state.add(name)
        for node in ast.walk(tree):
            if isinstance(node, Definition) and node.name not in (*self.calls, *CONSTRUCTORS):
                self.state.update(_state_of(node))
        self._read_registrations(tree)

    def _read_registrations(self, tree: ast.Module) -> None:
        """`@handlers.register` sets up `handlers`, and `@register` whatever that function writes to."""
        definitions = [each for each in tree.body if isinstance(each, Definition | ast.ClassDef)]
        functions = {each.name: each for each in definitions if isinstance(each, Definition)}
        for definition in definitions:
            for decorator in definition.decorator_list:
                called = decorator.func if isinstance(decorator, ast.Call) else decorator
                names: set[str] = set()
                if isinstance(called, ast.Attribute) and isinstance(called.value, ast.Name):
                    names = set() if called.attr in _MARKS else {called.value.id}
                elif isinstance(called, ast.Name) and called.id in functions:
                    names = set(_state_of(functions[called.id]))
                for name in names:
                    self.set_up.setdefault(name, []).extend((ast.Expr(decorator), definition))


source_of = functools.lru_cache(maxsize=256)(Source)


def namespace_of(module: str) -> dict[str, Any]:
    return getattr(sys.modules.get(module), "__dict__", {})


def source_in(namespace: dict[str, Any]) -> Source:
    return source_of(namespace.get("__file__") or "")


@functools.lru_cache(maxsize=4096)
def describe_statement(statement: ast.AST) -> tuple[str, frozenset[str]]:
    nodes = list(ast.walk(statement))
    names = [node.id for node in nodes if isinstance(node, ast.Name)]
    names += [node.attr for node in nodes if isinstance(node, ast.Attribute)]
    return _text(statement), frozenset(names)


@functools.lru_cache(maxsize=4096)
def describe_code(code: CodeType, path: str) -> tuple[str, frozenset[str]]:
    """A function's text, and the names that it uses.

    Source is alike across Python versions, but counts only if it is what the process is running:
    the file may have been saved again since its import.
    """
    codes = list(nested(code))
    names = frozenset(name for each in codes for name in each.co_names)
    source = source_of(path)
    if code in source.codes and code.co_firstlineno in source.definitions:
        return "\n".join(map(_text, source.definitions[code.co_firstlineno])), names
    return repr(
        [(each.co_code, each.co_names, list(map(_constant, each.co_consts))) for each in codes]
    ), names


def _text(tree: ast.AST) -> str:
    """`ast.unparse` recurses, and a prompt that is joined by a few hundred `+` is too deep for it."""
    level = [tree]
    for _ in range(_DEEPEST):
        if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
            return ast.unparse(tree)
    return repr([(type(node).__name__, *map(_flat, ast.iter_fields(node))) for node in ast.walk(tree)])


def _flat(field: tuple[str, object]) -> object:
    _, value = field
    return [
        "" if isinstance(each, ast.AST) else each for each in (value if isinstance(value, list) else [value])
    ]


def _constant(value: object) -> object:
    if isinstance(value, CodeType):
        return value.co_name
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


def written(tree: ast.AST) -> Iterator[ast.expr]:
    """What is assigned to, deleted from or changed by a method, without its subscripts."""
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Call)
            and isinstance(node.func, ast.Attribute)
            and node.func.attr in _MUTATORS
        ):
            target = node.func.value
        elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and not isinstance(
            node.ctx, ast.Load
        ):
            target = node
        else:
            continue
        while isinstance(target, ast.Subscript):
            target = target.value
        yield target


def _state_of(function: Definition) -> Iterator[str]:
    """The globals, attributes and enclosing variables that it writes to."""
    nodes = list(ast.walk(function))
    outer = {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    local = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    local.update(node.arg for node in nodes if isinstance(node, ast.arg))
    for target in written(function):
        if isinstance(target, ast.Attribute):
            yield target.attr
        elif isinstance(target, ast.Name) and (target.id in outer or target.id not in local):
            yield target.id


def _is_main_guard(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and "__name__" in ast.unparse(statement.test)
