"""Which files are the project's, whether they have changed, and which modules are only libraries."""

import importlib
import inspect
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source
from types import CodeType
from typing import Any

from flightreel import calls
from flightreel.core.code_origin import LIBRARY_FOLDERS, is_library
from flightreel.fence.disk import is_unhooked
from flightreel.runner.scripts import Script, without_work

Stamps = dict[str, tuple[int, int] | None]
"""By path: the time of its last change and its size, or None where there is no such file."""

_NOT_SOURCES = (*LIBRARY_FOLDERS, "/proc/", "/sys/", "/dev/")


def changed(stamps: Stamps) -> bool:
    return any(_stamp(path) != stamp for path, stamp in stamps.items())


def distrust_old_bytecode(script: Script | None = None) -> None:
    """Python dates a .pyc to the second, and so misses a save within that second that keeps the size.

    A debugged application's `script` is compiled without its work.
    """
    get_code = SourceFileLoader.get_code

    def get_fresh_code(loader: SourceFileLoader, name: str) -> CodeType | None:
        if not is_library(loader.path):
            source, compiled = _stamp(loader.path), _stamp(cache_from_source(loader.path))
            sys.audit("flightreel.source", loader.path)
            if script and os.path.realpath(loader.path) == script.path:
                return compile(without_work(script), loader.path, "exec", dont_inherit=True)
            if source and compiled and source[0] >= compiled[0]:
                try:
                    os.unlink(cache_from_source(loader.path))
                except OSError:
                    return loader.source_to_code(loader.get_data(loader.path), loader.path)
        return get_code(loader, name)

    SourceFileLoader.get_code = get_fresh_code  # type: ignore[method-assign, assignment]


@contextmanager
def files_read() -> Iterator[Stamps]:
    """The project's files that are read meanwhile: its code, and its prompts and settings too."""
    stamps: Stamps = {}
    listening = True

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if not listening or event not in ("open", "flightreel.source") or is_unhooked():
            return
        if event == "open" and (isinstance(arguments[0], int) or arguments[2] & (os.O_WRONLY | os.O_RDWR)):
            return
        with suppress(OSError, ValueError):
            path = os.path.abspath(os.fsdecode(arguments[0]))
            if not path.startswith(_NOT_SOURCES) and not path.endswith(".pyc") and not os.path.isdir(path):
                stamps.setdefault(path, _stamp(path))

    sys.addaudithook(note)
    try:
        yield stamps
    finally:
        listening = False


def module_files(own_packages: Collection[str]) -> tuple[list[str], Stamps]:
    """The imported libraries' module names, and the other modules' files.

    `own_packages` are the application's, even if they are installed.
    """
    libraries, others = [], {}
    for name, module in list(sys.modules.items()):
        # Not getattr, which would wake a lazy module.
        file = inspect.getattr_static(module, "__file__", None)
        if not isinstance(file, str) or name.endswith(("__main__", "__mp_main__")):
            continue
        if is_library(file) and name.partition(".")[0] not in own_packages:
            libraries.append(name)
        else:
            others[file] = _stamp(file)
    return libraries, others


def import_quietly(name: str) -> None:
    """Ahead of need. If it fails, whoever does need it will say so."""
    with suppress(Exception), calls.unrecorded():
        importlib.import_module(name)


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
