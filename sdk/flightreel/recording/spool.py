"""What this process has recorded and not yet delivered, on disk or failing that in memory."""

import os
from collections.abc import Iterator
from contextlib import suppress

from flightreel.core import faults, settings
from flightreel.recording import clock
from flightreel.recording.folders import RUN_SUFFIX, Folder, area_of, folders_in, make_private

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

    @classmethod
    def left_in(cls, folder: Folder, name: str, spool: "Spool | None" = None) -> "Journal | None":
        """A run that nobody writes to any more."""
        journal = cls(name, f"{folder.path}{os.sep}{name}", spool)
        journal.closed = True
        with suppress(FileNotFoundError):
            journal.on_disk = os.stat(journal.path).st_size
            return journal
        return None

    @property
    def size(self) -> int:
        return self.on_disk + len(self.tail)

    def has_room(self) -> bool:
        spool = self._spool
        if spool is None or not self.capped or spool.has_room():
            return True
        spool.drop()
        return False

    def write(self, data: bytes) -> None:
        """Once this returns the system has the data, so it survives the process."""
        spool = self._spool
        if spool and self.path and not self.tail:
            try:
                while True:
                    written = self._append(spool, data) if self._file is None else os.write(self._file, data)
                    self.on_disk += written
                    spool.on_disk += written
                    if written == len(data):
                        return
                    data = data[written:]
            except OSError as error:
                spool.disk_failed(error)
        self.tail += data
        if spool:
            spool.in_memory += len(data)

    def _append(self, spool: "Spool", data: bytes) -> int:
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
        spool = self._spool
        try:
            os.unlink(self.path)
        except OSError:
            if spool and spool.folder and os.path.exists(self.path):
                spool.folder.undeletable.add(self.name)
        if spool:
            spool.on_disk -= self.on_disk + _BLOCK
            spool.in_memory -= len(self.tail)
            spool.live.pop(self.name, None)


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
        name = run_id + RUN_SUFFIX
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
        return (folder for folder in folders_in(self.area) if folder.path != own)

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
