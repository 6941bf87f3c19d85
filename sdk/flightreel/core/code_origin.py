"""Whose code is it: the application's, a framework's, or another library's?"""

import os
import site
import sys
import sysconfig
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from flightreel.core import project

LIBRARY_FOLDERS = tuple(
    os.path.join(folder, "")
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        os.path.dirname(os.path.dirname(__file__)),
    )
)
_INSTALLED = tuple(f"{os.sep}{name}{os.sep}" for name in ("site-packages", "dist-packages"))

_frameworks: dict[str, str | None] = dict.fromkeys(
    ("langchain", "langchain_*", "langgraph", "langgraph_*", "deepagents")
)
"""Package patterns, each with a module that must be loaded for it to count. Integrations add theirs.

These few always count, since a prebuilt graph names one as its module, and the collector reads that.
"""
_NO_INSTALLED_APPLICATION = (
    "langchain",
    "langgraph",
    "deepagents",
    "agents",
    "pydantic",
    "mcp",
    "flightreel",
)
"""Prefixes. Recorded code hashes depend on them."""


def add_framework(packages: Iterable[str], loaded: str) -> None:
    """Until the module `loaded` is imported, a package of such a name may be the application's own."""
    for pattern in packages:
        _frameworks.setdefault(pattern, loaded)


def is_framework(module: str) -> bool:
    return any(loaded is None or loaded in sys.modules for loaded in _conditions(module, len(_frameworks)))


@lru_cache(maxsize=1024)
def _conditions(module: str, known: int) -> list[str | None]:
    """Of those among the first `known` patterns that fit the module."""
    patterns = list(_frameworks.items())[:known]
    return [loaded for pattern, loaded in patterns if fnmatchcase(f"{module}.", f"{pattern}.*")]


def is_library(file: str) -> bool:
    """Whether the file is Python's own, flightreel's, or part of an installed package."""
    return file.startswith(LIBRARY_FOLDERS) or any(folder in file for folder in _INSTALLED)


def is_project_file(file: str) -> bool:
    """An installed application is the package that called `init()`."""
    package = project.installed_package()
    return not is_library(file) or bool(package and file.startswith(package))


def is_project(module: str | None, file: str | None, entry_module: str | None) -> bool:
    """An installed application is still the project: it is the package of `entry_module`."""
    package = package_of(module)
    if package in sys.stdlib_module_names or package == "flightreel":
        return False
    if not (file and is_library(file)):
        return True
    is_entry = package == package_of(entry_module)
    return is_entry and not (package.startswith(_NO_INSTALLED_APPLICATION) or is_framework(module or ""))


def package_of(module: str | None) -> str:
    return (module or "").partition(".")[0]
