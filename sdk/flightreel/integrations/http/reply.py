"""A response, as far as the application has read it."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import TYPE_CHECKING, Any

from flightreel.core import faults
from flightreel.debugging.drive import Until, Waits
from flightreel.integrations.http import bodies, compression, streams
from flightreel.values.verbatim import is_verbatim

if TYPE_CHECKING:
    from flightreel.calls import ActiveCall
    from flightreel.calls.turns import Turn
    from flightreel.integrations.http.skeleton import Skeleton

MAX_BODY = 4 * 2**20
_MOST_HARMLESS = 2**17
HTTP_1_1 = "HTTP/1.1"
REASONS = {status.value: status.phrase for status in HTTPStatus}


class Reply:
    """An adapter feeds it the chunks that pass by. It never reads ahead of the application.

    One that is made with its `chunks` is served: the adapter hands those to its library.
    """

    _active: ActiveCall | None = None
    limit: float = MAX_BODY
    overflowed = False
    read_all: Callable[[], Any] | None = None
    """Makes the library read the whole body, which then passes through `feed`."""
    decompressed = False
    """The library has undone the content encoding before the chunks passed by."""
    on_first_chunk: Callable[[], None] | None = None
    error: BaseException | None = None
    """What followed the last chunk."""
    waited = 0.0
    """Of an incomplete one: for how many seconds it was open."""
    was_cancelled = False
    """Of a served one: a time-out ended the reading of the original."""
    turn: Turn | None = None
    """Of a served one: when its last chunk may arrive."""
    reading = False
    """A library that closes the response now does so on its way to raising."""
    told_lines: list[tuple[str, str]] | None = None
    """Of one that was compressed anew: with the original length, for a library that never sees that."""
    output: Any = None
    _json: Any = None
    _skeleton: Skeleton | None = None
    _harmless: bool | None = None
    _plain: list[bytes] | None = None

    def __init__(
        self,
        status: int,
        lines: Iterable[tuple[str, str]],
        chunks: list[bytes] | None = None,
        reason: str | None = None,
        version: str = HTTP_1_1,
    ) -> None:
        self.status, self.version = status, version
        self.reason = REASONS.get(status, "") if reason is None else reason
        self.lines = list(lines)
        """The headers as they came: in their order and case, and repeated."""
        self.headers = {name.lower(): value for name, value in self.lines}
        self.live = chunks is None
        """Whether the application is to get the library's own response, or one made from this."""
        self.ended = self.complete = chunks is not None
        self.chunks = chunks or []
        self.size = sum(map(len, chunks)) if chunks else 0
        self._began = time.monotonic()
        if chunks:
            self.limit = math.inf

    @classmethod
    def of(cls, status: int, headers: dict[str, str], *chunks: bytes) -> Reply:
        """A response that no server sent."""
        length = "content-length", str(sum(map(len, chunks)))
        return cls(status, [*headers.items(), length], list(filter(None, chunks)))

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")

    @property
    def coding(self) -> str:
        return self.headers.get("content-encoding", "").strip().lower()

    @property
    def plain_chunks(self) -> list[bytes]:
        """Without their content encoding, if that can be undone."""
        if self._plain is None:
            self._plain = self.chunks
            if "content-encoding" in self.headers and not self.decompressed:
                self._plain = compression.undo(self.coding, self.chunks, self.limit) or self.chunks
                self.overflowed = self.overflowed or sum(map(len, self._plain)) > self.limit
        return self._plain

    @property
    def body(self) -> bytes:
        return b"".join(self.plain_chunks)

    def keep_instead(self, body: bytes) -> None:
        """For the recording alone."""
        self._plain = compression.cut(body, list(map(len, self.plain_chunks)))
        self._json = self._skeleton = self._harmless = None

    def json(self) -> Any:
        """Parsed once. Raises ValueError."""
        if self._json is None:
            self._json = bodies.load_json(self.body)
        return self._json

    def skeleton(self) -> Skeleton:
        """Of a stream, taken apart once. Raises ValueError."""
        if self._skeleton is None:
            self._skeleton = streams.skeleton_of(self.body, self.content_type)
        return self._skeleton

    def is_harmless_json(self) -> bool:
        """Whether the body is JSON with nothing to mask, and so can be kept as it is."""
        if self._harmless is None:
            self._harmless = False
            if (
                self.complete
                and self.content_type.startswith("application/json")
                and self.size < _MOST_HARMLESS
            ):
                with suppress(ValueError, RecursionError):
                    self._harmless = is_verbatim(self.json())
        return self._harmless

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
