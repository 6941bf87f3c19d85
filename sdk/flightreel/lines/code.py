"""What the tracer needs to know of a function, read once from its bytecode and its source."""

import ast
import dis
import inspect
import linecache
import os
import sys
from contextlib import suppress
from itertools import pairwise
from types import CodeType
from typing import Any

from flightreel.core.lazy import cached_property
from flightreel.recording.context import unrecorded

_LOOPS = (ast.For, ast.AsyncFor, ast.While)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
_LOCAL_OPERATIONS = frozenset({*dis.haslocal, *dis.hasfree})


class File:
    def __init__(self, path: str, namespace: dict[str, Any]) -> None:
        with unrecorded():
            linecache.checkcache(path)
            self.lines = linecache.getlines(path, namespace)
        self.path = path
        self.tree = ast.Module([], [])
        with suppress(SyntaxError, ValueError, RecursionError):  # it has been edited since it was imported
            self.tree = ast.parse("".join(self.lines))
        self.statement_at: dict[int, int] = {}
        """By line: the first line of its statement. A statement of several lines is one move."""
        self.loops: dict[int, int] = {}
        """By first line: the last line of the loop's body."""
        self.functions: list[tuple[int, int]] = []
        for node in ast.walk(self.tree):  # outer ones first
            if isinstance(node, ast.stmt | ast.ExceptHandler):
                self._index(node)

    def _index(self, node: ast.stmt | ast.ExceptHandler) -> None:
        last = node.end_lineno or node.lineno
        if isinstance(node, _LOOPS):
            self.loops[node.lineno] = node.body[-1].end_lineno or last
        if isinstance(node, _FUNCTIONS):
            self.functions.append((_first_line(node), last))
        if isinstance(node, ast.Match):
            last = node.subject.end_lineno or node.lineno
        elif body := getattr(node, "body", None):
            last = max(node.lineno, _first_line(body[0]) - 1)
        self.statement_at.update(dict.fromkeys(range(_first_line(node), last + 1), node.lineno))

    @property
    def name(self) -> str:
        """Without the folders above the application's."""
        for folder in (os.getcwd(), *sorted(filter(None, sys.path), key=len, reverse=True)):
            if self.path.startswith(os.path.join(folder, "")):
                return os.path.relpath(self.path, folder).replace(os.sep, "/")
        return os.path.basename(self.path)


def _first_line(node: ast.stmt | ast.ExceptHandler) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


class Function:
    def __init__(self, code: CodeType, file: File) -> None:
        self.code, self.file = code, file
        self.name = code.co_qualname.replace(".<locals>", "")
        self.is_comprehension = code.co_name in _COMPREHENSIONS
        self.is_generator = bool(code.co_flags & inspect.CO_GENERATOR)
        self.shared_variables = code.co_cellvars + code.co_freevars
        self.uses: dict[int, set[str]] = {}
        """By statement: the variables that it names."""
        self.operations: dict[int, str] = {}
        found: dict[str, None] = {}
        instructions = list(dis.get_instructions(code))
        begun = False
        for each in instructions:
            self.operations[each.offset] = each.opname
            line = each.positions.lineno if each.positions else None
            if line is not None and begun:
                names = self.uses.setdefault(file.statement_at.get(line, line), set())
                if each.opname in ("LOAD_GLOBAL", "STORE_GLOBAL"):
                    found[each.argval] = None
                    names.add(each.argval)
                elif each.opcode in _LOCAL_OPERATIONS:
                    names.update(each.argval if isinstance(each.argval, tuple) else (each.argval,))
            begun = begun or each.opname == "RESUME"
        self.globals = list(found)
        self.is_blind = sys.version_info < (3, 13) and any(
            one.opname == "LOAD_GLOBAL" and one.argval in ("locals", "vars") and "CALL" in following.opname
            for one, following in pairwise(instructions)
        )
        """Before Python 3.13, reading a frame's variables rewrites the dict that `locals()` returned."""

    @cached_property
    def extent(self) -> tuple[int, int]:
        """Its first and its last line."""
        first = self.code.co_firstlineno
        ends = [last for start, last in self.file.functions if start == first]
        if ends and not self.code.co_name.startswith("<"):
            return first, ends[0]
        lines = [end for _, end, _, _ in self.code.co_positions() if end]
        return self.file.statement_at.get(first, first), max([first, *lines])
