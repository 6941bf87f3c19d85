"""A response as it came. Each reading of its body is made once."""

from collections.abc import Iterable
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from flightreel.values.verbatim import is_verbatim
from flightreel.wire import bodies, compression, streams
from flightreel.wire.skeleton import Skeleton

MAX_BODY = 4 * 2**20
_MOST_HARMLESS = 2**17
HTTP_1_1 = "HTTP/1.1"
REASONS = {status.value: status.phrase for status in HTTPStatus}


class Response:
    complete = False
    size = 0
    ended_in_error = False
    """Of a model's stream that has been read: one of its events reports a failure."""
    limit: float = MAX_BODY
    overflowed = False
    decompressed = False
    """The library has undone the content encoding before the chunks passed by."""
    error: BaseException | None = None
    """What followed the last chunk."""
    waited = 0.0
    """Of an incomplete one: for how many seconds it was open."""
    was_cancelled = False
    """Of a served one: a time-out ended the reading of the original."""
    _json: Any = None
    known_skeleton: Skeleton | None = None
    _harmless: bool | None = None
    _plain: list[bytes] | None = None

    def __init__(
        self,
        status: int,
        lines: Iterable[tuple[str, str]],
        reason: str | None = None,
        version: str = HTTP_1_1,
    ) -> None:
        self.status, self.version = status, version
        self.reason = REASONS.get(status, "") if reason is None else reason
        self.lines = list(lines)
        """The headers as they came: in their order and case, and repeated."""
        self.headers = {name.lower(): value for name, value in self.lines}
        self.content_type = self.headers.get("content-type", "")
        self.is_stream = self.content_type.startswith(streams.TYPES)
        self.chunks: list[bytes] = []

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
        self._json = self.known_skeleton = self._harmless = None

    def json(self) -> Any:
        """Parsed once. Raises ValueError."""
        if self._json is None:
            self._json = bodies.load_json(self.body)
        return self._json

    def skeleton(self) -> Skeleton:
        """Of a stream, taken apart once. Raises ValueError."""
        if self.known_skeleton is None:
            self.known_skeleton = streams.skeleton_of(self.body, self.content_type)
        return self.known_skeleton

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
