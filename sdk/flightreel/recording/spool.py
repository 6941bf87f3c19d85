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

from flightreel import faults, settings
from flightreel.recording import clock

_SUFFIX = ".run"
_WRITE = os.O_WRONLY | os.O_APPEND | getattr(os, "O_BINARY", 0)
_BLOCK = 4096
"""What the smallest file takes."""
_MAX_OPEN_FILES = 32
_MAX_MEMORY = 32 * 2**20


class Journal:
    """One run's frames: a file, continued in memory if the disk refuses a write."""

    __slots__ = (
        "_file",
        "_spool",
        "began_ns",
        "capped",
        "closed",
        "name",
        "on_disk",
        "path",
        "tail",
        "withheld",
    )

    def __init__(self, name: str, path: str, spool: "Spool | None" = None) -> None:
        self.name, self.path, self._spool = name, path, spool
        self.began_ns = clock.now_ns()
        self.on_disk = 0
        self.tail = bytearray()
        self.closed = False
        self.capped = False
        self.withheld = False
        """Sampling has not yet chosen to keep the run."""
        self._file: int | None = None

    @property
    def size(self) -> int:
        return self.on_disk + len(self.tail)

    def has_room(self) -> bool:
        spool = self._spool
        if spool is None or not self.capped:
            return True
        if not spool.has_room():
            spool.drop()
            return False
        return True

    def write(self, data: bytes) -> None:
        """Once this returns the system has the data, so it survives the process."""
        spool = self._spool
        if spool and self.path and not self.tail:
            try:
                while data:
                    written = self._append(spool, data)
                    self.on_disk += written
                    spool.on_disk += written
                    data = data[written:]
                return
            except OSError as error:
                spool.disk_failed(error)
        self.tail += data
        if spool:
            spool.in_memory += len(data)

    def _append(self, spool: "Spool", data: bytes) -> int:
        if self._file is not None:
            return os.write(self._file, data)
        file = os.open(self.path, _WRITE if self.on_disk else _WRITE | os.O_CREAT, 0o600)
        if len(spool.live) <= _MAX_OPEN_FILES:  # a thousand concurrent runs must not use up descriptors
            self._file = file
            return os.write(file, data)
        try:
            return os.write(file, data)
        finally:
            os.close(file)

    def read(self, offset: int, size: int) -> bytes:
        if offset >= self.on_disk:
            return bytes(self.tail[offset - self.on_disk : offset - self.on_disk + size])
        with open(self.path, "rb", buffering=0) as file:
            if offset:
                file.seek(offset)
            return file.read(min(size, self.on_disk - offset))

    def close(self) -> None:
        self.release()
        if self.withheld or not self.size:
            self.remove()
        elif self._spool and not self.tail:
            self._spool.live.pop(self.name, None)  # the file is all there is: memory stays flat
        self.closed = True

    def release(self) -> None:
        file, self._file = self._file, None
        if file is not None:
            with suppress(OSError):
                os.close(file)

    def remove(self) -> None:
        with suppress(OSError):
            os.unlink(self.path)
        if spool := self._spool:
            spool.on_disk -= self.on_disk + _BLOCK
            spool.in_memory -= len(self.tail)
            spool.live.pop(self.name, None)


