"""Lets `import` and `runpy` see the modules that a replay has written, as an agent that writes code needs."""

import io
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import spec_from_file_location
from typing import Any

from flightreel.fence.disk import disk, is_redirected, unhooked
from flightreel.integrations.hooks import Hook


def _stand_in(path: Any) -> str | None:
    if not (is_redirected() and disk().scratch.covered):
        return None
    with unhooked():
        resolved = disk().resolve(path)
        return disk().scratch.stand_in(resolved) if disk().scratch.covers(resolved) else None


def _find_spec(find: Any, finder: Any, /, fullname: str, path: Any = None, target: Any = None) -> Any:
    found = find(finder, fullname, path, target)
    if (found and found.loader) or not (is_redirected() and disk().scratch.covered):
        return found
    written = (_written_module(fullname, folder) for folder in (sys.path if path is None else path))
    return next(filter(None, written), found)


def _written_module(name: str, folder: Any) -> ModuleSpec | None:
    if not isinstance(folder, str):
        return None
    start = os.path.join(os.path.abspath(folder), name.rpartition(".")[2])
    for file in (os.path.join(start, "__init__.py"), f"{start}.py"):
        if os.path.isfile(file):
            return spec_from_file_location(name, file)
    return None


def _get_code(get_code: Any, loader: Any, /, fullname: str) -> Any:
    """No bytecode is read or kept for it: that belongs to the real file."""
    if stand_in := _stand_in(loader.path):
        return loader.source_to_code(loader.get_data(stand_in), loader.path)
    return get_code(loader, fullname)


def _open_code(open_code: Any, /, path: str) -> Any:
    return open_code(_stand_in(path) or path)


HOOKS = [
    Hook(PathFinder, "find_spec", _find_spec),
    Hook(SourceFileLoader, "get_code", _get_code),
    Hook(io, "open_code", _open_code),
]
