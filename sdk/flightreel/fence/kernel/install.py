"""Puts this process under the filter, and introduces it to the supervisor."""

import _socket
import ctypes
import errno
import os
import resource
import struct
import sys
from typing import Any

from .board import MARK_LIMIT, Board
from .syscalls import ATTACH, HANDOVER, MACHINES, calls_of, program

_SET_NO_NEW_PRIVILEGES, _SET_PTRACER = 38, 0x59616D61
_SET_MODE_FILTER = _CLOSE_ON_EXEC = 1
_ALL_THREADS_WITH_LISTENER, _WAIT_KILLABLE = 1 | 8 | 16, 32
_START = "import sys; sys.path.append(sys.argv[1]); from kernel.supervisor import main; main()"

_libc = ctypes.CDLL(None, use_errno=True)


class Unavailable(Exception):
    """Its text completes the sentence "Native code is not fenced, because"."""


def supervise() -> None:
    """For this process and all that it starts. Nothing is judged until one of them attaches."""
    machine = os.uname().machine
    if machine not in MACHINES or sys.maxsize < 2**32:
        raise Unavailable(f"there is no filter for this Python on {machine}")
    if _introduce(-1, 0) == -errno.ESRCH:
        return  # an ancestor has done it
    ours, theirs = _socket.socketpair()
    try:
        _start_supervisor(ours, theirs)
        listener = _install_filter(machine)
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
        ours.sendmsg([b"l"], [rights], HANDOVER)
        os.close(listener)
    except OSError as error:
        raise Unavailable(f"its supervisor could not be started ({error.strerror})") from error
    finally:
        ours.close()
        theirs.close()


def attach(terms: dict[str, Any]) -> Board:
    supervise()
    if resource.getrlimit(MARK_LIMIT)[1] != resource.RLIM_INFINITY:
        raise Unavailable("the limit on file locks (ulimit -x) is not unlimited")
    shared = _shared_memory()
    try:
        board = Board(shared)
        board.set_terms(terms)
        supervisor = _introduce(shared, os.getpid())
    finally:
        os.close(shared)
    if supervisor < 0:
        raise Unavailable(f"its supervisor cannot see this process ({os.strerror(-supervisor)})")
    _call(_libc.prctl, _SET_PTRACER, supervisor)
    return board


def _shared_memory() -> int:
    """A Python that is built for old systems, as conda's is, has no `os.memfd_create`."""
    name = ctypes.create_string_buffer(b"flightreel-fence")
    shared = _call(_libc.syscall, MACHINES[os.uname().machine][2], ctypes.addressof(name), _CLOSE_ON_EXEC)
    if shared < 0:
        raise Unavailable(f"it gets no memory to share with its supervisor ({os.strerror(-shared)})")
    return shared


def _introduce(board: int, pid: int) -> int:
    number = next(number for number, call in calls_of(os.uname().machine).items() if call[0] == "ftruncate")
    return _call(_libc.syscall, number, ATTACH, board, pid)


def _start_supervisor(ours: _socket.socket, theirs: _socket.socket) -> None:
    import posix  # `os` may already hold child processes

    streams: list[Any] = [(os.POSIX_SPAWN_DUP2, theirs.fileno(), 0)]
    streams += [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0) for number in (1, 2)]
    command = [sys.executable, "-IS", "-c", _START, os.path.dirname(os.path.dirname(__file__))]
    pid = posix.posix_spawn(sys.executable, command, os.environ, file_actions=streams)
    theirs.close()
    _call(_libc.prctl, _SET_PTRACER, pid)  # where Yama would keep it from reading our memory
    ours.setblocking(True)
    ours.send(b"?")
    if not ours.recv(1):
        os.waitpid(pid, 0)
        raise Unavailable("this system does not let a supervisor read the replay's memory")


def _install_filter(machine: str) -> int:
    code = program(machine)
    buffer = ctypes.create_string_buffer(code)
    header = ctypes.create_string_buffer(struct.pack("HP", len(code) // 8, ctypes.addressof(buffer)))

    def install(flags: int) -> int:
        return _call(_libc.syscall, MACHINES[machine][1], _SET_MODE_FILTER, flags, ctypes.addressof(header))

    flags = _ALL_THREADS_WITH_LISTENER | _WAIT_KILLABLE
    if (listener := install(flags)) == -errno.EINVAL:  # before Linux 5.19
        listener = install(flags := _ALL_THREADS_WITH_LISTENER)
    if listener == -errno.EACCES:
        _call(_libc.prctl, _SET_NO_NEW_PRIVILEGES, 1)
        listener = install(flags)
    if listener < 0:
        raise Unavailable(f"the kernel or the container refuses a seccomp filter ({os.strerror(-listener)})")
    return listener


def _call(function: Any, *arguments: int) -> int:
    """An error comes back as its negative number."""
    result: int = function(*map(ctypes.c_long, (*arguments, 0, 0, 0, 0)[:5]))
    return -ctypes.get_errno() if result == -1 else result
