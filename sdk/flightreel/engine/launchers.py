"""What starting a service does before its graphs exist, done without starting it."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from flightreel.core.project_settings import ProjectSettings
from flightreel.engine import finding, startup

_IMPORT_STRING = re.compile(r"([\w.]+):[\w.]+")
_SERVERS = ("uvicorn.run", "uvicorn.Config", "Config", "Granian", "granian.Granian", "run")
_DJANGO_SETTINGS = re.compile(r"""DJANGO_SETTINGS_MODULE['"]\s*(?:,|\]\s*=)\s*['"]([\w.]+)['"]""")


def catch_up_on_dotenv(module: ModuleType) -> None:
    """Apply a `load_dotenv()` that stands in its main guard or in a function."""
    for call in _calls(module):
        if call.col_offset and ast.unparse(call.func) in ("load_dotenv", "dotenv.load_dotenv"):
            import dotenv

            file = module.__file__ or ""
            if not (call.args or call.keywords):
                dotenv.load_dotenv(_nearest_dotenv(Path(file)) or os.devnull)
                continue
            names = {"dotenv": dotenv, "load_dotenv": dotenv.load_dotenv, **vars(module)}
            with suppress(NameError):  # it uses the function's own variables
                eval(compile(ast.Expression(call), file, "eval"), names)


def served_modules(module: ModuleType, settings: ProjectSettings) -> Iterator[str]:
    """The project's modules that it would hand to a server, as in `uvicorn.run("service:app")`."""
    for call in _calls(module):
        if ast.unparse(call.func) not in _SERVERS:
            continue
        for given in (
            *call.args[:1],
            *(each.value for each in call.keywords if each.arg in ("app", "target")),
        ):
            if isinstance(given, ast.Constant) and (named := _IMPORT_STRING.fullmatch(str(given.value))):
                beside = ProjectSettings(
                    settings.root, paths=(*settings.paths, Path(module.__file__ or "").parent)
                )
                if finding.file_of(named[1], beside):
                    yield named[1]


def set_up_django(settings: ProjectSettings) -> bool:
    """As manage.py would, if the application uses Django and has not done so. Says whether it did."""
    if "django.conf" not in sys.modules:
        return False
    import django
    from django.apps import apps

    if apps.ready or apps.loading:
        return False
    for folder in (*settings.import_folders, *map(Path, sys.path[:1])):
        with suppress(OSError, ValueError):
            if named := _DJANGO_SETTINGS.search((folder / "manage.py").read_text("utf-8-sig")):
                os.environ.setdefault("DJANGO_SETTINGS_MODULE", named[1])
    if not os.environ.get("DJANGO_SETTINGS_MODULE"):
        return False
    django.setup()
    return True


def needs_django(error: Exception) -> bool:
    return type(error).__name__ in ("ImproperlyConfigured", "AppRegistryNotReady")


def _calls(module: ModuleType) -> list[ast.Call]:
    if not isinstance(module.__spec__ and module.__spec__.loader, SourceFileLoader):
        return []
    return [node for node in ast.walk(startup.tree_of(module)) if isinstance(node, ast.Call)]


def _nearest_dotenv(file: Path) -> Path | None:
    return next((folder / ".env" for folder in file.parents if (folder / ".env").is_file()), None)
