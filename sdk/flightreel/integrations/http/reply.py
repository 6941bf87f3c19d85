"""A response, as far as the application has read it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from flightreel.calls import ActiveCall
from flightreel.core import faults

MAX_BODY = 4 * 2**20

# These describe the bytes on the wire, not the body as it is kept; or they are credentials.
_DROPPED = frozenset(
    [
        "connection",
        "content-encoding",
        "content-length",
        "keep-alive",
        "set-cookie",
        "set-cookie2",
        "transfer-encoding",
        "authentication-info",
    ]
)


class Reply:
    """An adapter feeds it the chunks that pass by. It never reads ahead of the application."""

    def __init__(self, status: int, headers: Iterable[tuple[str, str]], body: bytes | None = None) -> None:
        self._active: ActiveCall | None = None
        self.status = status
        self.headers: dict[str, str] = {}
        for name, value in headers:
            name = name.lower()
            if name not in _DROPPED:
                self.headers[name] = f"{self.headers[name]}, {value}" if name in self.headers else value
        self.live = body is None
        """Whether the application is to get the library's own response, or one made from this."""
        self.ended = self.complete = body is not None
        self.size = len(body or b"")
        self.limit: float = MAX_BODY
        self.overflowed = False
        self.read_all: Callable[[], Any] | None = None
        """Makes the library read the whole body, which then passes through `feed`."""
        self.unpack: Callable[[bytes], bytes] | None = None
        """Undoes a content encoding, if the chunks still have one."""
        self.output: Any = None
        self._chunks = [body] if body else []

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")

    @property
    def body(self) -> bytes:
        body = b"".join(self._chunks)
        if self.unpack:
            body, self.unpack = self.unpack(body), None
            self.overflowed = self.overflowed or len(body) > self.limit
        self._chunks = [body]
        return body

    def wire_headers(self) -> list[tuple[str, str]]:
        return [*self.headers.items(), ("content-length", str(len(self.body)))]

    def land_later(self, active: ActiveCall) -> bool:
        self.read_all = None  # it holds the response, which must be free to be collected
        self._active = None if self.ended else active
        return not self.ended

    def feed(self, chunk: bytes | memoryview) -> None:
        if self._active and not self.size and self.content_type.startswith("text/event-stream"):
            self._active.saw_chunk()
        self.size += len(chunk)
        if self.size <= self.limit:
            self._chunks.append(bytes(chunk))
        else:
            self.overflow()

    def overflow(self) -> None:
        self.overflowed, self._chunks = True, []

    def end(self, *, complete: bool, error: BaseException | None = None) -> None:
        """Only the first call counts."""
        if self.ended:
            return
        self.ended, self.complete = True, complete
        active, self._active = self._active, None
        if active:
            with faults.guard("recording a response"):
                active.body_read(self, None if isinstance(error, GeneratorExit) else error)

    def __del__(self) -> None:
        if self._active:
            self.end(complete=False)
