"""A served response for the libraries that are built on `http.client`, which parses it as it would any."""

import http.client
import io
from types import SimpleNamespace
from typing import Any

from flightreel.debugging.drive import drive
from flightreel.integrations.http.reply import Reply
from flightreel.wire.response import HTTP_1_1


class _Received(io.BytesIO):
    """What the socket's file would hold. Reading on at its end raises what the original read did."""

    def __init__(self, head: bytes, pieces: list[bytes], reply: Reply) -> None:
        super().__init__(head + b"".join(pieces))
        self._reply, self._ends = reply, [len(head)]
        for piece in pieces:
            self._ends.append(self._ends[-1] + len(piece))
        self._index = 0

    def read(self, size: int | None = -1) -> bytes:
        self._before(size)
        return super().read(size)

    def read1(self, size: int | None = -1) -> bytes:
        """No more than had arrived at once."""
        at = self.tell()
        while self._index < len(self._ends) - 1 and self._ends[self._index] <= at:
            self._index += 1
        arrived = self._ends[self._index] - at
        return self.read(arrived if size is None or size < 0 else min(size, arrived) or size)

    def readline(self, size: int | None = -1) -> bytes:
        self._before(1)
        return super().readline(size)

    def readinto(self, buffer: Any) -> int:
        self._before(len(buffer))
        return super().readinto(buffer)

    def peek(self, _size: int = 0) -> bytes:
        return self.getbuffer()[self.tell() : self.tell() + 2**13].tobytes()

    def close(self) -> None:
        self._reply.close()
        super().close()

    def _before(self, size: int | None) -> None:
        at, count = self.tell(), len(self._reply.chunks)
        if at >= self._ends[-1] and size != 0:
            drive(self._reply.before_chunk(count))
        elif (
            count and at >= self._ends[0] and (size is None or size < 0 or at + size > self._ends[count - 1])
        ):
            drive(self._reply.before_chunk(count - 1))


def response(reply: Reply, method: str) -> Any:
    version = reply.version if reply.version == "HTTP/1.0" else HTTP_1_1
    lines = [f"{version} {reply.status} {reply.reason}"]
    lines += [f"{name}: {' '.join(value.splitlines())}" for name, value in reply.lines]
    head, pieces = "\r\n".join([*lines, "", ""]).encode("latin-1", "replace"), reply.chunks
    if reply.headers.get("transfer-encoding", "").lower() == "chunked":
        pieces = [b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in pieces]
        pieces += [] if isinstance(reply.error, Exception) else [b"0\r\n\r\n"]
    socket: Any = SimpleNamespace(makefile=lambda _: _Received(head, pieces, reply))
    parsed = http.client.HTTPResponse(socket, method=method)
    parsed.begin()
    if parsed.length == 0:
        drive(reply.before_chunk(0))
    return parsed


def version_name(number: int) -> str:
    return "HTTP/1.0" if number == 10 else HTTP_1_1
