"""How files and addresses are named, and which files are nobody's data. Both parts of the fence agree."""

import os
import re
from collections.abc import Collection, Iterable, Iterator

_DEVICES = re.compile(
    r"/proc/|/dev/(null|zero|full|u?random|tty|ptmx|kfd|std(in|out|err)|nvidia[^/]*)$|/dev/(fd|pts|shm|dri)/"
)
_CACHE = re.compile(r"(.*[._-])?caches?|\.coverage(\..*)?|\.hypothesis", re.IGNORECASE)
# A database may call its journal 000003.log.
_LOG = re.compile(r"(?!\d+\.log$).+\.log(\.[\d_-]+)?")
_SIDE_FILE = re.compile(r"(-journal|-wal|-shm|\.wal|\.tmp|\.lock)$")


def lineage(path: str) -> Iterator[str]:
    """The path, then each folder above it."""
    while True:
        yield path
        path, name = os.path.split(path)
        if not name:
            return


def is_device(path: str) -> bool:
    return bool(_DEVICES.match(path))


def is_log(path: str) -> bool:
    return bool(_LOG.fullmatch(os.path.basename(path)))


def mirrored(scratch: str, path: str) -> str:
    """Where a path has its stand-in."""
    drive, rest = os.path.splitdrive(path)
    return os.path.join(scratch, "files", drive.strip(":\\"), rest.lstrip(os.sep)).rstrip(os.sep)


def socket_name(host: str, port: int) -> str:
    host = host.removeprefix("::ffff:")
    return f"socket [{host}]:{port}" if ":" in host else f"socket {host}:{port}"


def unix_socket_name(path: str) -> str:
    return f"socket {path.replace(chr(0), '@')}"


def is_named(names: Iterable[str], patterns: Collection[str]) -> bool:
    """`*` stands for any text."""
    either = "|".join(".*".join(map(re.escape, pattern.strip().split("*"))) for pattern in patterns)
    return bool(patterns) and any(re.fullmatch(either, name, re.DOTALL) for name in names)


class Places:
    def __init__(self, project: str, temporary: str, caches: list[str], scratch: str) -> None:
        self.project = project
        self.temporary = temporary
        self.caches = caches
        self.scratch = scratch
        self.made: set[str] = set()
        """Temporary files and folders that this process has made."""

    def is_free(self, path: str) -> bool:
        """Whether a replay writes it for real, without a question."""
        if is_device(path) or "__pycache__" in path:
            return True
        for folder in lineage(path):
            if folder == self.scratch or folder in self.made or folder in self.caches:
                return True
            if folder == self.project:
                break  # a project may itself be checked out in a cache
        return False

    def is_cache(self, path: str) -> bool:
        return any(map(_CACHE.fullmatch, self._own_part(path).split(os.sep)))

    def note_temporary(self, path: str, mode: int) -> bool:
        """For a path that must not exist yet. True if it is made as `mkstemp` and `mkdtemp` make theirs."""
        if os.path.dirname(path) != self.temporary or mode & 0o077 or os.path.lexists(path):
            return False
        self.made.add(path)
        return True

    def shown(self, path: str) -> str:
        return path.removeprefix(self.project + os.sep)

    def names(self, path: str) -> list[str]:
        """What `--allow` may call it, the usual name first. A folder's name covers what is in it."""
        paths = [_SIDE_FILE.sub("", path), *lineage(path)]
        return [*(f"file {form}" for each in paths for form in (self.shown(each), each)), "file"]

    def _own_part(self, path: str) -> str:
        above = next((folder for folder in lineage(self.project) if path.startswith(folder + os.sep)), "")
        return path.removeprefix(above)
