"""Notes where the application calls `init()` and builds a graph, so that a command needs no APP."""

import os
import sys
from collections.abc import Iterable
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
    held = _holder(graph, sys.modules.copy().values())
    return list(filter(None, [_place(held[0])])) if held else []


def derived_name(graph: object, places: list[str]) -> str | None:
    """`module:variable` if an import has built it, or else `module:function`."""
    is_built_by_import = not places or ":" not in places[-1]
    modules = sys.modules.copy().values() if is_built_by_import else [sys.modules.get("__main__")]
    if held := _holder(graph, modules):
        return f"{importable_name(held[0]['__name__'])}:{held[1]}"
    location, _, function = places[0].partition(":") if places else ("", "", "")
    if function in ("", "__main__"):
        return None
    module = Path(location).stem if location.endswith(".py") else location
    return f"{module}:{function.partition('.<')[0]}" if not function.startswith("<") else None


def _holder(graph: object, modules: Iterable[object]) -> tuple[dict[str, Any], str] | None:
    """A module's globals, and the variable among them."""
    every = [vars(each) for each in modules if type(each) is ModuleType]
    # A module moves to the end of `sys.modules` once it is imported, so its importers come after it.
    for names in sorted(every, key=lambda names: names.get("__name__") == "__main__"):
        for variable, value in list(names.items()) if _place(names) else ():
            if value is graph:
                return names, variable
    return None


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
