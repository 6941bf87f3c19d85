"""Encodes each of a run's values once, however many steps carry it."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import orjson
from orjson import Fragment

from flightreel import values
from flightreel.core.spanformat import Json
from flightreel.recording import frames
from flightreel.recording.circumstances import Circumstances
from flightreel.recording.masking_scope import MaskingScope
from flightreel.recording.mutations import Watch, same, watch
from flightreel.values import Encoded, encode, is_ordinary_key, names_a_secret
from flightreel.values.budget import Budget
from flightreel.values.keys import NAMES, ROWS, ordinary_keys
from flightreel.values.logprobs import is_chosen_token
from flightreel.values.markers import CYCLE, TYPE
from flightreel.values.secret_fields import TELLING
from flightreel.values.secret_memory import SMALLEST_NUMBER, SecretMemory
from flightreel.values.splitting import PART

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
_MOST_OPENINGS = 4
_SEARCHED_DEPTH = 4
_SHARED_SIZE = 1024
_REFERENCE_BYTES = 8
_MAX_BYTES = 64 * 2**20
_MAX_TEXTS = 50_000
_MAX_SHORT_TEXTS = 2000


@dataclass(slots=True)
class _Chunk:
    """Neighbouring items of a list, or one value. Holding them keeps their ids from being reused."""

    items: list[Any]
    watch: Watch
    text: bytes
    size: int


@dataclass(slots=True)
class _List:
    """The chunks that a list last consisted of."""

    items: list[Any]
    watches: list[Watch]
    json: Fragment
    size: int


class ValueCache:
    """Turns live values into payloads, and adds the frames that those refer to to `pending`.

    A state is rebuilt for every node, around the same lists and objects. So its outer levels are
    encoded each time, and what they hold is looked up by identity. Only what the run has not yet
    stored is masked, so a step that brings nothing new opens no `MaskingScope`.
    """

    __slots__ = (
        *("_budget", "_by_content", "_bytes", "_chunks", "_circumstances", "_count", "_lists", "_numbers"),
        *("_counted", "_opening", "_scope", "_secrets", "_seen_large", "_short_texts", "_singles"),
        *("_step_id", "full", "pending"),
    )

    _budget: Budget

    def __init__(self, secrets: SecretMemory, circumstances: Circumstances) -> None:
        self.pending: list[bytes] = []
        self.full = False
        """It is time to `forget`."""
        self._secrets, self._circumstances = secrets, circumstances
        self._chunks: dict[int, _Chunk] = {}
        self._singles: dict[int, _Chunk] = {}
        self._lists: dict[int, _List] = {}
        """By their first item, since a state's class may copy its lists."""
        self._short_texts: set[str] = set()
        """Those that were stored as they are."""
        self._by_content: dict[bytes, bytes] = {}
        self._numbers = count(1)
        self._count = self._bytes = 0
        self._seen_large = False
        self._opening: list[int] = []
        """The values that are being encoded member by member, for the sake of a large one."""
        self._counted: set[int] = set()
        """The stored values inside those that this payload's budget has counted."""
        self._step_id = ""
        self._scope: MaskingScope | None = None

    def spare(self) -> "ValueCache":
        """An empty one for the same run."""
        spare = ValueCache(self._secrets, self._circumstances)
        spare._numbers = self._numbers
        return spare

    def payloads(self, step_id: str, main: Any, extra: Any) -> tuple[bytes, bytes]:
        self._step_id = step_id
        try:
            if self._secrets.unsettled:
                self._masking()
            payloads = self._payload(main), self._payload(extra) if extra else b""
            scope = self._scope
            if scope and scope.learned() and scope.shows_secret((*payloads, *self.pending[scope.earlier :])):
                # One part has given away a secret that an earlier part holds too.
                del self.pending[scope.earlier :]
                self.clear()
                payloads = self._payload(main), self._payload(extra) if extra else b""
            return payloads
        finally:
            if self._scope:
                self._scope.close()
                self._scope = None

    def forget(self) -> None:
        """Between steps: bounds what a long run keeps alive, here and in the exporter."""
        self.clear()
        self.pending.append(frames.frame(frames.FORGET))

    def clear(self) -> None:
        self._chunks.clear()
        self._singles.clear()
        self._lists.clear()
        self._short_texts.clear()
        self._by_content.clear()
        self._count = self._bytes = 0
        self.full = False

    def _masking(self) -> None:
        """Call before anything reads the application's text."""
        if self._scope is None:
            self._scope = MaskingScope(self._secrets, (self._circumstances, self._step_id), len(self.pending))

    def _fresh(self, value: Any) -> Json:
        self._masking()
        return encode(value, self._budget)

    def _payload(self, value: Any) -> bytes:
        if type(value) is Encoded:
            return orjson.dumps(value.json)
        self._budget = budget = Budget(value)
        outline = self._outline(value, ())
        budget.whole = None  # not to keep it alive
        if self._counted:
            self._counted.clear()
        return orjson.dumps(outline)

    def _outline(self, value: Any, inside: tuple[int, ...]) -> Json:
        """Tagged JSON, with references in place of all that is worth keeping."""
        kind = type(value)
        if kind is list:
            if (json := self._list(value)) is not None:
                return json
        elif id(value) in inside:
            return {TYPE: CYCLE}
        elif kind is dict:
            if len(inside) < _OPENED_DEPTH and len(value) <= _OPENED_KEYS:
                return self._fields(value.copy(), (*inside, id(value)))
        elif kind is Encoded:
            return value.json
        elif value is None:
            return None
        elif _is_small(value):
            return self._fresh(value)
        elif len(inside) < _OPENED_RECORD_DEPTH and (record := _state_like(value)):
            fields = self._fields(dict(record[1]), (*inside, id(value)))
            if TYPE not in fields:
                return record[0] | fields
        known = self._singles.get(id(value))
        if (
            known
            and known.watch.unchanged()
            and ((self._opening and self._repeats(known)) or self._budget.take(known.size))
        ):
            return Fragment(known.text)
        return Fragment(self._encode([value], self._singles))

    def _fields(self, fields: dict[Any, Any], inside: tuple[int, ...]) -> Json:
        """Takes over `fields`."""
        if not TELLING.isdisjoint(fields) and names_a_secret(fields):
            return self._fresh(fields)
        for key in fields:
            if type(key) is not str or key not in ordinary_keys:
                self._masking()
                if not is_ordinary_key(key):
                    return self._awkward_fields(fields, inside)
        for key, item in fields.items():
            kind = type(item)
            if kind is int:
                if not 0 <= item < SMALLEST_NUMBER:
                    fields[key] = self._fresh(item)
            elif kind is str and len(item) < _SHORT_TEXT:
                if not (item in self._short_texts and self._budget.take(len(item))):
                    fields[key] = self._short_text(key, item)
            elif not (item is None or kind is bool or (kind is float and item - item == 0)):
                fields[key] = self._outline(item, inside)
        return fields

    def _awkward_fields(self, fields: dict[Any, Any], inside: tuple[int, ...]) -> Json:
        """What a secret's name hides must not reach the spool as a text of its own."""
        for key, item in fields.items():
            if is_ordinary_key(key) and not _is_small(item):
                fields[key] = Encoded(self._outline(item, inside))
        return self._fresh(fields)

    def _short_text(self, key: str, text: str) -> Json:
        if len(text) in _CARD_LENGTHS and text.isdigit():
            self._masking()
            return encode({key: text})[key]  # its name tells an order's number from a card's
        json = self._fresh(text)
        if json is text:
            if len(self._short_texts) > _MAX_SHORT_TEXTS:
                self._short_texts.clear()
            self._short_texts.add(text)
        return json

    def _list(self, items: list[Any]) -> Json:
        """None for a list that is one value, rather than items that other lists may share."""
        if not items:
            return []
        first = items[0]
        known = self._lists.get(id(first))
        if known and same(items, known.items):
            for watching in known.watches:
                if not watching.unchanged():
                    break
            else:
                if (self._opening and self._repeats(known)) or self._budget.take(known.size):
                    return known.json
        if _is_small(first):
            return self._fresh(items) if len(items) <= _SHORT_LIST and all(map(_is_small, items)) else None
        self._masking()
        if len(items) > _CHUNKED_ITEMS or is_chosen_token(first):
            return None
        return None if type(first) in _TELLING_ITEMS and names_a_secret(items) else self._items(items.copy())

    def _items(self, items: list[Any]) -> Fragment:
        chunks, budget, texts = self._chunks, self._budget, []
        watches: list[Watch] = []
        at, watched, spent, previous = 0, 0, budget.size, None
        while at < len(items):
            chunk = chunks.get(id(items[at]))
            if (
                chunk
                and same(items[at : at + len(chunk.items)], chunk.items)
                and chunk.watch.unchanged()
                and budget.take(chunk.size)
            ):
                end = at + len(chunk.items)
                texts.append(chunk.text)
                previous = self._merged(previous, chunk)
            else:
                end = at + 1
                # The last item stands alone: it is the newest, which a reducer is about to give an id.
                for item in islice(items, end, min(at + _CHUNK_ITEMS, len(items) - 1)):
                    if id(item) in chunks:
                        break
                    end += 1
                chunks.pop(id(items[at]), None)
                texts.append(self._encode(items[at:end], chunks))
                chunk, previous = chunks.get(id(items[at])), None
            if chunk:
                watches.append(chunk.watch)
                watched += len(chunk.items)
            at = end
        json = Fragment(self._once(b"[%b]" % b",".join(texts), frames.VALUE))
        if watched == len(items):
            replaced = self._lists.get(id(items[0]))
            self._lists[id(items[0])] = _List(items, watches, json, budget.size - spent)
            self._hold(_REFERENCE_BYTES * (len(items) - (len(replaced.items) if replaced else 0)))
        return json

    def _merged(self, previous: _Chunk | None, chunk: _Chunk) -> _Chunk:
        """A history grows an item at a time; joined, its chunks are checked in a few calls."""
        if previous is None or len(previous.items) + len(chunk.items) > _CHUNK_ITEMS:
            return chunk
        items, text = previous.items + chunk.items, b"%b,%b" % (previous.text, chunk.text)
        previous.watch.extend(chunk.watch)
        merged = self._chunks[id(items[0])] = _Chunk(items, previous.watch, text, previous.size + chunk.size)
        return merged

    def _encode(self, items: list[Any], known: dict[int, _Chunk]) -> bytes:
        alone = len(items) == 1
        if self._seen_large and any(map(self._holds_large, items)):
            if not alone:
                return b",".join([self._encode([item], known) for item in items])
            if opened := self._opened(items[0]):
                return opened
        # Watched first, so that another thread's change during encoding counts as a change.
        watching = watch(items)
        budget = self._budget
        spent, cuts = budget.size, budget.cuts
        json = self._fresh(items[0] if alone else items)
        is_large = budget.size - spent > frames.LARGE or budget.cuts != cuts
        if is_large and not self._seen_large:
            self._seen_large = True
            if any(map(self._holds_large, items)):
                budget.size, budget.cuts = spent, cuts
                return self._encode(items, known)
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

    def _holds_large(self, value: Any, depth: int = 0) -> bool:
        """Whether a part that looks large, or is stored already, lies within a few small containers."""
        for item in _few_members(value):
            kind = type(item)
            if kind in _SCALARS and (kind is not str or len(item) < _SHARED_SIZE):
                continue
            is_long = kind in (str, list, dict) and len(item) > (PART if kind is str else _OPENED_KEYS)
            if is_long and not (kind is list and _is_vector(item)):
                return True
            known = self._singles.get(id(item)) or (kind is list and item and self._lists.get(id(item[0])))
            if known and known.size >= _SHARED_SIZE:
                return True
            if depth < _SEARCHED_DEPTH and self._holds_large(item, depth + 1):
                return True
        return False

    def _opened(self, value: Any) -> bytes | None:
        """A small container around references, such as each `Send` of a fan-out around the same documents."""
        inside = (id(value),)
        if id(value) in self._opening or len(self._opening) >= _MOST_OPENINGS:
            return None
        self._masking()
        self._opening.append(id(value))
        try:
            if type(value) is dict:
                json = self._fields(value.copy(), inside)
            elif type(value) is list:
                if names_a_secret(value) or is_chosen_token(value[0]):
                    return None
                json = [self._outline(item, inside) for item in value.copy()]
            elif (record := _state_like(value)) and TYPE not in (
                json := self._fields(dict(record[1]), inside)
            ):
                json = record[0] | json
            else:
                return None
        finally:
            self._opening.pop()
        return self._once(orjson.dumps(json), frames.VALUE)

    def _repeats(self, known: _Chunk | _List) -> bool:
        """A value that is long enough to be sent once counts once towards a payload's limit."""
        repeats = known.size > PART and id(known) in self._counted
        self._counted.add(id(known))
        return repeats

    def _once(self, text: bytes, kind: int) -> bytes:
        if text not in self._by_content:
            self._by_content[text] = self._define(text, kind)
        return self._by_content[text]

    def _define(self, text: bytes, kind: int) -> bytes:
        number = next(self._numbers)
        self._count += 1
        self._hold(len(text))
        self.pending.append(frames.frame(kind, number, text))
        return frames.reference(number)

    def _hold(self, size: int) -> None:
        self._bytes += size
        self.full = self._bytes > _MAX_BYTES or self._count > _MAX_TEXTS


def _is_small(value: Any) -> bool:
    return type(value) in _SCALARS and (type(value) is not str or len(value) < _SHORT_TEXT)


def _is_vector(items: list[Any]) -> bool:
    """An embedding is long, and seldom shared."""
    return any(type(first) in (int, float) for first in items[:1])


def _few_members(value: Any) -> Iterable[Any]:
    if type(value) is dict:
        return value.copy().values() if len(value) <= _OPENED_KEYS else ()
    if type(value) is list:
        return value.copy() if len(value) <= _SHORT_LIST else ()
    record = None if type(value) in _SCALARS else _state_like(value)
    return list(record[1].values()) if record else ()


def _state_like(value: Any) -> tuple[dict[str, Json], dict[str, Any]] | None:
    """The header and fields of a record that holds more than scalars."""
    try:
        record = values.record_fields(value)
    except Exception:  # the encoder marks it opaque
        return None
    if record and len(record[1]) <= _OPENED_KEYS and not all(map(_is_small, record[1].values())):
        return record
    return None
