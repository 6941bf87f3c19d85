"""Decides on the system calls of one replaying process, and of its descendants."""

import errno
import os
import resource
import stat
from contextlib import suppress

from .board import ACTIVITY, CLOSED, MARK_LIMIT, OPENING, VERSION, Board, Passage, mark
from .places import Places, is_log, is_named, mirrored
from .request import Request
from .syscalls import WRITING
from .upkeep import is_upkeep

PROCEED = None
DISCARD = "discard"
"""An answer to `open`: what is written to it goes nowhere."""
HANG_UP = "hang up"
"""An answer to a write: the connection ends. A client would otherwise wait for a reply, or try again."""
Answer = int | str | None
"""A number is the call's result, or an error if it is negative."""


class Judge:
    def __init__(self, pid: int, board: Board) -> None:
        self.pid = pid
        self._board = board
        self._version = -1
        self._allowed: list[str] = []
        self._logs: list[str] = []
        self._peers: dict[int, str] = {}
        """The names of connected sockets, by inode."""
        self._own_files: set[str] = set()
        self.places = Places(**board.terms()["places"])

    def answer(self, request: Request, marked_live: bool) -> Answer:
        inside = os.path.exists(f"/proc/{self.pid}/task/{request.thread}")
        if marked_live and not inside:
            return PROCEED
        if request.name == "io_uring_setup":
            return -errno.ENOSYS  # its operations would bypass the filter, and libraries do without it
        self._catch_up()
        board = self._board
        passage = board.passage(request.thread) if inside else Passage.UNKNOWN
        if passage == Passage.UNKNOWN:
            passage = board.bytes[OPENING]
            board.count(ACTIVITY)
        if not board.bytes[CLOSED]:
            passage = max(passage, Passage.EVERYTHING if inside else Passage.NETWORK)
        try:
            judge = self._on_descriptor if "d" in request.kinds else self._on_paths
            return judge(request, passage, inside)
        except FileNotFoundError:
            return PROCEED  # the descriptor is not open, as the kernel will say
        except OSError:
            # Yama lets us read the replay's own memory, but not that of its children.
            unread = "socket" if request.name.startswith(("connect", "send")) else "file"
            needed = Passage.NETWORK if unread == "socket" else Passage.EVERYTHING
            if passage >= needed or self._admits(request, [unread], inside):
                return PROCEED
            return self._refuse(unread if inside else f"subprocess {request.program()}", errno.EACCES)

    def _catch_up(self) -> None:
        if (version := self._board.bytes[VERSION]) != self._version:
            with suppress(ValueError):  # they are being written
                terms = self._board.terms()
                self._allowed, self.places.project = terms["allowed"], terms["places"]["project"]
                self._peers = dict(terms["peers"]) | self._peers
                self._logs, self._version = terms["logs"], version

    def _on_descriptor(self, request: Request, passage: int, inside: bool) -> Answer:
        if passage >= Passage.EVERYTHING and request.name != "connect":
            return PROCEED
        status = os.stat(request.descriptor())
        if stat.S_ISSOCK(status.st_mode):
            return self._on_socket(request, status.st_ino, passage, inside)
        if not stat.S_ISREG(status.st_mode) or not status.st_nlink or _is_output(request, status):
            return PROCEED
        path = os.readlink(request.descriptor())
        if self._is_writable(request, path, inside):
            return PROCEED
        if (is_log(path) or path in self._logs) and request.name == "write":
            return request.arguments[2]
        return self._refuse(self.places.names(path)[0], errno.EACCES)

    def _on_socket(self, request: Request, inode: int, passage: int, inside: bool) -> Answer:
        name = addressed = request.destination()
        if request.name == "connect":
            self._peers[inode] = name or ""
        elif name is None:
            name = self._peers.get(inode)  # none for one of a pair, or one that a server here accepted
        if not name or self._admits(request, [name, "socket"], inside):
            return PROCEED
        if passage >= Passage.NETWORK:
            return PROCEED
        if request.name == "connect":
            return self._refuse(name, errno.ECONNREFUSED)
        if is_upkeep(request.small_payload(), request.program()):
            return PROCEED
        refused = self._refuse(name, errno.ECONNRESET)
        return refused if addressed else HANG_UP

    def _on_paths(self, request: Request, passage: int, inside: bool) -> Answer:
        paths, opening = list(request.paths()), request.opening()
        flags, mode = opening or (0, 0)
        if opening and (not flags & WRITING or flags & os.O_TMPFILE == os.O_TMPFILE):
            return PROCEED
        makes_folder = request.name.startswith("mkdir")
        if makes_folder or flags & os.O_EXCL:
            self.places.note_temporary(paths[0], request.argument("m") if makes_folder else mode)
        if passage == Passage.OWN:
            self._own_files.update(paths)
            return PROCEED
        if len(paths) > 1 and any(is_named(self.places.names(path), self._allowed) for path in paths):
            return PROCEED  # one name allows a rename
        for path in paths:
            if passage >= Passage.EVERYTHING or self._is_writable(request, path, inside):
                self._make_room(path)
            elif opening and is_log(path):
                return DISCARD
            elif not _changes_nothing_yet(request, path, flags):
                return self._refuse(self.places.names(path)[0], errno.EACCES)
        return PROCEED

    def _is_writable(self, request: Request, path: str, inside: bool) -> bool:
        free = path in self._own_files or self.places.is_free(path) or self.places.is_cache(path)
        return free or self._admits(request, self.places.names(path), inside)

    def _admits(self, request: Request, names: list[str], inside: bool) -> bool:
        if not inside and is_named([f"subprocess {request.program()}", "subprocess"], self._allowed):
            hard = resource.prlimit(request.thread, MARK_LIMIT)[1]
            resource.prlimit(request.thread, MARK_LIMIT, (mark(self.pid, live=True), hard))
            return True
        return is_named(names, self._allowed)

    def _make_room(self, path: str) -> None:
        """A store that may be opened needs its folder, which Python may have made only in scratch."""
        folder = os.path.dirname(path)
        if os.path.isdir(mirrored(self.places.scratch, folder)):
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)

    def _refuse(self, name: str, error: int) -> int:
        self._board.refuse(name)
        return -error


def _is_output(request: Request, status: os.stat_result) -> bool:
    """Whether the descriptor is a copy of standard output or error, which may lead to a file."""
    for number in (1, 2):
        with suppress(OSError):
            if os.path.samestat(status, os.stat(request.descriptor(number))):
                return True
    return False


def _changes_nothing_yet(request: Request, path: str, flags: int) -> bool:
    if request.name.startswith(("unlink", "rmdir")):
        return not os.path.lexists(path)
    if request.name.startswith("mkdir"):
        return os.path.lexists(path)
    if flags and os.path.isdir(path):
        return True  # the kernel will say that a folder cannot be written
    # Databases open their files so even to read. A write to the descriptor is judged when it comes.
    return flags & (os.O_RDWR | os.O_TRUNC) == os.O_RDWR and os.path.isfile(path)
