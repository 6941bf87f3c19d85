"""Which lines of the project's functions have changed, and which of them replays execute."""

import ast
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from types import FrameType
from typing import Any

_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")
_NAME = re.compile(r"\b(?:id|attr|name|asname)='(\w+)'")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


@dataclass(frozen=True)
class Statement:
    """Without the statements inside it."""

    function: str
    """Empty for one that runs at import."""
    text: str
    first: int
    last: int

    @property
    def names(self) -> set[str]:
        """The variables, attributes and definitions that it mentions."""
        return set(_NAME.findall(self.text))


def changed_statements(before: Path, after: Path) -> list[Statement]:
    """Those of `after` that are new. Comments, docstrings and layout do not count."""
    old, new = _statements_of(before), _statements_of(after)
    was, now = ([(each.function, each.text) for each in side] for side in (old, new))
    blocks = SequenceMatcher(None, was, now, autojunk=False).get_opcodes()
    return [each for tag, _, _, start, end in blocks if tag != "equal" for each in new[start:end]]


def names_in(function: str, files: Iterable[str]) -> set[str]:
    """What the functions of that name mention."""
    holding = (Path(file) for file in files if file.endswith(".py") and _defines(Path(file), function))
    own = (
        each
        for file in holding
        for each in _statements_of(file)
        if each.function.rpartition(".")[2] == function
    )
    return {name for each in own for name in each.names}


def _defines(file: Path, function: str) -> bool:
    return file.is_file() and f"def {function}".encode() in file.read_bytes()


def stretches(statements: list[Statement], reached: set[int]) -> Iterator[tuple[str, bool]]:
    """Neighbours of one function as `41-43 in quote`, with whether they were reached."""
    inside = (each for each in statements if each.function)
    for (function, was_reached), group in groupby(
        inside, lambda each: (each.function, each.first in reached)
    ):
        spans: list[list[int]] = []
        for each in group:
            if spans and each.first <= spans[-1][1] + 2:
                spans[-1][1] = each.last
            else:
                spans.append([each.first, each.last])
        lines = ",".join(f"{first}-{last}" if last > first else str(first) for first, last in spans)
        yield f"{lines} in {function}", was_reached


def _statements_of(path: Path) -> list[Statement]:
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_statements(ast.parse(path.read_bytes()).body, "", ""))
    except (OSError, SyntaxError, ValueError):
        return []  # importing it says what is wrong


def _statements(nodes: list[Any], function: str, prefix: str) -> Iterator[Statement]:
    for node in nodes:
        bodies = [body for name in _BODIES if (body := getattr(node, name, None))]
        for name in _BODIES:
            if hasattr(node, name):
                setattr(node, name, [])
        if isinstance(node, ast.stmt) and not _does_nothing(node) and not (function and _only_declares(node)):
            last = _header_end(node) if bodies else node.end_lineno or node.lineno
            yield Statement(function, ast.dump(node), node.lineno, last)
        inner = f"{prefix}{node.name}" if isinstance(node, (*_FUNCTIONS, ast.ClassDef)) else None
        for body in bodies:
            within = inner if inner and isinstance(node, _FUNCTIONS) else function
            yield from _statements(body, within, f"{inner}." if inner else prefix)


def _header_end(node: ast.stmt) -> int:
    parts = (part for part in ast.walk(node) if part is not node)
    return max([node.lineno, *(getattr(part, "end_lineno", 0) or 0 for part in parts)])


def _does_nothing(node: ast.stmt) -> bool:
    """Python reports no line for these."""
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Global | ast.Nonlocal)


def _only_declares(node: ast.stmt) -> bool:
    return isinstance(node, ast.AnnAssign) and node.value is None


class Watch:
    """Notes which of some statements run. It costs nothing once all of them have."""

    def __init__(self, wanted: Mapping[str, list[Statement]]) -> None:
        self._starts = {
            path: {
                line: each.first
                for each in found
                if each.function
                for line in range(each.first, each.last + 1)
            }
            for path, found in wanted.items()
        }
        self._reached: set[tuple[str, int]] = set()

    def forget(self, reached: set[tuple[str, int]]) -> None:
        for path, starts in self._starts.items():
            if any((path, first) in reached for first in starts.values()):
                self._starts[path] = {line: at for line, at in starts.items() if (path, at) not in reached}

    @contextmanager
    def watching(self) -> Iterator[set[tuple[str, int]]]:
        """Fills the set with the file and first line of each statement that runs."""
        reached: set[tuple[str, int]] = set()
        self._reached = reached
        files = frozenset(path for path, starts in self._starts.items() if starts)
        if not files:
            yield reached
            return

        def on_call(frame: FrameType, event: str, _: object) -> Callable[..., Any] | None:
            return self._on_line if frame.f_code.co_filename in files else None

        previous = sys.gettrace(), threading.gettrace()
        sys.settrace(on_call)
        threading.settrace(on_call)
        try:
            yield reached
        finally:
            sys.settrace(previous[0])
            threading.settrace(previous[1])

    def _on_line(self, frame: FrameType, event: str, _: object) -> Callable[..., Any]:
        path = frame.f_code.co_filename
        if event == "line" and (first := self._starts[path].get(frame.f_lineno)):
            self._reached.add((path, first))
        return self._on_line
