"""Turns APP, as the user typed it, into imported objects."""

import importlib
import json
import os
import sys
import traceback
from collections.abc import Callable, Collection
from functools import cache, reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from flightreel.core import code_origin, heap, project_settings
from flightreel.core.errors import AppError, Refused, ReplayStopped, stop_in
from flightreel.debugging.state import this_process
from flightreel.engine import launchers, startup
from flightreel.fence import closing
from flightreel.integrations import registry
from flightreel.replay import clock
from flightreel.schema.recorded_run import RecordedRun
from flightreel.values.names import locate

_FORMS = "APP is a module, module:attribute, a .py file or a langgraph.json, found from the current folder"


def import_targets(
    spec: str, allow: Collection[str] = (), upcoming: Callable[[], RecordedRun] | None = None
) -> dict[str, object]:
    """The modules or attributes that `spec` names, by label. Side effects are held meanwhile.

    In a process that only replays they stay so: for the application's threads, factories and exit handlers.
    """
    _require_hooks()
    settings = project_settings.read()
    for folder in (Path.cwd(), *reversed(settings.paths)):
        _search(folder, first=folder in settings.paths)
    sys.path += [str(folder) for folder in settings.import_folders if str(folder) not in sys.path]
    this_process.standby, this_process.upcoming = allow, upcoming and cache(upcoming)
    try:
        with (
            heap.importing(),
            closing.importing(),
            startup.skipping_work(),
            clock.time_of_import(this_process.upcoming),
        ):
            settings.load_environment()
            if spec.endswith(".json"):
                return _from_manifest(_home(spec, settings.root) / spec)
            return {part: _import_target(part, _home(part, settings.root)) for part in parts_of(spec)}
    finally:
        this_process.upcoming = None
        if not this_process.dedicated:
            this_process.standby = None


def parts_of(spec: str) -> list[str]:
    """APP may name several things, with commas between."""
    return [spec] if os.path.isfile(_split(spec)[0]) else [part.strip() for part in spec.split(",")]


def _split(spec: str) -> tuple[str, str]:
    location, _, attribute = spec.rpartition(":") if ":" in spec[2:] else (spec, "", "")
    return location, attribute


def _home(spec: str, root: Path) -> Path:
    """A file is looked for in the current folder, and then in the project's root."""
    location = _split(spec)[0]
    return root if not os.path.isfile(location) and os.path.isfile(root / location) else Path.cwd()


def _require_hooks() -> None:
    """Of the libraries that are loaded already, through which the import could act."""
    try:
        registry.require_hooks()
    except Refused as refusal:
        raise AppError(str(refusal)) from None


def _from_manifest(path: Path) -> dict[str, object]:
    try:
        manifest = json.loads(path.read_bytes())
        entries = {
            name: entry if isinstance(entry, str) else entry["path"]
            for name, entry in manifest["graphs"].items()
        }
    except OSError as error:
        raise AppError(f"Cannot read {path} ({error.strerror}): {_FORMS}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise AppError(f'{path} is not a langgraph.json with a "graphs" object ({error}).') from error
    folder = path.resolve().parent
    _search(folder)
    try:
        _apply_surroundings(manifest, folder)
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise AppError(f'Cannot use the "dependencies" or the "env" of {path} ({error}).') from error
    for name, entry in entries.items():
        if not isinstance(entry, str) or "\0" in entry:
            raise AppError(
                f"In {path}, the graph {name!r} needs a path such as ./app.py:graph, not {entry!r}."
            )
    return {name: _import_target(entry, folder) for name, entry in entries.items()}


def _apply_surroundings(manifest: dict[str, Any], folder: Path) -> None:
    for dependency in manifest.get("dependencies", []):
        for candidate in (folder / dependency, folder / dependency / "src"):
            if dependency.startswith(".") and candidate.is_dir():
                _search(candidate.resolve())
    if isinstance(env := manifest.get("env"), str):
        from dotenv import load_dotenv

        load_dotenv(folder / env, encoding="utf-8-sig")
    elif isinstance(env, dict):
        for name, value in env.items():
            os.environ.setdefault(name, str(value))


def _import_target(spec: str, folder: Path) -> object:
    location, attribute = _split(spec)
    name = _module_of(folder / location) if location.endswith(".py") else location
    module = _import(name, spec)
    try:
        return reduce(getattr, attribute.split("."), module) if attribute else module
    except AttributeError as error:
        raise AppError(
            f"{name} has no attribute {attribute!r}: name a graph or its factory.{startup.stops()}"
        ) from error


def _module_of(file: Path) -> str:
    """The name under which the application itself would import this file."""
    if not file.is_file():
        raise AppError(f"There is no file {file}: {_FORMS}.")
    folder, name = locate(file)
    _search(folder)
    return name


def _import(name: str, spec: str) -> ModuleType:
    try:
        return _start(name, project_settings.read())
    except (Exception, SystemExit, ReplayStopped, BaseExceptionGroup) as error:
        if isinstance(held := stop_in(error), Refused):
            raise AppError(str(held)) from error
        if held:
            raise AppError(f"Importing {spec} would have a side effect. {held}") from error
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise AppError(f"There is no module {name} in {Path.cwd()}: {_FORMS}.") from error
        cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
        raise AppError(
            f"Importing {spec} failed{_place(error)} ({cause}); fix that and try again."
        ) from error


def _start(name: str, settings: project_settings.ProjectSettings) -> ModuleType:
    """Import a module, and then do for it what its launcher or its main guard would."""
    try:
        module = importlib.import_module(name)
    except Exception as error:
        if not (launchers.needs_django(error) and launchers.set_up_django(settings)):
            raise
        module = importlib.import_module(name)
    launchers.catch_up_on_dotenv(module)
    launchers.set_up_django(settings)
    startup.catch_up_on_init(module)
    for served in launchers.served_modules(module, settings):
        if served not in sys.modules:
            _start(served, settings)
    return module


def _place(error: BaseException) -> str:
    """The innermost line of the user's own code."""
    here = str(Path.cwd())
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(here) and not code_origin.is_library(frame.filename)
    ]
    return f" at {Path(own[-1].filename).name}:{own[-1].lineno}" if own else ""


def _search(folder: Path, *, first: bool = False) -> None:
    if first or str(folder) not in sys.path:
        sys.path[:] = [str(folder), *(each for each in sys.path if each != str(folder))]
