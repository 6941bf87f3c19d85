"""The spool on disk: SPOOL/<endpoint>/<process>/<run>, each process's folder owned through a lock.

The system releases a lock when its process dies, so a folder that can be locked is an orphan.
"""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from flightreel.core import settings

RUN_SUFFIX = ".run"


class Folder:
    """One process's folder. Its lock file says how many bytes it holds and how many steps it dropped."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.undeletable: set[str] = set()
        """Delivered runs on a disk that has since become read-only."""
        self._lock_path = f"{path}.lock"
        self._adopted_path = Path(f"{path}.dead")
        self._key_refused_path = Path(f"{path}.key-refused")
        self._lock: int | None = None
        self._pid = os.getpid()

    def acquire(self) -> bool:
        lock = os.open(self._lock_path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            _lock_exclusively(lock)
        except OSError:
            os.close(lock)
            return False
        self._lock = lock
        return True

    def release(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            if self._pid == os.getpid():  # a forked child shares the lock, which stays its parent's
                _unlock(lock)
            os.close(lock)

    def adopt(self) -> None:
        """Tells others that whoever holds the lock from now on is not the folder's own process."""
        with suppress(OSError):
            self._adopted_path.touch(0o600)

    def is_adopted(self) -> bool:
        return self._adopted_path.exists()

    def note_key_refused(self) -> None:
        with suppress(OSError):
            self._key_refused_path.touch(0o600)

    def was_key_refused(self) -> bool:
        return self._key_refused_path.exists()

    def note(self, used: int, dropped: int) -> None:
        if self._lock is not None:
            with suppress(OSError):
                os.lseek(self._lock, 0, os.SEEK_SET)
                os.write(self._lock, b"%20d %20d" % (used, dropped))

    def noted(self) -> tuple[int, int]:
        with suppress(OSError, ValueError):
            used, dropped = Path(self._lock_path).read_bytes().split()
            return int(used), int(dropped)
        return 0, 0

    def names(self, limit: int | None = None) -> list[str]:
        with suppress(FileNotFoundError), os.scandir(self.path) as entries:
            runs = (entry.name for entry in entries if entry.name.endswith(RUN_SUFFIX))
            return list(islice((name for name in runs if name not in self.undeletable), limit))
        return []

    def remove_if_empty(self) -> bool:
        with suppress(OSError):
            with suppress(FileNotFoundError):
                self.path.rmdir()
            self._adopted_path.unlink(missing_ok=True)
            self._key_refused_path.unlink(missing_ok=True)
            self.release()
            os.unlink(self._lock_path)
        return self._lock is None


def area_of(endpoint: str) -> Path:
    """Where the runs recorded for this endpoint wait. They are never sent to another."""
    canonical = settings.clean_endpoint(endpoint).replace("://localhost:", "://127.0.0.1:")
    digest = hashlib.sha256(canonical.encode(errors="replace")).hexdigest()[:16]
    return settings.spool_folder() / f"v1-{digest}"


def make_private(area: Path) -> None:
    area.mkdir(0o700, parents=True, exist_ok=True)
    if not is_ours(area):
        raise OSError(0, "it belongs to another user")


def folders_in(area: Path) -> list[Folder]:
    with suppress(OSError):
        if is_ours(area):
            return [Folder(path) for path in area.iterdir() if not path.suffix]
    return []


def orphans(area: Path) -> Iterator[Folder]:
    """The folders of dead processes, each locked while the caller has it."""
    for folder in folders_in(area):
        try:
            if not folder.acquire():
                continue
        except OSError:
            continue
        try:
            if folder.names(1) or folder.noted()[1]:
                folder.adopt()
                yield folder
            else:
                folder.remove_if_empty()
        finally:
            folder.release()


if sys.platform == "win32":
    import msvcrt

    def _lock_exclusively(file: int) -> None:
        os.lseek(file, 100, os.SEEK_SET)  # past the text, which others read
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

    def _unlock(file: int) -> None:
        """Closing it does."""

    def is_ours(area: Path) -> bool:
        return True

else:
    import fcntl

    def _lock_exclusively(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _unlock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)

    def is_ours(area: Path) -> bool:
        return area.stat().st_uid == os.geteuid()