class Folder:
    """One process's folder. Its lock file says how many bytes it holds and how many steps it dropped."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock_path = f"{path}.lock"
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
            return list(islice((entry.name for entry in entries if entry.name.endswith(_SUFFIX)), limit))
        return []

    def journal(self, name: str, spool: "Spool | None" = None) -> Journal | None:
        """A run that nobody writes to any more."""
        journal = Journal(name, f"{self.path}{os.sep}{name}", spool)
        journal.closed = True
        with suppress(FileNotFoundError):
            journal.on_disk = os.stat(journal.path).st_size
            return journal
        return None

    def remove_if_empty(self) -> bool:
        with suppress(OSError):
            with suppress(FileNotFoundError):
                self.path.rmdir()
            self.release()
            os.unlink(self._lock_path)
        return self._lock is None


class Spool:
    """What this process has recorded for one endpoint and not yet delivered."""

    def __init__(self, endpoint: str) -> None:
        self.area = area_of(endpoint)
        self.limit = settings.spool_limit()
        self.folder: Folder | None = None
        self.live: dict[str, Journal] = {}
        """Runs that are open, or partly in memory."""
        self.on_disk = self.in_memory = self.elsewhere = 0
        self.dropped = 0
        """Steps that are lost, and that the collector has not been told of."""
        self.lost_since_flush = False

    def has_room(self) -> bool:
        return self.on_disk + self.elsewhere < self.limit and self.in_memory < _MAX_MEMORY

    def open(self, run_id: str, *, withheld: bool, beyond_limit: bool = False) -> Journal | None:
        """None if the spool is full."""
        folder = self.folder or self._create()  # even if full: it keeps the count of dropped steps
        if not (beyond_limit or self.has_room()):
            return None
        name = run_id + _SUFFIX
        journal = Journal(name, f"{folder.path}{os.sep}{name}" if folder else "", self)
        journal.withheld, journal.capped = withheld, not beyond_limit
        self.on_disk += _BLOCK
        self.live[name] = journal  # before its file exists, or the exporter would take it for finished
        return journal

    def drop(self) -> None:
        self.dropped += 1
        self.lost_since_flush = True
        faults.warn_once(
            "flightreel is dropping steps, because its spool is full of runs that the collector has not "
            "taken. FLIGHTREEL_SPOOL_MB sets its size."
        )

    def disk_failed(self, error: OSError) -> None:
        faults.warn_once(
            "flightreel cannot write its spool in %s (%s), so runs wait in memory and a crash loses them. "
            "Set FLIGHTREEL_SPOOL to a folder that it can write.",
            self.area.parent,
            error.strerror,
            key="spool",
        )
        if isinstance(error, FileNotFoundError) and self.folder and not self.folder.path.exists():
            folder, self.folder = self.folder, None  # a cleaner removed it
            folder.release()

    def share_usage(self) -> None:
        """The cap covers every process that records for this endpoint."""
        if self.folder:
            self.folder.note(self.on_disk, self.dropped)
        self.elsewhere = sum(folder.noted()[0] for folder in self.others())

    def others(self) -> Iterator[Folder]:
        own = self.folder and self.folder.path
        return (folder for folder in folders(self.area) if folder.path != own)

    def abandon(self) -> None:
        """In a forked child: all this is the parent's."""
        for journal in list(self.live.values()):
            journal.release()
        if self.folder:
            self.folder.release()

    def _create(self) -> Folder | None:
        folder = Folder(self.area / f"{os.getpid()}-{clock.step_id()}")
        try:
            make_private(self.area)
            # Locked before it exists, so that nobody takes it for an orphan.
            if not folder.acquire():
                raise OSError(0, "the file system has no locks")
            folder.path.mkdir(0o700)
        except OSError as error:
            folder.remove_if_empty()
            self.disk_failed(error)
            return None
        # Two threads may have got here together.
        if self.folder is not None:
            folder.remove_if_empty()
        else:
            self.folder = folder
            self.share_usage()
        return self.folder


def area_of(endpoint: str) -> Path:
    """Where the runs recorded for this endpoint wait. They are never sent to another."""
    canonical = settings.clean_endpoint(endpoint).replace("://localhost:", "://127.0.0.1:")
    digest = hashlib.sha256(canonical.encode(errors="replace")).hexdigest()[:16]
    return settings.spool_folder() / f"v1-{digest}"


def make_private(area: Path) -> None:
    area.mkdir(0o700, parents=True, exist_ok=True)
    if not _ours(area):
        raise OSError(0, "it belongs to another user")


def folders(area: Path) -> list[Folder]:
    with suppress(OSError):
        if _ours(area):
            return [Folder(path) for path in area.iterdir() if not path.suffix]
    return []


def orphans(area: Path) -> Iterator[Folder]:
    """The folders of dead processes, each locked while the caller has it."""
    for folder in folders(area):
        try:
            if not folder.acquire():
                continue
        except OSError:
            continue
        try:
            if folder.names(1) or folder.noted()[1]:
                yield folder
            else:
                folder.remove_if_empty()
        finally:
            folder.release()


if sys.platform == "win32":
    import msvcrt

    def _lock_exclusively(file: int) -> None:
        os.lseek(file, _BLOCK, os.SEEK_SET)  # past the text, which others read
        msvcrt.locking(file, msvcrt.LK_NBLCK, 1)

    def _unlock(file: int) -> None:
        """Closing it does."""

    def _ours(area: Path) -> bool:
        return True

else:
    import fcntl

    def _lock_exclusively(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _unlock(file: int) -> None:
        fcntl.flock(file, fcntl.LOCK_UN)

    def _ours(area: Path) -> bool:
        return area.stat().st_uid == os.geteuid()
