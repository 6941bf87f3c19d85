"""One system call that waits for the supervisor, read from its process through /proc."""

import _socket
import os
import struct
from collections.abc import Iterator

from .places import is_device, socket_name, unix_socket_name
from .syscalls import WRITING

_AT_FDCWD = -100
_PATH_MAX = 4096
_ACTS_ON_LINKS = ("unlink", "rename", "rmdir", "symlink", "lchown", "mk")
_NAME_SERVICES = ("/nscd/", "/systemd/resolve/", "/systemd/userdb/", "/avahi-daemon/", "/sss/pipes/nss")
_LOG_SERVICES = ("/dev/log", "/run/systemd/journal/")


def signed(argument: int) -> int:
    """An `int` of C, from the register that held it."""
    return (argument + 2**31) % 2**32 - 2**31


class Request:
    def __init__(self, thread: int, name: str, kinds: str, arguments: list[int]) -> None:
        self.thread = thread
        self.name = name
        self.kinds = kinds
        self.arguments = arguments

    def argument(self, kind: str) -> int:
        return signed(self.arguments[self.kinds.index(kind)])

    def descriptor(self, number: int | None = None) -> str:
        """A link to what the call writes to."""
        return f"/proc/{self.thread}/fd/{self.argument('d') if number is None else number}"

    def program(self) -> str:
        with open(f"/proc/{self.thread}/comm", errors="replace") as file:
            return file.read().strip()

    def opening(self) -> tuple[int, int] | None:
        """The flags and the mode, if it opens a file."""
        if "f" in self.kinds:
            return self.argument("f"), self.argument("m")
        if self.name == "openat2":
            return struct.unpack("QQ", self._read(self.arguments[2], 16))
        return (WRITING & ~os.O_RDWR, self.arguments[1]) if self.name == "creat" else None

    def paths(self) -> Iterator[str]:
        start = _AT_FDCWD
        for kind, argument in zip(self.kinds, self.arguments, strict=False):
            if kind == "a":
                start = signed(argument)
            elif kind == "p":
                given = os.fsdecode(self._read(argument, _PATH_MAX).partition(b"\0")[0]) if argument else ""
                if not given.startswith("/"):
                    link = f"/proc/{self.thread}/cwd" if start == _AT_FDCWD else self.descriptor(start)
                    given = os.path.join(os.readlink(link), given)
                yield self._resolved(given.rstrip("/"))

    def destination(self) -> str | None:
        """The name of the address in the call. None if it has none, and empty if that is harmless."""
        if self.name in ("sendmsg", "sendmmsg"):
            pointer, length = struct.unpack("QI", self._read(self.arguments[1], 12))
        elif self.name in ("connect", "sendto"):
            pointer, length = self.arguments[1:3] if self.name == "connect" else self.arguments[4:6]
        else:
            return None
        return _address(self._read(pointer, min(signed(length), 128))) if pointer and length else None

    def small_payload(self) -> bytes:
        """What it sends, if that is only a few bytes."""
        pieces = [(self.arguments[1], self.arguments[2])]
        if self.name == "sendmsg":
            vector, count = struct.unpack("16xQQ", self._read(self.arguments[1], 32))
            pieces = list(struct.iter_unpack("QQ", self._read(vector, 16 * min(count, 1024))))
        elif self.name not in ("write", "sendto"):
            return b""
        small = sum(length for _, length in pieces) <= 128
        return b"".join(self._read(*piece) for piece in pieces) if small else b""

    def _resolved(self, path: str) -> str:
        if is_device(path):
            return path
        if self.name.startswith(_ACTS_ON_LINKS):
            return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        return os.path.realpath(path)

    def _read(self, address: int, length: int) -> bytes:
        memory = os.open(f"/proc/{self.thread}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, length, address)
        finally:
            os.close(memory)


def _address(raw: bytes) -> str:
    family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4])
    if family == _socket.AF_UNIX:
        path = raw[2:].rstrip(b"\0") if raw[2:3] == b"\0" else raw[2:].partition(b"\0")[0]
        name = unix_socket_name(os.fsdecode(path))
        return "" if any(service in name for service in (*_NAME_SERVICES, *_LOG_SERVICES)) else name
    if family in (_socket.AF_UNSPEC, _socket.AF_NETLINK):
        return ""
    if family not in (_socket.AF_INET, _socket.AF_INET6):
        return f"socket family:{family}"
    # Looking a name up asks port 53, and ranks the answers by connecting to port 0.
    host = _socket.inet_ntop(family, raw[4:8] if family == _socket.AF_INET else raw[8:24])
    return "" if port in (0, 53) else socket_name(host, port)
