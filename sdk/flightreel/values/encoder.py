"""Turns live values into masked, tagged JSON. This is the hot path of recording."""

import math
from typing import Any

import orjson

from flightreel.core.spanformat import Json
from flightreel.values import codecs, logprobs, masking, secret_fields, secret_memory
from flightreel.values.budget import ITEM_SIZE, Budget
from flightreel.values.keys import NAMES, ROWS, is_ordinary_key, is_plain_key, ordinary_keys
from flightreel.values.markers import CUT, CYCLE, MASK, MASKED, TYPE, VALUE
from flightreel.values.plans import LONGEST_ID, STAND_IN, is_id, opaque, plan_for, plans, printable
from flightreel.values.reading import lossy_paths
from flightreel.values.secret_fields import TELLING
from flightreel.values.secret_names import Secrecy, secrecy
from flightreel.values.secret_phrases import is_card_number

MAX_DEPTH = 120
"""Levels of JSON. Parsers and serialisers further on give up at 200."""

_EXACT_IN_BROWSERS = 2**53 - 1
_SHORTEST_SECRET = 6
_LOGPROBS = frozenset({"logprob", "logprobs", "log_probability", "logProbability"})
_CUT = {TYPE: CUT}


def encode(value: object, budget: Budget | None = None) -> Json:
    """The value as masked, tagged JSON. Never raises, and changes or advances nothing."""
    encoder, spent = Encoder(value), 0
    if budget:
        spent, encoder.limit, encoder.whole = budget.size, budget.limit, budget.whole
    memory = secret_memory.current()
    known = memory.version if memory else 0
    encoder.size, encoder.memory = spent, memory if known else None
    json = encoder.value(value, 0)
    if memory and memory.learned != known:
        # A secret may also stand before the field that gave it away.
        memory.settle()
        if memory.occur_in(orjson.dumps(json).decode()):
            encoder.size, encoder.memory = spent, memory
            json = encoder.value(value, 0)
    if budget:
        budget.size, budget.cuts = encoder.size, budget.cuts + encoder.cuts
        budget.limit, budget.whole = encoder.limit, encoder.whole
    return json


def dumps(value: object, budget: Budget | None = None) -> bytes:
    return orjson.dumps(encode(value, budget))


def record_fields(value: object) -> tuple[dict[str, Json], dict[str, Any]] | None:
    """A record's encoded header and live fields, for a caller that caches fields; else None."""
    if type(value) in (dict, list):
        return None
    try:
        parts = getattr(plans.get(type(value)) or plan_for(type(value)), "parts", None)
        return ({TYPE: parts[0]}, parts[1](value)) if parts else None
    except Exception:  # `encode` calls such a value opaque
        return None


def stand_ins(value: object) -> list[tuple[str, str]]:
    """Where a live value holds what `decode` put in place of a loss, each with the kind of loss.

    Real secrets and real live objects are not listed.
    """
    encoder = Encoder(value)
    encoder.masker = _UNMASKED
    return lossy_paths(encoder.value(value, 0), counts=lambda marker: STAND_IN in marker)


class _Unmasked(masking.Masker):
    def text(self, text: str, utf8: bytes, *, hooks: bool = True) -> str:
        return f"{text} " if text == MASK else text  # stays text, in which the marker is found

    def field(self, name: str, level: Secrecy | None, json: Json) -> Json:
        return json


_UNMASKED = _Unmasked()


def forget() -> None:
    """Drops what was worked out under earlier settings."""
    plans.clear()
    ordinary_keys.clear()


