"""Importing a debugged application's main script for its graphs, without doing its work again.

A script with an `if __name__ == "__main__":` block is imported as it is. Any other is imported up to
where it has its graphs and has called `init()`; of the rest, only what those graphs can refer to.
"""

import ast
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)


class Script(NamedTuple):
    path: str
    graph_names: list[str]
    calls_init: bool


def runs_on_import(path: str, line: int) -> bool:
    guards = filter(_is_main_guard, ast.parse(Path(path).read_bytes()).body)
    return not any(guard.lineno <= line <= (guard.end_lineno or 0) for guard in guards)


def without_work(script: Script) -> ast.Module:
    tree = ast.parse(Path(script.path).read_bytes(), script.path)
    if any(map(_is_main_guard, tree.body)):
        return tree
    body, graphs = tree.body, set(script.graph_names)
    firsts = [next((at for at, each in enumerate(body) if name in _bound(each)), -1) for name in graphs]
    end = max(firsts, default=-1) + 1
    kept = {*range(end), *(at for at, each in enumerate(body) if isinstance(each, _DEFINITIONS))}
    if script.calls_init:
        kept.update(at for at, each in enumerate(body) if _calls_init(each))
    reachable = graphs.union(*(_read(body[at]) for at in kept if at < end or _calls_init(body[at])))
    while True:
        needed = [
            at for at, each in enumerate(body) if _bound(each) & reachable and not _is_work(each, graphs)
        ]
        grown = reachable.union(*(_read(body[at]) for at in needed))
        if grown == reachable:
            tree.body = [body[at] for at in sorted(kept.union(needed))]
            return tree
        reachable = grown


def _is_main_guard(statement: ast.stmt) -> bool:
    test = ast.unparse(statement.test) if isinstance(statement, ast.If) else ""
    return "__name__" in test and "'__main__'" in test


def _calls_init(statement: ast.stmt) -> bool:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(call, ast.Call) and ast.unparse(call.func) in ("flightreel.init", "init")


def _is_work(statement: ast.stmt, graphs: set[str]) -> bool:
    if isinstance(statement, _DEFINITIONS):
        return False
    return not isinstance(statement, ast.Assign | ast.AnnAssign) or bool(_read(statement) & graphs)


def _bound(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in statement.names}
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    return _names(ast.walk(statement), ast.Store)


def _read(statement: ast.stmt) -> set[str]:
    """The globals that it reads, also from inside its functions."""
    inner = list(ast.walk(statement))
    local = {node.arg for node in inner if isinstance(node, ast.arg)}
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        local |= _names(inner, ast.Store)
        local.difference_update(*(node.names for node in inner if isinstance(node, ast.Global)))
    return _names(inner, ast.Load) - local


def _names(nodes: Iterable[ast.AST], use: type[ast.expr_context]) -> set[str]:
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
