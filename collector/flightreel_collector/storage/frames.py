"""Spans are stored in frames: those of one run and one batch, compressed together.

An agent repeats its history in every step, so each frame is compressed against an earlier one of its
run, its base. Frames therefore depend on each other, and only whole runs are deleted.

A frame's plain bytes are records, then the text that it added to the search index, then the place
where that text starts. A record is a span, behind a header that points to its source.
"""

import struct
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from sqlalchemy import Connection, Select, bindparam, func, select

from flightreel_collector.errors import Damaged, NotFound
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.tables import frames, runs

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

FRAME_BYTES = 1 << 20
"""A frame closes once it is this full."""
_MAX_CHAIN = 16
"""No read has to decompress more bases than this."""
_MAX_WINDOW_LOG = 27
_READER_BYTES = 32 << 20
_MAX_PLAIN_BYTES = 512 << 20
"""Several times the largest request. Only damaged data unpacks to more."""
_HEADER = struct.Struct("<III")  # where the source starts, its length, the span's length
_FOOTER = struct.Struct("<I")

_IN_ORDER = select(frames.c.number).where(frames.c.run_id == bindparam("run")).order_by(frames.c.number)
_LINKS = _IN_ORDER.add_columns(frames.c.base)
_ALL = _LINKS.add_columns(frames.c.data)
_SOME = _ALL.where(frames.c.number.in_(bindparam("numbers", expanding=True)))
_OF_SMALL_RUNS = (
    select(*frames.c["run_id", "number", "base"])
    .join(runs, runs.c.id == frames.c.run_id)
    .where(
        frames.c.run_id.in_(bindparam("runs", expanding=True)),
        runs.c.id.in_(bindparam("runs", expanding=True)),
    )
    .where(runs.c.stored_bytes < 200_000)
)

StoredFrame = tuple[int, int | None, bytes]


class Frame:
    """A frame that is being filled."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.size = 0
        self.strings: list[str] = []
        self._parts: list[bytes] = []
        self._sources: dict[bytes, int] = {}

    def add(self, span: bytes, source: bytes) -> int:
        """Returns the record's offset. A source is a serialized ResourceSpans with a scope and no span."""
        if source not in self._sources:
            self._sources[source] = self.size
            self._parts.append(source)
            self.size += len(source)
        offset = self.size
        self._parts += _HEADER.pack(self._sources[source], len(source), len(span)), span
        self.size += _HEADER.size + len(span)
        return offset

    def plain(self, text: str) -> bytes:
        # The text repeats what the spans say, so it compresses to almost nothing.
        return b"".join((*self._parts, text.encode(), _FOOTER.pack(self.size)))


@dataclass(slots=True)
class Chain:
    """The base for a run's next frame. Losing it costs only room: a new chain starts."""

    base: bytes = b""
    number: int | None = None
    length: int = 0

    def link(self, number: int, plain: bytes) -> tuple[int | None, bytes]:
        """The number and the plain bytes of this frame's base."""
        # A tiny frame between large ones must not displace the base that the next large one needs.
        replaces_base = 2 * len(plain) >= len(self.base)
        if replaces_base and self.length > _MAX_CHAIN:
            self.base, self.number, self.length = b"", None, 0
        result = self.number, self.base
        if replaces_base:
            self.base, self.number, self.length = plain, number, self.length + 1
        return result


def compressed(plain: bytes, base: bytes) -> bytes:
    options: dict[int, int] = {
        zstd.CompressionParameter.compression_level: 3,
        zstd.CompressionParameter.checksum_flag: 1,
    }
    if max(len(base), len(plain)) > 2 * FRAME_BYTES:
        window = min((len(base) + len(plain)).bit_length(), _MAX_WINDOW_LOG)
        options[zstd.CompressionParameter.window_log] = window
        options[zstd.CompressionParameter.enable_long_distance_matching] = 1
    return zstd.compress(plain, options=options, zstd_dict=_as_prefix(base))