class Encoder(Budget):
    __slots__ = ("closed", "cycles", "masker", "memory")

    def __init__(self, whole: object) -> None:
        Budget.__init__(self, whole)
        self.masker = masking.active
        self.memory: secret_memory.SecretMemory | None = None
        self.cycles = 0
        # Values not to enter: those we are inside, and those that would repeat a cycle.
        self.closed: dict[int, tuple[object, str]] = {}

    @property
    def masks(self) -> bool:
        """False while it only looks for stand-ins."""
        return self.masker is not _UNMASKED

    def value(self, value: Any, depth: int) -> Json:
        cls = type(value)
        if cls is str:
            return self.text(value)
        if value is None or cls is bool:
            return value
        if cls is int:
            if -_EXACT_IN_BROWSERS <= value <= _EXACT_IN_BROWSERS:
                return {TYPE: MASKED} if self.memory and self.memory.has_number(value) else value
        elif cls is float and value - value == 0:
            return value

        identity, closed = id(value), self.closed
        if identity in closed:
            self.cycles += 1
            return {TYPE: closed[identity][1]}
        if depth > MAX_DEPTH:
            return {TYPE: CUT}
        closed[identity] = (value, CYCLE)
        size, cycles = self.size, self.cycles
        try:
            if cls is dict:
                json = self.mapping(value, depth + 1)
            elif cls is list:
                json = self.items(value, depth + 1)
            else:
                json = (plans.get(cls) or plan_for(cls))(self, value, depth + 1)
        except (OverflowError, RecursionError, MemoryError):
            json, self.size, self.cuts = _CUT, size, self.cuts + 1
        except Exception:
            json, self.size = opaque(self, value, depth), size
        if self.cycles == cycles:
            del closed[identity]
        return json

    def text(self, text: str) -> Json:
        length, masker, memory = len(text), self.masker, self.memory
        self.size += length
        if self.size > self.limit:
            self.size -= length
            if length > ITEM_SIZE and not self.take(length):
                return self.cut(text)
        if not (masker.reads_all_text or memory) and (
            text.isascii()
            if length < _SHORTEST_SECRET
            else length <= LONGEST_ID
            and (text in masker.harmless or (length >= 32 and is_id(text) and text not in masker.openings))
        ):
            return text
        try:
            utf8 = text.encode()
            masked = memory.mask(text, masker.by_rules) if memory else masker.text(text, utf8)
        except UnicodeEncodeError:
            return {TYPE: "str", VALUE: codecs.STANDARD["str"].encode(masking.mask_text(text))}
        return {TYPE: MASKED} if masked == MASK else masked

    def cut(self, text: str) -> Json:
        self.cuts += 1
        if len(text) <= self.limit // 8:  # there may be millions
            return _CUT
        return {TYPE: CUT, "size": len(text), "start": masking.mask_text(printable(text[:4000]))[:200]}

    def items(self, items: list[Any], depth: int) -> Json:
        self.count(items)
        items, value = items.copy(), self.value
        if len(items) > 16 and set(map(type, items)) == {float} and math.isfinite(sum(items)):
            return items  # an embedding
        json = [value(item, depth) for item in items]
        if not items or self.masker is _UNMASKED:
            return json
        if type(items[0]) in NAMES:
            for at, name, level in secret_fields.named_items(items, self.masker.names):
                json[at] = self.masker.field(name, level, json[at])
        elif type(items[0]) in ROWS and (levels := secret_fields.header_of(items, self.masker.names)):
            json[1:] = secret_fields.mask_rows(json[1:], levels)
        elif logprobs.is_chosen_token(items[0]):
            logprobs.mask(json, masking.mask_text)
        return json

    def mapping(self, mapping: dict[Any, Any], depth: int) -> Json:
        self.count(mapping)
        mapping = mapping.copy()  # another thread may be writing to it
        for key in mapping:
            if type(key) is not str or not (key in ordinary_keys or self.is_new_key(key)):
                return self.awkward_mapping(mapping, depth)
        return self.fields({}, mapping, depth)

    def is_new_key(self, key: str) -> bool:
        """Whether a key that has not been seen before can be written as it is."""
        self.spend(len(key))
        return is_plain_key(key) and not (self.memory and len(key) >= 16 and self.memory.mask(key) != key)

    def awkward_mapping(self, mapping: dict[Any, Any], depth: int) -> Json:
        pairs = []
        for key, item in mapping.items():
            name = key.decode("latin-1") if isinstance(key, bytes) else key
            json = self.field(name, item, depth + 2) if isinstance(name, str) else self.value(item, depth + 2)
            pairs.append([self.value(key, depth + 2), json])
        if all(type(key) is str and key != TYPE for key, _ in pairs) and len(plain := dict(pairs)) == len(
            pairs
        ):
            return plain
        return {TYPE: "dict", VALUE: pairs}

    def fields(self, json: dict[str, Json], fields: dict[str, Any], depth: int) -> Json:
        for name, item in fields.items():
            if name not in ordinary_keys and not (name == "token" and not _LOGPROBS.isdisjoint(fields)):
                json[name] = self.field(name, item, depth)
            elif type(item) is str:
                json[name] = self.text(item)
            else:
                json[name] = self.value(item, depth)
                continue
            if type(json[name]) is dict and _is_card_by_chance(name, item):
                json[name] = item
        if not TELLING.isdisjoint(fields) and self.masker is not _UNMASKED:
            for name, secret in secret_fields.given_away(fields, self.masker.names):
                if isinstance(secret, list):
                    json[name] = secret_fields.mask_rows(json[name], secret)
                else:
                    json[name] = self.masker.field(name, secret, json[name])
        return json

    def field(self, name: str, item: Any, depth: int) -> Json:
        json = self.value(item, depth)
        if is_ordinary_key(name):
            return json
        return self.masker.field(name, secrecy(name, self.masker.names), json)

    def count(self, container: Any) -> None:
        size = len(container) * ITEM_SIZE
        if self.size + size <= self.limit:
            self.size += size
        else:
            self.spend(size)

    def spend(self, size: int) -> None:
        if not self.take(size):
            raise OverflowError


def _is_card_by_chance(name: str, item: Any) -> bool:
    masker = masking.active
    if masker.reads_all_text or type(item) is not str or not is_ordinary_key(name):
        return False
    return is_card_number(item) and secret_fields.is_assigned_id(name)
