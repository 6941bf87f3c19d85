"""Makes this process import the application from a checkout, however it is installed."""

import os
import sys
from collections.abc import Collection, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from flightreel.core import project_settings
from flightreel.core.code_origin import is_library
from flightreel.core.errors import AppError
from flightreel.fence.kernel.places import Places, is_named
from flightreel.gate.git import Checkout
from flightreel.schema.replays import FileChange


def enter(checkout: Checkout, app: str) -> str:
    """Call before APP is imported. Returns APP as it is named there."""
    project_settings.read().load_environment()  # its file is seldom committed
    folder = checkout.place_of(Path.cwd().resolve())
    sys.path[:] = [_moved(checkout, entry) for entry in sys.path]
    if inherited := os.environ.get("PYTHONPATH"):
        os.environ["PYTHONPATH"] = os.pathsep.join(
            _moved(checkout, each) for each in inherited.split(os.pathsep)
        )
    sys.meta_path.insert(0, _Finder(checkout))
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    write_no_bytecode()
    return str(checkout.place_of(Path(app).resolve())) if os.path.isabs(app) else app


def require_used(app: str) -> None:
    """An application that is installed as a copy is the same whichever commit is named."""
    checkout = next((finder.checkout for finder in sys.meta_path if isinstance(finder, _Finder)), None)
    if checkout is None:
        return
    files = (
        vars(module).get("__file__") for module in list(sys.modules.values()) if type(module) is ModuleType
    )
    if not any(isinstance(file, str) and Path(file).is_relative_to(checkout.root) for file in files):
        raise AppError(
            f"{app} is not imported from {checkout.repository}, so no commit changes it. "
            "Install the application in editable mode, or run from its folder."
        )


def as_in_working_tree(
    checkout: Checkout, project: str, files: list[FileChange], allowed: Collection[str]
) -> Iterator[FileChange]:
    """What the commit's code wrote from its folder `project`, as today's code would report the same.

    Untracked files are links into the working tree, so the checkout knows them by their whole paths.
    """

    def moved(text: str) -> str:
        return text.replace(str(checkout.root), str(checkout.repository))

    today = Places(moved(project), temporary="", caches=[], scratch="")
    for file in files:
        path = moved(os.path.join(project, file.path))
        if not is_named(today.names(path), allowed):
            content = file.content and moved(file.content)
            yield file.model_copy(update={"path": today.shown(path), "content": content})


def write_no_bytecode() -> None:
    """Of the project, so that its folders stay as they are."""
    write = SourceFileLoader.set_data

    def write_for_libraries(loader: SourceFileLoader, path: str, *rest: Any, **options: Any) -> None:
        if is_library(path):
            write(loader, path, *rest, **options)

    SourceFileLoader.set_data = write_for_libraries  # type: ignore[method-assign, assignment]


def _moved(checkout: Checkout, path: str) -> str:
    if not path or is_library(os.path.join(path, "")):
        return path
    real = Path(path).resolve()
    return str(checkout.place_of(real)) if real.is_relative_to(checkout.repository) else path


class _Finder:
    """An editable install may bring a finder of its own, which points into the working tree."""

    def __init__(self, checkout: Checkout) -> None:
        self.checkout = checkout

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if path is not None:
            return None  # its package has been found already
        others = (
            each for each in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(each, "find_spec")
        )
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if not (spec and spec.has_location and spec.origin) or spec.origin.startswith(
            str(self.checkout.root)
        ):
            return spec
        if (origin := _moved(self.checkout, spec.origin)) == spec.origin:
            return spec
        folder = Path(origin).parent.parent if spec.submodule_search_locations else Path(origin).parent
        if found := PathFinder.find_spec(name, [str(folder)]):
            return found
        raise ModuleNotFoundError(
            f"No module named {name!r} in commit {self.checkout.commit[:12]}", name=name
        )
