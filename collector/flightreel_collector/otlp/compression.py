"""Undoes a request's Content-Encoding without ever holding more than the limit."""

import sys
import zlib
from collections.abc import Callable
from typing import Any

from flightreel_collector.otlp.limits import MAX_BODY, Malformed, Unsupported, too_many_bytes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_MAX_FRAMES = 100
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: zlib.decompressobj(16 + zlib.MAX_WBITS),
    "deflate": zlib.decompressobj,
    "zstd": zstd.ZstdDecompressor,
}


def decompressed(body: bytes, encoding: str | None, limit: int = MAX_BODY) -> bytes:
    encoding = (encoding or "identity").strip().lower()
    if encoding == "identity":
        if len(body) > limit:
            raise too_many_bytes()
        return body
    if encoding not in _DECOMPRESSORS:
        raise Unsupported(f"Content-Encoding {encoding[:50]!r} is not gzip, deflate or zstd.")
    frames: list[bytes] = []
    while body:
        if len(frames) == _MAX_FRAMES:
            raise Malformed(f"The body has more than {_MAX_FRAMES} {encoding} frames.")
        decompressor = _DECOMPRESSORS[encoding]()
        try:
            frames.append(decompressor.decompress(body, limit + 1))
        except (zlib.error, zstd.ZstdError) as error:
            raise Malformed(f"The body is not valid {encoding}: {error}") from None
        limit -= len(frames[-1])
        if limit < 0:
            frames.clear()  # the exception keeps this frame alive
            raise too_many_bytes()
        if not decompressor.eof:
            raise Malformed(f"The {encoding} body is cut short.")
        body = decompressor.unused_data
    return b"".join(frames)
