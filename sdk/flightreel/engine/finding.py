"""Finds APP from what a recording says about its application. Nothing is imported.

A recording is data, so it can lead only to files that are in the project here.
"""

import ast
from collections.abc import Iterator
from pathlib import Path

from flightreel.core import code_origin, project_settings, spanformat
from flightreel.core.project_settings import ProjectSettings
from flightreel.engine.factories import SUPPLIED
from flightreel.schema.recorded_run import RecordedRun

Function = ast.FunctionDef | ast.AsyncFunctionDef

_BUILDING_CALLS = ("compile", "create_")


def default_app() -> str | None:
    """What the project's files say: `app` under [tool.flightreel], or else a langgraph.json."""
    settings = project_settings.read()
    has_manifest = any((folder / "langgraph.json").is_file() for folder in (Path.cwd(), settings.root))
    return settings.app or ("langgraph.json" if has_manifest else None)


def targets_of(recording: RecordedRun) -> list[str]:
    """The parts of APP for this run, with those that call `init()` first. Empty if its code is not here."""
    attributes, settings = recording.detail(recording.root).attributes, project_settings.read()
    inits, built = (_texts(attributes.get(key)) for key in (spanformat.INIT_PLACES, spanformat.GRAPH_PLACES))
    is_built_by_import = built and ":" not in built[-1]
    homes = _present(built[-1:] if is_built_by_import else list(_builders(built, settings)), settings)
    if not homes or (":" in built[-1] and ":" not in homes[-1]):
        homes += _present(_texts([attributes.get(spanformat.GRAPH_MODULE)]), settings)
    callers = _present(inits, settings)
    if not homes and len(callers) == len(inits):
        return callers  # a framework's own graph, which they may import
    return list(dict.fromkeys([*callers, *homes])) if homes else []


def module_targets(module: str) -> list[str]:
    return _present([module], project_settings.read())


def file_of(location: str, settings: ProjectSettings) -> Path | None:
    """The project's file for a module's name, or for a path from the project's root."""
    if not location.isprintable() or any(mark in location for mark in ",:") or location.startswith("-"):
        return None
    if location.endswith(".py"):
        candidates = [settings.root / location, Path.cwd() / location]
    elif all(part.replace("-", "_").isidentifier() for part in location.split(".")):
        stems = [folder.joinpath(*location.split(".")) for folder in settings.import_folders]
        candidates = [file for stem in stems for file in (stem / "__init__.py", stem.with_suffix(".py"))]
    else:
        return None
    for file in candidates:
        try:
            real = file.resolve(strict=True)
        except OSError:
            continue
        is_inside = any(map(real.is_relative_to, settings.import_folders))
        if is_inside and real.is_file() and not code_origin.is_library(str(real)):
            return real
    return None


def _texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def _present(targets: list[str], settings: ProjectSettings) -> list[str]:
    return [target for target in targets if file_of(target.partition(":")[0], settings)]


def _builders(places: list[str], settings: ProjectSettings) -> Iterator[str]:
    """The modules on the way to the graph, up to the first function that a replay can call."""
    inner = _BUILDING_CALLS
    for place in places:
        location, _, name = place.partition(":")
        yield location
        if (function := _function(file_of(location, settings), name)) and _can_build(function, inner):
            yield place
            return
        inner = (name.removesuffix(".__init__").rpartition(".")[2], *_BUILDING_CALLS[:1])


def _function(file: Path | None, name: str) -> Function | None:
    try:
        body = ast.parse(file.read_bytes()).body if file else []
    except (OSError, SyntaxError, ValueError):
        return None  # its import will say what is wrong
    return next((each for each in body if isinstance(each, Function) and each.name == name), None)


def _can_build(function: Function, inner: tuple[str, ...]) -> bool:
    """It still calls what built the graph, hands something back, and needs nothing that a replay lacks."""
    nodes = list(ast.walk(function))
    called = [ast.unparse(node.func).rpartition(".")[2] for node in nodes if isinstance(node, ast.Call)]
    if not any(name.startswith(inner) for name in called):
        return False
    given = function.args
    positional = [*given.posonlyargs, *given.args]
    required = [each.arg for each in positional[: len(positional) - len(given.defaults)]]
    required += [
        each.arg for each, default in zip(given.kwonlyargs, given.kw_defaults, strict=True) if not default
    ]
    if any(isinstance(node, ast.Yield) for node in nodes):
        if not any("contextmanager" in ast.unparse(each) for each in function.decorator_list):
            return False
        if function.name.endswith("lifespan") and len(required) == 1:
            return True
    elif not any(isinstance(node, ast.Return) and node.value for node in nodes):
        return False
    return all(name in (*SUPPLIED, "app") or "config" in name for name in required)
