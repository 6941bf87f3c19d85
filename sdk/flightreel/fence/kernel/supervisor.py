"""The process that answers for the filter. A thread could not: the one that waits may hold the GIL.

A filter cannot be removed, and a process can have only one listener. So one supervisor serves the process
that installed the filter and all its descendants, lets everything through for those that are not
replaying, and ends when the last of them has.
"""

import _socket
import errno
import fcntl
import os
import resource
import select
import struct
from contextlib import suppress

from .board import MARK_LIMIT, Board, read_mark
from .judge import DISCARD, HANG_UP, PROCEED, Answer, Judge
from .request import Request, signed
from .syscalls import ATTACH, calls_of

_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_NOTIFICATION = struct.Struct("QI4xi12x6Q")
_CONTINUE = _WAKE_ON_SAME_CORE = 1


def main() -> None:
    """Standard input is a socket to the parent, which installs the filter once we have said yes."""
    os.setsid()  # not every build of Python can ask `posix_spawn` for this
    os.chdir("/")
    os.closerange(3, 1024)
    parent = _socket.socket(fileno=0)
    parent.recv(1)
    os.close(os.open(f"/proc/{os.getppid()}/mem", os.O_RDONLY))
    parent.send(b"y")
    for _, _, descriptor in parent.recvmsg(1, _socket.CMSG_LEN(4))[1]:
        _Supervisor(struct.unpack("i", descriptor)[0]).serve()


class _Supervisor:
    def __init__(self, listener: int) -> None:
        self._listener = listener
        self._calls = calls_of(os.uname().machine)
        self._judges: dict[int, Judge] = {}
        self._nowhere = os.open(os.devnull, os.O_RDWR)

    def serve(self) -> None:
        with suppress(OSError):  # Linux 6.6 and later
            fcntl.ioctl(self._listener, _SET_FLAGS, _WAKE_ON_SAME_CORE)
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        while not waiting.poll()[0][1] & select.POLLHUP:
            with suppress(OSError):  # the caller was interrupted or killed meanwhile
                self._turn()
        self._forget(list(self._judges))

    def _turn(self) -> None:
        notification = bytearray(_NOTIFICATION.size)
        fcntl.ioctl(self._listener, _RECEIVE, notification)
        ticket, thread, number, *arguments = _NOTIFICATION.unpack(notification)
        try:
            request = Request(thread, *self._calls[number], arguments)
            answer = self._answer(request)
            if answer == DISCARD:
                answer = self._give(ticket, self._nowhere)
            elif answer == HANG_UP:
                ended, other_end = _socket.socketpair()
                other_end.close()
                self._give(ticket, ended.fileno(), instead_of=request.argument("d"))
                ended.close()
                answer = -errno.ECONNRESET
        except Exception:  # every call must be answered, and one that cannot be judged does not happen
            answer = -errno.EACCES
        reply = (max(answer, 0), min(answer, 0), 0) if isinstance(answer, int) else (0, 0, _CONTINUE)
        fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", ticket, *reply))

    def _give(self, ticket: int, descriptor: int, instead_of: int = 0) -> int:
        """Copies a descriptor into the waiting process, and says which number it has there."""
        order = struct.pack("QIIII", ticket, bool(instead_of), descriptor, instead_of, os.O_CLOEXEC)
        return int(fcntl.ioctl(self._listener, _ADD_DESCRIPTOR, bytearray(order)))

    def _answer(self, request: Request) -> Answer:
        if request.name == "ftruncate" and request.argument("d") == ATTACH:
            return self._attach(request)
        owner, live = read_mark(_limit_of(request.thread))
        judge = self._judges.get(owner)
        return judge.answer(request, live) if judge else PROCEED

    def _attach(self, request: Request) -> int:
        number, pid = map(signed, request.arguments[1:3])
        if not os.path.exists(f"/proc/{pid}/task/{request.thread}"):
            return -errno.ESRCH  # it is in another namespace
        self._forget([each for each in self._judges if each == pid or not os.path.exists(f"/proc/{each}")])
        with open(request.descriptor(number), "r+b") as shared:
            self._judges[pid] = Judge(pid, Board(shared.fileno()))
        return os.getpid()

    def _forget(self, pids: list[int]) -> None:
        """A process that was killed has left its scratch folder behind."""
        for pid in pids:
            if os.path.isdir(scratch := self._judges.pop(pid).places.scratch):
                import shutil

                shutil.rmtree(scratch, ignore_errors=True)


def _limit_of(thread: int) -> int:
    try:
        return resource.prlimit(thread, MARK_LIMIT)[0]
    except PermissionError:  # it has become another user
        with open(f"/proc/{thread}/limits") as limits:
            soft = next(line for line in limits if line.startswith("Max file locks")).split()[3]
        return int(soft) if soft.isdigit() else -1
