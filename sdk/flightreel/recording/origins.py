"""Notes where the application calls `init()` and builds a graph, so that a command needs no APP."""

import os
import sys
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from flightreel.core import code_origin, project, spanformat
from flightreel.recording import circumstances
from flightreel.values.names import importable_name

_MOST_PLACES = 8


def note_init(caller: FrameType) -> None:
    known = circumstances.of_process.get(spanformat.INIT_PLACES, [])
    if (place := _place(caller.f_globals)) and place not in known:
        circumstances.of_process[spanformat.INIT_PLACES] = [*known, place][:_MOST_PLACES]


def builders() -> list[str]:
    """The application's functions on the stack, innermost first, and the module whose import calls them."""
    found: list[str] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and len(found) < _MOST_PLACES:
        if place := _place(frame.f_globals):
            if frame.f_code.co_name == "<module>":
                is_script = frame.f_globals.get("__name__") == "__main__"
                return [*found, f"{place}:__main__" if is_script else place]
            found.append(f"{place}:{frame.f_code.co_qualname}")
        frame = frame.f_back
    return found


def holders(graph: object) -> list[str]:
    """For a graph that was built before `init()`: the module that has it in a global."""
    modules = [vars(each) for each in sys.modules.copy().values() if type(each) is ModuleType]
    # Importing a module moves it to the end of `sys.modules` once it is done, and a script stays first.
    for names in sorted(modules, key=lambda names: names.get("__name__") == "__main__"):
        if (place := _place(names)) and any(value is graph for value in list(names.values())):
            return [place]
    return []


def _place(names: dict[str, Any]) -> str | None:
    module, file = names.get("__name__"), names.get("__file__")
    if isinstance(module, str) and isinstance(file, str) and code_origin.is_project_file(file):
        return _as_app(importable_name(module), file)
    return None


@cache
def _as_app(module: str, file: str) -> str:
    """Its name if the project's root or `src` imports it, and otherwise its file."""
    path, root = Path(os.path.realpath(file)), project.root()
    if not project.is_marked(root) and path.is_relative_to(Path.cwd()):
        root = Path.cwd()
    if not path.is_relative_to(root) or code_origin.is_library(file):
        return module
    relative = path.relative_to(root).as_posix()
    dotted = relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return module if dotted in (module, f"src.{module}") else relative
