"""Content encodings. A body is kept without its encoding, so that it can be masked, and served with it."""

import importlib
import sys
import zlib
from collections.abc import Callable
from typing import Any

_GZIP, _ZLIB = 16 + zlib.MAX_WBITS, zlib.MAX_WBITS
_WINDOWS = {"gzip": _GZIP, "x-gzip": _GZIP, "deflate": _ZLIB}
_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_LEVELS = (6, 9, 1, 5, 4, 2, 3, 7, 8)
_GZIP_HEAD = 10
_SLICE = 1024


def undo(coding: str, chunks: list[bytes], limit: float) -> list[bytes] | None:
    """Each chunk's content, up to just past the limit. None if they are not in an encoding that we know."""
    try:
        step, plain, size = _decompressor(coding, b"".join(chunks[:2])), list[bytes](), 0
        for chunk in chunks:
            pieces = []
            for at in range(0, len(chunk), _SLICE):  # a small body can hold a huge one
                pieces.append(step(chunk[at : at + _SLICE]))
                if (size := size + len(pieces[-1])) > limit:
                    return [*plain, b"".join(pieces)]
            plain.append(b"".join(pieces))
    except Exception:  # each library has its own
        return None
    return list(filter(None, plain)) or [b""]


def described(coding: str, chunks: list[bytes]) -> dict[str, Any]:
    """What `redo` needs in order to make the same bytes."""
    head = chunks[0][:_GZIP_HEAD] if chunks and _WINDOWS.get(coding) == _GZIP else b""
    has_no_name = len(head) == _GZIP_HEAD and not head[3]
    return {"sizes": list(map(len, chunks)), "head": list(head) if has_no_name else []}


def redo(coding: str, plain: list[bytes], original: dict[str, Any], *, complete: bool) -> list[bytes] | None:
    """The original bytes, if zlib made them in one go; else ones with the same content and boundaries."""
    sizes, head = original.get("sizes", []), bytes(original.get("head", ()))
    for level in _LEVELS if complete and sizes and coding in _WINDOWS else ():
        packed = zlib.compress(b"".join(plain), level, _WINDOWS[coding])
        if len(packed) == sum(sizes):
            return cut(head + packed[len(head) :], sizes)
    try:
        return _in_pieces(coding, plain or [b""], complete=complete)
    except ImportError:
        return None


def cut(body: bytes, sizes: list[int]) -> list[bytes]:
    """The last chunk takes what the sizes leave over."""
    chunks, at = [], 0
    for size in sizes[:-1]:
        chunks.append(body[at : at + size])
        at += size
    return list(filter(None, [*chunks, body[at:]]))


def _decompressor(coding: str, start: bytes) -> Callable[[bytes], bytes]:
    if coding == "br":
        return _module(coding).Decompressor().process  # type: ignore[no-any-return]
    if coding not in _WINDOWS:
        return _frame_by_frame(_module(coding).ZstdDecompressor)
    is_bare = coding == "deflate" and (start[0] & 15 != 8 or int.from_bytes(start[:2]) % 31 != 0)
    return _frame_by_frame(lambda: zlib.decompressobj(-_ZLIB if is_bare else _WINDOWS[coding]))


def _frame_by_frame(new: Callable[[], Any]) -> Callable[[bytes], bytes]:
    """A server that streams may compress each piece on its own."""
    frame = new()

    def step(data: bytes) -> bytes:
        nonlocal frame
        pieces = []
        while data:
            frame = new() if frame.eof else frame
            pieces.append(frame.decompress(data))
            data = frame.unused_data
        return b"".join(pieces)

    return step


def _in_pieces(coding: str, plain: list[bytes], *, complete: bool) -> list[bytes]:
    """Each chunk can be read as soon as it arrives."""
    if coding in _WINDOWS:
        packer: Any = zlib.compressobj(wbits=_WINDOWS[coding])
        chunks, end = (
            [packer.compress(each) + packer.flush(zlib.Z_SYNC_FLUSH) for each in plain],
            packer.flush,
        )
    elif coding == "zstd":
        packer = _module(coding).ZstdCompressor()
        chunks, end = [packer.compress(each, packer.FLUSH_BLOCK) for each in plain], packer.flush
    else:
        packer = _module(coding).Compressor()
        chunks, end = [packer.process(each) + packer.flush() for each in plain], packer.finish
    chunks[-1] += end() if complete else b""
    return chunks


def _module(coding: str) -> Any:
    """A client asks for Brotli only if it has loaded one of these."""
    if coding == "zstd":
        return importlib.import_module(_ZSTD)
    if coding == "br" and (found := sys.modules.get("brotli") or sys.modules.get("brotlicffi")):
        return found
    raise ImportError(coding)
