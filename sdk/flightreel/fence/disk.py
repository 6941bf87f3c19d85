"""This process's scratch folder, and the choice between it and the real files."""

import atexit
import os
import secrets
import shutil
import sys
import tempfile
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import IO, Any
from weakref import WeakKeyDictionary

from flightreel.debugging.state import this_process
from flightreel.fence.gate import gate, is_approved, is_own_work, thread_may
from flightreel.fence.kernel.board import Passage
from flightreel.fence.kernel.places import Places, is_device, is_named
from flightreel.fence.scratch import Scratch, erase


class _ThisThread(threading.local):
    unhooked = False


_thread = _ThisThread()


def is_unhooked() -> bool:
    return _thread.unhooked


def is_redirected() -> bool:
    return this_process.guarded() and not _thread.unhooked and not gate.parents_board


@contextmanager
def unhooked() -> Iterator[None]:
    """Within, this thread's file functions are the plain ones."""
    before, _thread.unhooked = _thread.unhooked, True
    try:
        yield
    finally:
        _thread.unhooked = before


def allowed() -> Collection[str]:
    if session := this_process.replay:
        return () if session.offline else session.request.allow
    return this_process.standby or ()


class Disk:
    def __init__(self) -> None:
        temporary = os.path.realpath(tempfile.gettempdir())
        self.scratch = Scratch(os.path.join(temporary, f"flightreel-scratch-{secrets.token_hex(8)}"))
        homes = (os.environ.get("XDG_CACHE_HOME"), "~/.cache", "~/Library/Caches")
        caches = [os.path.realpath(os.path.expanduser(home)) for home in homes if home]
        self.places = Places(os.getcwd(), temporary, caches, self.scratch.folder)
        self.lock = threading.RLock()
        self.open_files: WeakKeyDictionary[IO[Any], str] = WeakKeyDictionary()
        """File objects that write to scratch, with the paths that they stand for."""
        atexit.register(self._clean_up, os.getpid())

    def resolve(self, path: Any, folder: int | None = None, *, follow: bool = True) -> str:
        """`path` is whatever the functions of `os` take, and `folder` is their `dir_fd`."""
        given = _path_of(path) if isinstance(path, int) else os.fsdecode(path)
        if not os.path.isabs(given):
            given = os.path.join(os.getcwd() if folder is None else _path_of(folder), given)
        return given if is_device(given) else self.scratch.resolve(self.scratch.meant(given), follow=follow)

    def for_real(self, path: str) -> Passage | None:
        """On whose word a change is made to the real file. None if it belongs in scratch."""
        if is_own_work():
            return Passage.OWN
        if is_approved() or self.places.is_free(path) or self.is_allowed(path):
            return Passage.EVERYTHING
        return None

    def is_allowed(self, path: str) -> bool:
        return bool(allowed()) and is_named(self.places.names(path), allowed())

    @contextmanager
    def really(self, passage: Passage, *paths: str, keep: bool = False) -> Iterator[None]:
        with thread_may(passage):
            with self.lock:
                for path in paths if passage is not Passage.OWN else ():
                    self.scratch.expose(path, keep=keep)
            yield

    def flush(self) -> None:
        for file in list(self.open_files):
            with suppress(OSError, ValueError):
                file.flush()

    def ends(self) -> dict[str, int]:
        """The sizes of the stand-ins that are open for writing."""
        self.flush()
        stand_ins = {
            path: self.scratch.stand_in(path)
            for file, path in list(self.open_files.items())
            if not file.closed
        }
        with unhooked():
            return {path: os.path.getsize(each) for path, each in stand_ins.items() if os.path.isfile(each)}

    def pass_on(self, ends: dict[str, int]) -> None:
        """Add to the real files what their stand-ins have gained since `ends`.

        A file that was opened earlier, as at import, leads to scratch whoever writes to it.
        """
        self.flush()
        with unhooked(), thread_may(Passage.EVERYTHING):
            for path, end in ends.items():
                with suppress(FileNotFoundError), open(self.scratch.stand_in(path), "rb") as stand_in:
                    stand_in.seek(end)
                    if gained := stand_in.read():
                        os.makedirs(os.path.dirname(path), exist_ok=True)
                        with open(path, "ab") as real:
                            real.write(gained)

    def make_real(self) -> None:
        """Create the files that exist only in scratch, and lead the open ones to the real files."""
        self.flush()
        with unhooked(), self.lock:
            for path in self.scratch.paths():
                if os.path.isfile(stand_in := self.scratch.stand_in(path)) and not os.path.lexists(path):
                    os.makedirs(os.path.dirname(path), exist_ok=True)
                    shutil.copy2(stand_in, path)
            for file, path in list(self.open_files.items()):
                if not file.closed and not file.readable():
                    with open(path, "ab") as real:
                        os.dup2(real.fileno(), file.fileno(), inheritable=False)
                    del self.open_files[file]

    def _clean_up(self, owner: int) -> None:
        if os.getpid() == owner:
            with unhooked():
                erase(self.scratch.folder)


@cache
def disk() -> Disk:
    with unhooked():
        return Disk()


def _path_of(descriptor: int) -> str:
    os.fstat(descriptor)  # a closed one fails as it would have
    if sys.platform == "darwin":
        import fcntl

        return os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
    return os.readlink(f"/proc/self/fd/{descriptor}")
