"""What the files around an application say about it: its name and its commit."""

import re
import sys
from contextlib import suppress
from pathlib import Path

_MARKERS = ("pyproject.toml", "langgraph.json", ".git")
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_COMMIT_DIGITS = 12

_anchor: str | None = None


def anchor(file: str | None) -> None:
    """Note the file that first calls `init()`: it is the same in the application and in its runner."""
    global _anchor
    _anchor = _anchor or file


def installed_package() -> str | None:
    """The folder of the package that called `init()`, if that is installed."""
    found = re.match(r".*[/\\](?:site|dist)-packages[/\\](?!flightreel)[^/\\]+[/\\]", _anchor or "")
    return found[0] if found else None


def root() -> Path:
    start = _start()
    return _nearest(start, _MARKERS) or start


def is_marked(folder: Path) -> bool:
    """Whether a file in it says that it is a project's root."""
    return _nearest(folder, _MARKERS) == folder


def default_service() -> str:
    """The project's name, which an application and a runner started anywhere inside it agree on."""
    folder = root()
    with suppress(OSError, ValueError, KeyError):
        manifest = (folder / "pyproject.toml").read_text("utf-8-sig")
        import tomllib

        return str(tomllib.loads(manifest)["project"]["name"])
    return folder.name or "app"


def git_commit() -> str | None:
    """The checked-out commit, read from the repository's files because git may not be installed."""
    root = _nearest(_start(), (".git",))
    if root is None:
        return None
    with suppress(OSError, ValueError):
        own = root / ".git"
        if own.is_file():  # a linked work tree or a submodule
            own = root / _line(own).removeprefix("gitdir: ")
        shared = own / _line(own / "commondir") if (own / "commondir").exists() else own
        head = _line(own / "HEAD")
        commit = _resolve(shared, head.removeprefix("ref: ")) if head.startswith("ref: ") else head
        return commit[:_COMMIT_DIGITS] or None
    return None


def _resolve(repository: Path, branch: str) -> str:
    if (repository / branch).exists():
        return _line(repository / branch)
    packed = (line.partition(" ") for line in (repository / "packed-refs").read_text("utf-8").splitlines())
    return next((commit for commit, _, name in packed if name == branch), "")


def _start() -> Path:
    """Where the application's code is. If that is an installed package, the current folder has to do."""
    main = sys.modules.get("__main__")
    ours = (getattr(main, "__package__", None) or "").partition(".")[0] == "flightreel"
    with suppress(OSError):
        for file in (_anchor, None if ours else getattr(main, "__file__", None)):
            path = Path(file or "")
            if path.suffix == ".py" and _INSTALLED.isdisjoint(path.parts):
                return path.resolve().parent
        return Path.cwd()
    return Path("/")


def _nearest(start: Path, markers: tuple[str, ...]) -> Path | None:
    with suppress(OSError):
        for folder in (start, *start.parents):
            if any((folder / marker).exists() for marker in markers):
                return folder
    return None


def _line(path: Path) -> str:
    return path.read_text("utf-8").strip()
