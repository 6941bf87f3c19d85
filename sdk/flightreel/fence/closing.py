"""Puts the fence up: in a process, around the import of APP, and around each replay."""

import logging
import os
import re
import socket
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from shlex import quote
from typing import Any

from flightreel import values
from flightreel.core import settings
from flightreel.core.errors import NotRecorded, ReplayStopped, Unanswered
from flightreel.debugging.state import this_process
from flightreel.fence.changes import changes
from flightreel.fence.disk import allowed, disk, unhooked
from flightreel.fence.gate import gate, publish
from flightreel.fence.kernel.board import REFUSED
from flightreel.fence.kernel.places import socket_name, unix_socket_name
from flightreel.replay.session import Session
from flightreel.schema.replays import FileChange

_NOT_ASKED = "this process was not prepared for replays"
_SOCKET_NAME = re.compile(r"socket ([^*\[\]/:]+):(\d+)")

_why_unfenced = _NOT_ASKED


@dataclass
class Report:
    """What the fence adds to a replay's outcome."""

    unfenced: str | None = None
    files: list[FileChange] = field(default_factory=list)
    more_files: int = 0


@cache
def engage_kernel() -> None:
    """Call before the application is imported. It cannot be undone, but acts only during replays."""
    global _why_unfenced
    if sys.platform != "linux":
        _why_unfenced = "only Linux can do that"
        return
    from flightreel.fence.kernel import install

    try:
        gate.board, gate.owner = install.attach(_terms((), [])), os.getpid()
    except install.Unavailable as reason:
        _why_unfenced = str(reason)
    gate.marked = this_process.dedicated
    publish()


def unfenced() -> str | None:
    """What to tell people where the kernel's part is missing."""
    if gate.board:
        return None
    return f"Native code is not fenced, because {_why_unfenced}. What it writes or sends is real."


@contextmanager
def importing() -> Iterator[None]:
    """The application may open connections and embedded stores. Its Python file writes go to scratch."""
    _begin(closed=False)
    try:
        yield
    finally:
        _end(closed=False)
        with unhooked(), suppress(OSError):
            # Other tests use the same import, and expect the folders that it made.
            for folder in () if this_process.dedicated else list(disk().scratch.new_folders):
                if disk().scratch.exists(folder):
                    os.makedirs(folder, exist_ok=True)


@contextmanager
def around(report: Report, *, opens_clients: bool) -> Iterator[None]:
    """One replay. It starts from the files as the import left them, and its changes are then forgotten."""
    here = disk()
    ends = here.ends()
    with unhooked():
        before = here.scratch.copy()
    report.unfenced = unfenced()
    _begin(closed=gate.closed and not opens_clients)
    try:
        yield
    finally:
        here.pass_on({path: end for path, end in ends.items() if here.is_allowed(path)})
        with unhooked(), here.lock:
            report.files, report.more_files = changes(here, before)
            here.scratch.revert(before)
        # A client that was refused may try again later.
        _end(closed=this_process.dedicated)


@contextmanager
def closed(session: Session, *, opens_clients: bool) -> Iterator[None]:
    """The graph's own run. What a factory opened before it has to be closed after it."""
    gate.closed = True
    if gate.board:
        patterns = [*allowed(), *(() if session.offline else _read_only_sockets())]
        gate.board.set_terms(_terms([*patterns, *_by_address(patterns)], list(_peers())))
        gate.board.bytes[REFUSED] = 0
    publish()
    try:
        yield
    finally:
        notice_refusal(session)
        gate.closed = has_refused() or not opens_clients
        publish()


def has_refused() -> bool:
    return bool(gate.board and gate.board.bytes[REFUSED])


def notice_refusal(session: Session) -> ReplayStopped | None:
    """Ends the replay if the kernel has stopped something, whatever the code made of the error."""
    name = gate.board.refusal() if gate.board and gate.closed else None
    if name is None:
        return None
    stop = stopped(session, name, "native code or a child process")
    session.stopped = session.stopped or stop
    return stop


def stopped(session: Session, name: str, by: str) -> ReplayStopped:
    """For what happens where no step can wait for a person."""
    name = values.mask_text(name.encode(errors="backslashreplace").decode())
    said = f"{name} was stopped: it came from {by}, and no recording answers it."
    if session.offline:
        return NotRecorded(f"{said} Make the call from a @flightreel.tool, which is recorded.")
    return Unanswered(said, "held", f"Pass --allow {quote(name)} to let it through.")


def _begin(*, closed: bool) -> None:
    with unhooked():
        disk().places.project = disk().scratch.meant(os.getcwd())
    gate.closed, gate.marked = closed, True
    publish()


def _end(*, closed: bool) -> None:
    gate.closed, gate.marked = closed, this_process.dedicated
    publish()


def _terms(patterns: Collection[str], peers: list[tuple[int, str]]) -> dict[str, Any]:
    places = {name: value for name, value in vars(disk().places).items() if name != "made"}
    return {"allowed": list(patterns), "peers": peers, "places": places, "logs": list(_log_files())}


def _log_files() -> Iterator[str]:
    """In a test's process, they may have been opened before anything went to scratch."""
    for reference in list(logging._handlerList):  # type: ignore[attr-defined]
        if isinstance(handler := reference(), logging.FileHandler):
            yield os.path.realpath(handler.baseFilename)


def _read_only_sockets() -> list[str]:
    return [pattern for pattern in settings.current().read_only if pattern.startswith("socket ")]


def _by_address(patterns: Collection[str]) -> Iterator[str]:
    """The kernel knows no host names."""
    for named in filter(None, map(_SOCKET_NAME.fullmatch, patterns)):
        with suppress(OSError, UnicodeError):
            yield from (
                socket_name(str(each[4][0]), int(named[2])) for each in socket.getaddrinfo(named[1], 0)
            )


def _peers() -> Iterator[tuple[int, str]]:
    """The connections that are open now, by inode, but for those that a server in this process accepted."""
    listening, connected = set(), []
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError), _borrowed(descriptor) as each:
            address = each.getsockname()
            own = address[1] if isinstance(address, tuple) else address
            if each.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN):
                listening.add(own)
            elif each.family == socket.AF_UNIX and (path := each.getpeername()):
                connected.append((own, os.fstat(descriptor).st_ino, unix_socket_name(os.fsdecode(path))))
            elif each.family in (socket.AF_INET, socket.AF_INET6):
                connected.append((own, os.fstat(descriptor).st_ino, socket_name(*each.getpeername()[:2])))
    return ((inode, name) for own, inode, name in connected if own not in listening)


@contextmanager
def _borrowed(descriptor: int) -> Iterator[socket.socket]:
    blocking = os.get_blocking(descriptor)
    borrowed = socket.socket(fileno=descriptor)
    try:
        yield borrowed
    finally:
        borrowed.detach()
        if socket.getdefaulttimeout() is not None:
            os.set_blocking(descriptor, blocking)
