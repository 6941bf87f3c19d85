"""Encodes each of a run's values once, however many steps carry it."""

from itertools import islice
from typing import Any, NamedTuple

import orjson
from orjson import Fragment

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.recording import frames
from flightreel.recording.mutations import Watch, same, watch
from flightreel.values import Encoded, encode, is_ordinary_key, names_a_secret
from flightreel.values.budget import Budget
from flightreel.values.keys import NAMES, ROWS, ordinary_keys
from flightreel.values.logprobs import is_chosen_token
from flightreel.values.markers import CYCLE, TYPE
from flightreel.values.secret_fields import TELLING
from flightreel.values.secret_memory import SMALLEST_NUMBER

_SCALARS = frozenset({int, float, bool, type(None), str})
_TELLING_ITEMS = frozenset({*NAMES, *ROWS})
_SHORT_TEXT = 512
_SHORT_LIST = 8
_CARD_LENGTHS = (15, 16)
_OPENED_DEPTH = 3
_OPENED_RECORD_DEPTH = 2
_OPENED_KEYS = 64
_CHUNK_ITEMS = 64
_CHUNKED_ITEMS = 50_000
_MAX_BYTES = 64 * 2**20
_MAX_TEXTS = 50_000


class _Chunk(NamedTuple):
    """Neighbouring items of a list, or one value. Holding them keeps their ids from being reused."""

    items: list[Any]
    watch: Watch
    text: bytes
    size: int


