"""`[tool.flightreel]` in the project's pyproject.toml: how commands import the application."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flightreel.core.errors import AppError

_KEYS = ("app", "paths", "env_file")


@dataclass(frozen=True)
class ProjectSettings:
    root: Path
    app: str | None = None
    paths: tuple[Path, ...] = ()
    env_file: Path | None = None

    @property
    def import_folders(self) -> list[Path]:
        """In the order in which they are searched."""
        source = self.root / "src"
        usual = [Path.cwd(), self.root, *([source] if source.is_dir() else [])]
        return list(dict.fromkeys([*self.paths, *usual]))

    def load_environment(self) -> None:
        """A variable that is set keeps its value. The file may be missing, as it often is in CI."""
        if self.env_file:
            from dotenv import load_dotenv

            try:
                load_dotenv(self.env_file, encoding="utf-8-sig")
            except (OSError, ValueError) as error:
                raise AppError(f"Cannot read the env_file {self.env_file} ({error}).") from error


def read() -> ProjectSettings:
    """Those of the nearest pyproject.toml, from the current folder up to its repository's root."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "pyproject.toml").is_file():
            return _from_file(folder / "pyproject.toml")
        if (folder / ".git").exists():
            return ProjectSettings(folder)
    return ProjectSettings(here)


def _from_file(file: Path) -> ProjectSettings:
    try:
        table = dict(tomllib.loads(file.read_text("utf-8-sig")).get("tool", {}).get("flightreel", {}))
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise AppError(f"Cannot read {file} ({error}).") from error
    if unknown := [key for key in table if key not in _KEYS]:
        raise AppError(f"[tool.flightreel] in {file} takes {', '.join(_KEYS)}, and not {unknown[0]!r}.")
    apps, paths, env_files = (_texts(table, key, file) for key in _KEYS)
    if len(env_files) > 1:
        raise AppError(f"`env_file` in {file} must name one file.")
    root = file.parent
    return ProjectSettings(
        root,
        ",".join(apps) or None,
        tuple((root / path).resolve() for path in paths),
        root / env_files[0] if env_files else None,
    )


def _texts(table: dict[str, Any], key: str, file: Path) -> list[str]:
    given = table.get(key, [])
    texts = given if isinstance(given, list) else [given]
    if not all(isinstance(text, str) and text.strip() and "\0" not in text for text in texts):
        raise AppError(f"`{key}` under [tool.flightreel] in {file} must be text, not {given!r}.")
    return texts
