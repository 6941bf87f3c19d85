"""A response, as far as the application has read it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from flightreel.core import faults
from flightreel.debugging.drive import Until, Waits
from flightreel.wire.response import HTTP_1_1, Response

if TYPE_CHECKING:
    from flightreel.calls import ActiveCall
    from flightreel.calls.turns import Turn


class Reply(Response):
    """An adapter feeds it the chunks that pass by. It never reads ahead of the application.

    One that is made with its `chunks` is served: the adapter hands those to its library.
    """

    live = True
    """Whether the application is to get the library's own response, or one made from this."""
    ended = False
    _active: ActiveCall | None = None
    read_all: Callable[[], Any] | None = None
    """Makes the library read the whole body, which then passes through `feed`."""
    on_first_chunk: Callable[[], None] | None = None
    turn: Turn | None = None
    """Of a served one: when its last chunk may arrive."""
    reading = False
    """A library that closes the response now does so on its way to raising."""
    told_lines: list[tuple[str, str]] | None = None
    """Of one that was compressed anew: with the original length, for a library that never sees that."""
    output: Any = None

    def __init__(
        self,
        status: int,
        lines: Iterable[tuple[str, str]],
        chunks: list[bytes] | None = None,
        reason: str | None = None,
        version: str = HTTP_1_1,
    ) -> None:
        super().__init__(status, lines, reason, version)
        self._began = time.monotonic()
        if chunks is not None:
            self.live, self.ended, self.complete = False, True, True
            self.chunks, self.size, self.limit = chunks, sum(map(len, chunks)), math.inf

    @classmethod
    def of(cls, status: int, headers: dict[str, str], *chunks: bytes) -> Reply:
        """A response that no server sent."""
        length = "content-length", str(sum(map(len, chunks)))
        return cls(status, [*headers.items(), length], list(filter(None, chunks)))

    def land_later(self, active: ActiveCall) -> bool:
        self.read_all = None  # it holds the response, which must be free to be collected
        self._active = None if self.ended else active
        return not self.ended

    def feed(self, chunk: bytes | memoryview, *, joins: bool = False) -> None:
        """`joins` if the application will get it together with the one before."""
        if self.ended or not chunk:
            return
        if notify := self.on_first_chunk:
            self.on_first_chunk = None
            notify()
        self.size += len(chunk)
        if self.size > self.limit:
            self.overflowed, self.chunks = True, []
        elif joins and self.chunks and len(self.chunks[-1]) < 2**16:
            self.chunks[-1] += chunk
        else:
            self.chunks.append(bytes(chunk))

    def end(self, *, complete: bool, error: BaseException | None = None) -> None:
        """Only the first call counts."""
        if self.ended:
            return
        self.ended, self.complete, self.on_first_chunk = True, complete, None
        if not complete:
            self.error = None if isinstance(error, GeneratorExit) else error
            self.waited = time.monotonic() - self._began
        active, self._active = self._active, None
        if active:
            with faults.guard("recording a response"):
                active.body_read(self, self.error)

    def __del__(self) -> None:
        if self._active:
            self.end(complete=False)

    # Serving

    def before_chunk(self, index: int) -> Waits[None]:
        """What a served response does before that chunk, or before its end if there is no such chunk."""
        if index >= len(self.chunks) - 1 and self.turn:
            yield from self.turn.wait()
        if index >= len(self.chunks):
            self.close()
            if isinstance(self.error, Exception):
                raise self.error

    def silence(self) -> Waits[None]:
        """The original reader gave up here. This gives today's the time to do the same."""
        if self.waited and not isinstance(self.error, Exception):
            yield Until.past(self.waited)

    def close(self) -> None:
        if self.turn:
            self.turn.done()
