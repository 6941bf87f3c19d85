"""Encodes each of a run's values once, however many steps carry it."""

from itertools import islice
from typing import Any, NamedTuple

from orjson import Fragment

from flightreel import values
from flightreel.recording import frames
from flightreel.recording.watch import Watch, same, watch

_SMALL = frozenset({int, float, bool, type(None)})
_SHORT_TEXT = 512
_OPENED_DEPTH = 3
_OPENED_KEYS = 64
_CHUNK_ITEMS = 64
_MAX_BYTES = 64 * 2**20
_MAX_TEXTS = 50_000


class _Chunk(NamedTuple):
    """Neighbouring items of a list. Holding them keeps their ids from being reused."""

    items: list[Any]
    watch: Watch
    text: bytes


class ValueCache:
    """Turns live values into payloads, and adds the frames that they refer to to `pending`."""

    __slots__ = ("_by_content", "_bytes", "_chunks", "_count", "_next", "pending")

    def __init__(self) -> None:
        self.pending: list[bytes] = []
        self._chunks: dict[int, _Chunk] = {}
        self._by_content: dict[bytes, bytes] = {}
        self._next = self._count = self._bytes = 0

    def payload(self, value: Any) -> bytes:
        return b"null" if value is None else values.dumps(self._outline(value, 0))

    def trim(self) -> None:
        """Between steps: bounds what a long run keeps alive, here and in the exporter."""
        if self._bytes > _MAX_BYTES or self._count > _MAX_TEXTS:
            self.clear()
            self.pending.append(frames.frame(frames.FORGET))

    def clear(self) -> None:
        self._chunks.clear()
        self._by_content.clear()
        self._count = self._bytes = 0

    def _outline(self, value: Any, depth: int) -> Any:
        """The value, with references in place of all that is worth keeping."""
        kind = type(value)
        if kind in _SMALL or kind is values.Encoded or (kind is str and len(value) < _SHORT_TEXT):
            return value
        if kind is dict and depth < _OPENED_DEPTH and len(value) <= _OPENED_KEYS:
            return {
                key: self._outline(item, depth + 1) if values.is_ordinary_key(key) else item
                for key, item in list(value.items())
            }
        if kind is list:
            return values.Encoded(Fragment(self._list(value[:]))) if value else value
        return values.Encoded(Fragment(self._items([value])))

    def _list(self, items: list[Any]) -> bytes:
        text = b"[%b]" % self._items(items)
        return self._once(text, frames.VALUE)

    def _items(self, items: list[Any]) -> bytes:
        chunks, texts = self._chunks, []
        at, previous = 0, None
        while at < len(items):
            chunk = chunks.get(id(items[at]))
            if chunk and same(items[at : at + len(chunk.items)], chunk.items) and chunk.watch.unchanged():
                at += len(chunk.items)
                texts.append(chunk.text)
                previous = self._merged(previous, chunk)
                continue
            end = at + 1
            for item in islice(items, end, at + _CHUNK_ITEMS):
                if id(item) in chunks:
                    break
                end += 1
            texts.append(self._encode(items[at:end]))
            at, previous = end, None
        return b",".join(texts)

    def _merged(self, previous: _Chunk | None, chunk: _Chunk) -> _Chunk:
        """A history grows an item at a time; joined, its chunks are checked in a few calls."""
        if previous is None or len(previous.items) + len(chunk.items) > _CHUNK_ITEMS:
            return chunk
        items, text = previous.items + chunk.items, b"%b,%b" % (previous.text, chunk.text)
        merged = self._chunks[id(items[0])] = _Chunk(items, previous.watch.joined(chunk.watch), text)
        return merged

    def _encode(self, items: list[Any]) -> bytes:
        # Watched first, so that another thread's change during encoding counts as a change.
        watching = watch(items)
        text = values.dumps(items[0]) if len(items) == 1 else values.dumps(items)[1:-1]
        kind = frames.VALUE if len(items) == 1 else frames.ITEMS
        if len(text) > frames.LARGE and len(items) > 1:
            text = b",".join([self._encode([item]) for item in items])
        elif watching is None or len(text) > frames.LARGE:
            text = self._once(text, kind)
        else:
            text = self._define(text, kind)
        if watching:
            self._chunks[id(items[0])] = _Chunk(items, watching, text)
        return text

    def _once(self, text: bytes, kind: int) -> bytes:
        if text not in self._by_content:
            self._by_content[text] = self._define(text, kind)
        return self._by_content[text]

    def _define(self, text: bytes, kind: int) -> bytes:
        number = self._next = self._next + 1
        self._count += 1
        self._bytes += len(text)
        self.pending.append(frames.frame(kind, number, text))
        return frames.reference(number)