class FrameReader:
    """Reads one run's frames. Ask for them in ascending order, and each is decompressed once.

    Whatever the rows hold, a read ends: with the span, or with `Damaged`.
    """

    def __init__(self, connection: Connection, run_id: str, fetched: Sequence[StoredFrame] = ()) -> None:
        """`fetched` has all of its frames in order, or none."""
        self._connection = connection
        self._run_id = run_id
        self._fetched = {frame[0]: frame for frame in fetched}
        self._bases = {number: base for number, base, _ in fetched}
        self._plain: dict[int, bytes] = {}
        self._held = 0

    def record(self, number: int, offset: int) -> tuple[Span, bytes]:
        """A span and its source."""
        plain = self._plain.get(number) or self._load(number)
        with self.decoding():
            source_start, source_size, size = _HEADER.unpack_from(plain, offset)
            start = offset + _HEADER.size
            if not 0 <= source_start + source_size <= offset or start + size > len(plain):
                raise ValueError("no record starts here")
            source = plain[source_start : source_start + source_size]
            return Span.FromString(plain[start : start + size]), source

    def texts(self) -> Iterator[str]:
        """What each frame added to the search index. A damaged one must not stop a search or a deletion."""
        readable: set[int | None] = {None}
        for number, base, data in self._fetched.values() or self._stored(_ALL):
            if base not in readable:
                continue
            with suppress(Damaged), self.decoding():
                prefix = b"" if base is None else self._plain.get(base) or self._load(base)
                plain = self._decompress(number, data, prefix)
                (start,) = _FOOTER.unpack(plain[-_FOOTER.size :])
                readable.add(number)
                yield plain[start : -_FOOTER.size].decode()

    @contextmanager
    def decoding(self) -> Iterator[None]:
        try:
            yield
        except (zstd.ZstdError, struct.error, DecodeError, ValueError, TypeError, IndexError) as error:
            raise self._damaged() from error

    def _load(self, number: int) -> bytes:
        if number not in self._bases:
            links = self._connection.execute(_LINKS, {"run": self._run_id})
            self._bases = {link.number: link.base for link in links}
        missing = [number]
        while (base := self._bases.get(missing[-1])) is not None:
            # A base is always an earlier frame. Anything else could be a loop.
            if base not in self._bases or base >= missing[-1] or len(missing) > 2 * _MAX_CHAIN:
                raise self._damaged()
            if base in self._plain:
                break
            missing.append(base)
        rows = [self._fetched[each] for each in reversed(missing) if each in self._fetched]
        if len(rows) < len(missing):
            rows = self._stored(_SOME, numbers=missing)
        if len(rows) < len(missing):
            if self._connection.scalar(select(runs.c.id).where(runs.c.id == self._run_id)):
                raise self._damaged()
            raise NotFound(f"Run {self._run_id} has just been deleted.")
        plain = b"" if base is None else self._plain[base]
        for each, _, data in rows:
            plain = self._decompress(each, data, plain)
        return plain

    def _stored(self, query: Select[*tuple[Any, ...]], **values: Any) -> list[StoredFrame]:
        return list(map(tuple, self._connection.execute(query, {"run": self._run_id, **values})))

    def _damaged(self) -> Damaged:
        return Damaged(
            f"A part of run {self._run_id} is damaged in the database. Restore a backup, or delete the run."
        )

    def _decompress(self, number: int, data: bytes, base: bytes) -> bytes:
        with self.decoding():
            decompressor = zstd.ZstdDecompressor(_as_prefix(base))
            plain = decompressor.decompress(data, _MAX_PLAIN_BYTES)
        if not decompressor.eof:
            raise self._damaged()
        self._held -= len(self._plain.get(number, b""))
        self._plain[number] = plain
        self._held += len(plain)
        while self._held > _READER_BYTES and len(self._plain) > 2:
            self._held -= len(self._plain.pop(next(iter(self._plain))))
        return plain


def small_runs(connection: Connection, run_ids: Collection[str]) -> dict[str, list[StoredFrame]]:
    """The frames of those runs that are small, in one query, for a `FrameReader`."""
    by_run = defaultdict(list)
    as_text = connection.dialect.name == "sqlite"
    query = _OF_SMALL_RUNS.add_columns(func.hex(frames.c.data) if as_text else frames.c.data)
    for run_id, number, base, data in sorted(rows_of(connection, query, {"runs": list(run_ids)})):
        by_run[run_id].append((number, base, bytes.fromhex(data) if as_text else data))
    return by_run


def _as_prefix(base: bytes) -> Any:
    return zstd.ZstdDict(base, is_raw=True).as_prefix if base else None
