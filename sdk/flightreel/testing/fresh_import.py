"""A test process imports the application once, but each recording has its own time of import."""

import ast
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import ModuleType

from flightreel.core import code_origin
from flightreel.debugging.state import this_process

_CLOCKS = frozenset({"now", "utcnow", "today", "time", "localtime", "gmtime", "ctime"})


@contextmanager
def for_this_recording(home: Path) -> Iterator[bool]:
    """If the project's modules read the clock as they were imported, they are set aside meanwhile.

    Says whether they were.
    """
    loaded = modules_in(home)
    if not (this_process.import_read_clock or any(map(_reads_clock, map(_file, loaded.values())))):
        yield False
        return
    for name in loaded:
        del sys.modules[name]
    try:
        yield bool(loaded)
    finally:
        if loaded:
            for name in modules_in(home):
                del sys.modules[name]
            sys.modules.update(loaded)


def modules_in(home: Path) -> dict[str, ModuleType]:
    return {
        name: module
        for name, module in sys.modules.copy().items()
        if name != "__main__" and _is_application(_file(module), home)
    }


def _file(module: ModuleType) -> str:
    return str(getattr(module, "__dict__", {}).get("__file__") or "")


@cache
def _is_application(file: str, home: Path) -> bool:
    if not file.endswith(".py") or code_origin.is_library(file):
        return False
    path = Path(file)
    is_test = path.name == "conftest.py" or path.name.startswith("test_") or path.stem.endswith("_test")
    return not is_test and path.is_relative_to(home)


@cache
def _reads_clock(file: str) -> bool:
    """For a module that the tests imported themselves, when nobody was watching the clock."""
    try:
        pending: list[ast.AST] = [ast.parse(Path(file).read_bytes())]
    except (OSError, SyntaxError):
        return False
    functions = {
        each.name: each for each in ast.iter_child_nodes(pending[0]) if isinstance(each, ast.FunctionDef)
    }
    for node in pending:
        if isinstance(node, ast.Call):
            if getattr(node.func, "attr", None) in _CLOCKS and len(node.args) <= 1:
                return True
            if called := functions.pop(getattr(node.func, "id", ""), None):
                pending += called.body
        is_main_guard = isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)
        if not (is_main_guard or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)):
            pending += ast.iter_child_nodes(node)
    return False