class ValueCache:
    """Turns live values into payloads, and adds the frames that those refer to to `pending`.

    A state is rebuilt for every node, around the same lists and objects. So its outer levels are
    encoded each time, and what they hold is looked up by identity.
    """

    __slots__ = ("_budget", "_by_content", "_bytes", "_chunks", "_count", "_next", "_singles", "pending")

    def __init__(self) -> None:
        self.pending: list[bytes] = []
        self._chunks: dict[int, _Chunk] = {}
        self._singles: dict[int, _Chunk] = {}
        self._by_content: dict[bytes, bytes] = {}
        self._next = self._count = self._bytes = 0
        self._budget = Budget(None)

    def payload(self, value: Any) -> bytes:
        if type(value) is Encoded:
            return orjson.dumps(value.json)
        self._budget = budget = Budget(value)
        outline = self._outline(value, ())
        budget.whole = None  # not to keep it alive
        return orjson.dumps(outline)

    def trim(self) -> None:
        """Between steps: bounds what a long run keeps alive, here and in the exporter."""
        if self._bytes > _MAX_BYTES or self._count > _MAX_TEXTS:
            self.clear()
            self.pending.append(frames.frame(frames.FORGET))

    def clear(self) -> None:
        self._chunks.clear()
        self._singles.clear()
        self._by_content.clear()
        self._count = self._bytes = 0

    def _outline(self, value: Any, inside: tuple[int, ...]) -> Json:
        """Tagged JSON, with references in place of all that is worth keeping."""
        kind, identity = type(value), id(value)
        if identity in inside:
            return {TYPE: CYCLE}
        if kind is dict:
            if len(inside) < _OPENED_DEPTH and len(value) <= _OPENED_KEYS:
                return self._fields(value.copy(), (*inside, identity))
        elif kind is list:
            if not value:
                return []
            if type(value[0]) not in _SCALARS or not _is_small(value[0]):
                if len(value) <= _CHUNKED_ITEMS and not (
                    (type(value[0]) in _TELLING_ITEMS and names_a_secret(value)) or is_chosen_token(value[0])
                ):
                    return Fragment(self._once(b"[%b]" % self._items(value.copy()), frames.VALUE))
            elif len(value) <= _SHORT_LIST and all(map(_is_small, value)):
                return encode(value, self._budget)
        elif kind is Encoded:
            return value.json
        elif _is_small(value):
            return encode(value, self._budget)
        elif len(inside) < _OPENED_RECORD_DEPTH and (record := _state_like(value)):
            fields = self._fields(dict(record[1]), (*inside, identity))
            if TYPE not in fields:
                return record[0] | fields
        known = self._singles.get(identity)
        if known and known.watch.unchanged() and self._budget.take(known.size):
            return Fragment(known.text)
        return Fragment(self._encode([value], self._singles))

    def _fields(self, fields: dict[Any, Any], inside: tuple[int, ...]) -> Json:
        """Takes over `fields`."""
        if not TELLING.isdisjoint(fields) and names_a_secret(fields):
            return encode(fields, self._budget)
        for key in fields:
            if not ((type(key) is str and key in ordinary_keys) or is_ordinary_key(key)):
                # What a secret's name hides must not reach the spool as a text of its own.
                return encode(
                    {
                        key: Encoded(self._outline(item, inside))
                        if is_ordinary_key(key) and not _is_small(item)
                        else item
                        for key, item in fields.items()
                    },
                    self._budget,
                )
        for key, item in fields.items():
            kind = type(item)
            if item is None or kind is bool or (kind is int and 0 <= item < SMALLEST_NUMBER):
                continue
            if kind is Encoded:
                fields[key] = item.json
            elif kind is str and len(item) in _CARD_LENGTHS and item.isdigit():
                fields[key] = encode({key: item})[key]  # its name tells an order's number from a card's
            else:
                fields[key] = self._outline(item, inside)
        return fields

    def _items(self, items: list[Any]) -> bytes:
        chunks, texts = self._chunks, []
        at, previous = 0, None
        while at < len(items):
            chunk = chunks.get(id(items[at]))
            if (
                chunk
                and same(items[at : at + len(chunk.items)], chunk.items)
                and chunk.watch.unchanged()
                and self._budget.take(chunk.size)
            ):
                at += len(chunk.items)
                texts.append(chunk.text)
                previous = self._merged(previous, chunk)
                continue
            end = at + 1
            # The last item stands alone: it is the newest, which a reducer is about to give an id.
            for item in islice(items, end, min(at + _CHUNK_ITEMS, len(items) - 1)):
                if id(item) in chunks:
                    break
                end += 1
            texts.append(self._encode(items[at:end], chunks))
            at, previous = end, None
        return b",".join(texts)

    def _merged(self, previous: _Chunk | None, chunk: _Chunk) -> _Chunk:
        """A history grows an item at a time; joined, its chunks are checked in a few calls."""
        if previous is None or len(previous.items) + len(chunk.items) > _CHUNK_ITEMS:
            return chunk
        items, text = previous.items + chunk.items, b"%b,%b" % (previous.text, chunk.text)
        merged = self._chunks[id(items[0])] = _Chunk(
            items, previous.watch.joined(chunk.watch), text, previous.size + chunk.size
        )
        return merged

    def _encode(self, items: list[Any], known: dict[int, _Chunk]) -> bytes:
        # Watched first, so that another thread's change during encoding counts as a change.
        watching = watch(items)
        alone = len(items) == 1
        budget = self._budget
        spent, cuts = budget.size, budget.cuts
        json = encode(items[0] if alone else items, budget)
        if not alone and (type(json) is not list or budget.size - spent > frames.LARGE):
            budget.size, budget.cuts = spent, cuts
            text = b",".join([self._encode([item], known) for item in items])
        else:
            text, kind = (
                (orjson.dumps(json), frames.VALUE) if alone else (orjson.dumps(json)[1:-1], frames.ITEMS)
            )
            recurs = watching is None or len(text) > frames.LARGE or budget.cuts != cuts
            text = self._once(text, kind) if recurs else self._define(text, kind)
        if watching and budget.cuts == cuts:  # what was cut here may fit into another value
            known[id(items[0])] = _Chunk(items, watching, text, budget.size - spent)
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


def _is_small(value: Any) -> bool:
    return type(value) in _SCALARS and (type(value) is not str or len(value) < _SHORT_TEXT)


def _state_like(value: Any) -> tuple[dict[str, Json], dict[str, Any]] | None:
    """The header and fields of a record that holds more than scalars."""
    try:
        record = values.record_fields(value)
    except Exception:  # the encoder marks it opaque
        return None
    if record and len(record[1]) <= _OPENED_KEYS and not all(map(_is_small, record[1].values())):
        return record
    return None
