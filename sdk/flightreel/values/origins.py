"""The source that makes what a closure or an instance holds.

A library's client shows nothing of how it was set up, but the statements that made it do.
"""

import ast
import functools
from collections.abc import Collection, Iterable, Iterator
from types import CodeType

from flightreel.values.sources import CONSTRUCTORS, Definition, Source, written


@functools.lru_cache(maxsize=4096)
def of_closure(source: Source, code: CodeType) -> list[ast.AST]:
    """The enclosing functions' statements that assign its free variables, and their arguments."""
    line = code.co_firstlineno
    enclosing = [
        each
        for first, definitions in source.definitions.items()
        for each in definitions
        if isinstance(each, Definition) and first <= line <= (each.end_lineno or 0)
        if (first, each.name) != (line, code.co_name)
    ]
    statements, variables = _assigning(enclosing, code.co_freevars)
    factories = [each.name for each in enclosing if _takes_any(each, variables)]
    return [*statements, *_arguments_to(factories, source)]


@functools.lru_cache(maxsize=4096)
def of_attributes(source: Source, cls: str, attributes: frozenset[str]) -> list[ast.AST]:
    """The constructor's statements that assign these attributes, and its arguments."""
    constructors = list(constructors_of(source, cls))
    statements, variables = _assigning(constructors, [f".{name}" for name in attributes])
    is_given = any(_takes_any(each, variables - {"self"}) for each in constructors)
    return [*statements, *(_arguments_to([cls], source) if is_given else ())]


def defaults_among(body: Iterable[ast.stmt], attributes: Collection[str]) -> Iterator[ast.stmt]:
    for statement in body:
        has_value = getattr(statement, "value", None) is not None
        if has_value and any(_name(target) in attributes for target in written(statement)):
            yield statement


def constructors_of(source: Source, cls: str) -> Iterator[Definition]:
    for statement in source.named.get(cls, ()):
        for member in statement.body if isinstance(statement, ast.ClassDef) else ():
            if isinstance(member, Definition) and member.name in CONSTRUCTORS:
                yield member


def _assigning(functions: Iterable[Definition], targets: Iterable[str]) -> tuple[list[ast.AST], set[str]]:
    """Also those that assign what they use, and the names of all that. An attribute starts with a dot."""
    by_target: dict[str, list[ast.AST]] = {}
    for function in functions:
        for statement in _assignments(function):
            for assigned in written(statement):
                by_target.setdefault(_name(assigned), []).append(statement)
    pending, seen = list(targets), set()
    found: list[ast.AST] = []
    while pending:
        if (target := pending.pop()) not in seen:
            seen.add(target)
            for statement in by_target.get(target, ()):
                found.append(statement)
                pending += filter(None, map(_name, ast.walk(statement)))
    return found, seen


def _assignments(tree: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(tree):
        if isinstance(child, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.withitem):
            yield child
        elif not isinstance(child, Definition | ast.ClassDef | ast.expr):
            yield from _assignments(child)


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return f".{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _takes_any(function: Definition, variables: Collection[str]) -> bool:
    return any(isinstance(each, ast.arg) and each.arg in variables for each in ast.walk(function.args))


def _arguments_to(functions: Collection[str], source: Source) -> Iterator[ast.AST]:
    """Where the file calls them as it is imported."""
    for name in functions:
        for call in source.calls.get(name, ()):
            yield from (*call.args, *call.keywords)
