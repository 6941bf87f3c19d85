"""Turns live values into masked, tagged JSON. This is the hot path of recording."""

import enum
import math
import re
from collections.abc import Callable, Collection
from typing import Any

import orjson

from flightreel.core.spanformat import Json
from flightreel.values import codecs, masking, own_classes, records, secret_fields, secret_memory
from flightreel.values.budget import ITEM_SIZE, Budget
from flightreel.values.markers import (
    BASE,
    CLASS,
    CUT,
    CYCLE,
    MASK,
    MASKED,
    OPAQUE,
    SIZED,
    TYPE,
    VALUE,
    Opaque,
)
from flightreel.values.names import type_name
from flightreel.values.reading import losses_in, lossy_paths
from flightreel.values.secret_fields import TELLING
from flightreel.values.secret_names import Secrecy, secrecy
from flightreel.values.secret_phrases import is_card_number

MAX_DEPTH = 120
"""Levels of JSON. Parsers and serialisers further on give up at 200."""

_EXACT_IN_BROWSERS = 2**53 - 1
_SHORTEST_SECRET = 6
_CACHE_SIZE = 10_000
_NAMES = (str, bytes)
_ROWS = (list, tuple)
_LOGPROBS = frozenset({"logprob", "logprobs", "log_probability", "logProbability"})
_ROLES = frozenset({"human", "ai", "system", "tool"})
_LONGEST_ID = 44
_LARGEST_OBJECT = 2**16
_CUT = {TYPE: CUT}
_is_id = re.compile(r"(?:lc_(?:run--)?)?[0-9a-f-]+").fullmatch  # every message has one

Plan = Callable[["_Encoder", Any, int], Json]
_plans: dict[type, Plan] = {}
_ordinary_keys: set[str] = set()


class Encoded:
    """Wraps what is already tagged JSON, or an `orjson.Fragment`, so that encoding passes it through."""

    __slots__ = ("json",)

    def __init__(self, json: Json) -> None:
        self.json = json


def encode(value: object, budget: Budget | None = None) -> Json:
    """The value as masked, tagged JSON. Never raises, and changes or advances nothing."""
    encoder, spent = _Encoder(value), 0
    if budget:
        spent, encoder.limit, encoder.whole = budget.size, budget.limit, budget.whole
    memory = secret_memory.current()
    encoder.size, encoder.memory = spent, memory if memory and memory.version else None
    json = encoder.value(value, 0)
    if memory and memory.unsettled:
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
    try:
        parts = getattr(_plans.get(type(value)) or _plan(type(value)), "parts", None)
        return ({TYPE: parts[0]}, parts[1](value)) if parts else None
    except Exception:  # `encode` calls such a value opaque
        return None


def stand_ins(value: object) -> list[tuple[str, str]]:
    """Where a live value holds what `decode` put in place of a loss, each with the kind of loss.

    Real secrets and real live objects are not listed.
    """
    encoder = _Encoder(value)
    encoder.masker = _UNMASKED
    return lossy_paths(encoder.value(value, 0), counts=lambda marker: _STAND_IN in marker)


class _Unmasked(masking.Masker):
    def text(self, text: str, utf8: bytes, *, hooks: bool = True) -> str:
        return f"{text} " if text == MASK else text  # stays text, in which the marker is found

    def field(self, name: str, level: Secrecy | None, json: Json) -> Json:
        return json


_UNMASKED = _Unmasked()
_STAND_IN = "$stand_in"


def _stand_in(encoder: "_Encoder", value: Opaque, _depth: int) -> Json:
    return {**value._marker, _STAND_IN: True} if encoder.masker is _UNMASKED else dict(value._marker)


def _secret_plan(name: str) -> Plan:
    def plan(encoder: _Encoder, secret: Any, _depth: int) -> Json:
        if encoder.masker is _UNMASKED and secret.get_secret_value() in (MASK, MASK.encode()):
            return MASK
        if encoder.masker is not _UNMASKED:  # pydantic's is read without running anybody's code
            held = getattr(secret, "__dict__", {}).get("_secret_value")
            secret_memory.remember(held.decode(errors="replace") if type(held) is bytes else held)
        return {TYPE: MASKED, CLASS: name}

    return plan


def is_ordinary_key(key: object) -> bool:
    """Whether `{key: value}` encodes as `{key: encode(value)}`: the key needs no tag and hides nothing."""
    if type(key) is not str:
        return False
    if key in _ordinary_keys:
        return True
    masker = masking.active
    if masker.field_hooks or not _is_plain_key(key) or secrecy(key, masker.names):
        return False
    if len(_ordinary_keys) > _CACHE_SIZE:
        _ordinary_keys.clear()
    if len(key) < 200:
        _ordinary_keys.add(key)
    return True


def are_ordinary_keys(keys: Collection[Any]) -> bool:
    known = set(map(type, keys)) == {str} and _ordinary_keys.issuperset(keys)
    return known or all(map(is_ordinary_key, keys))


def names_a_secret(container: Any) -> bool:
    """Whether one member of a dict or list says that another is a secret, so that they encode together."""
    chosen = masking.active.names
    if type(container) is dict:
        return not TELLING.isdisjoint(container) and bool(secret_fields.given_away(container, chosen))
    if container and type(container[0]) in _ROWS:
        return bool(secret_fields.header_of(container, chosen))
    return (
        bool(container) and type(container[0]) in _NAMES and any(secret_fields.named_items(container, chosen))
    )


def forget() -> None:
    """Drops what was worked out under earlier settings."""
    _plans.clear()
    _ordinary_keys.clear()


def _is_plain_key(key: str) -> bool:
    try:
        return key != TYPE and masking.active.text(key, key.encode(), hooks=False) == key
    except UnicodeEncodeError:
        return False


class _Encoder(Budget):
    __slots__ = ("closed", "cycles", "masker", "memory")

    def __init__(self, whole: object) -> None:
        Budget.__init__(self, whole)
        self.masker = masking.active
        self.memory: secret_memory.SecretMemory | None = None
        self.cycles = 0
        # Values not to enter: those we are inside, and those that would repeat a cycle.
        self.closed: dict[int, tuple[object, str]] = {}

    def value(self, value: Any, depth: int) -> Json:
        cls = type(value)
        if cls is str:
            return self.text(value)
        if value is None or cls is bool:
            return value
        if cls is int:
            if -_EXACT_IN_BROWSERS <= value <= _EXACT_IN_BROWSERS:
                return value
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
            json = (_plans.get(cls) or _plan(cls))(self, value, depth + 1)
        except (OverflowError, RecursionError, MemoryError):
            json, self.size, self.cuts = _CUT, size, self.cuts + 1
        except Exception:
            json, self.size = _opaque(self, value, depth), size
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
            else 32 <= length <= _LONGEST_ID and _is_id(text) and text not in masker.openings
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
        return {TYPE: CUT, "size": len(text), "start": masking.mask_text(_printable(text[:4000]))[:200]}

    def items(self, items: list[Any], depth: int) -> Json:
        self.count(items)
        items, value = items.copy(), self.value
        if len(items) > 16 and set(map(type, items)) == {float} and math.isfinite(sum(items)):
            return items  # an embedding
        json = [value(item, depth) for item in items]
        if not items or self.masker is _UNMASKED:
            return json
        if type(items[0]) in _NAMES:
            for at, name, level in secret_fields.named_items(items, self.masker.names):
                json[at] = self.masker.field(name, level, json[at])
        elif type(items[0]) in _ROWS and (levels := secret_fields.header_of(items, self.masker.names)):
            json[1:] = secret_fields.mask_rows(json[1:], levels)
        return json

    def mapping(self, mapping: dict[Any, Any], depth: int) -> Json:
        self.count(mapping)
        mapping = mapping.copy()  # another thread may be writing to it
        for key in mapping:
            if type(key) is not str or not (key in _ordinary_keys or self.is_new_key(key)):
                return self.awkward_mapping(mapping, depth)
        return self.fields({}, mapping, depth)

    def is_new_key(self, key: str) -> bool:
        """Whether a key that has not been seen before can be written as it is."""
        self.spend(len(key))
        return _is_plain_key(key) and not (self.memory and len(key) >= 16 and self.memory.mask(key) != key)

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
            if name not in _ordinary_keys and not (name == "token" and not _LOGPROBS.isdisjoint(fields)):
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
        self.spend(len(container) * ITEM_SIZE)

    def spend(self, size: int) -> None:
        if not self.take(size):
            raise OverflowError


def _is_card_by_chance(name: str, item: Any) -> bool:
    masker = masking.active
    if masker.reads_all_text or type(item) is not str or not is_ordinary_key(name):
        return False
    return is_card_number(item) and secret_fields.is_assigned_id(name)


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def _opaque(_encoder: _Encoder, value: Any, _depth: int) -> Json:
    """Names the class only: a repr can be slow, run a query or print a credential."""
    cls = type(value)
    marker = {TYPE: OPAQUE, CLASS: _printable(type_name(cls))}
    return {**marker, SIZED: True} if hasattr(cls, "__len__") or hasattr(cls, "__bool__") else marker


def _plan(cls: type) -> Plan:
    if len(_plans) > _CACHE_SIZE // 10:  # classes made per request must not pile up
        _plans.clear()
    plan = _plans[cls] = _choose_plan(cls)
    return plan


def _choose_plan(cls: type) -> Plan:
    if cls is dict:
        return _Encoder.mapping
    if cls is list:
        return _Encoder.items
    if cls is tuple:
        return _tuple
    if cls is Opaque:
        return _stand_in
    if cls is Encoded:
        return lambda _encoder, value, _depth: value.json
    if tag := codecs.STANDARD_TAGS.get(cls):
        return _codec_plan(tag, codecs.STANDARD[tag].encode)
    name = type_name(cls)
    if codec := codecs.codec_for(cls):
        return _codec_plan(name, codec.encode)
    if hasattr(cls, "get_secret_value"):
        return _secret_plan(name)
    if issubclass(cls, enum.Enum):
        return _enum_plan(name)
    if scalar := own_classes.scalar_base(cls):
        return _scalar_plan(name, scalar)
    if issubclass(cls, str):
        return lambda encoder, value, _depth: encoder.text(str.__str__(value))
    if issubclass(cls, int | float):
        exact: Any = int.__int__ if issubclass(cls, int) else float.__float__
        return lambda encoder, value, depth: encoder.value(exact(value), depth)
    if layout := records.layout_for(cls):
        plan = _record_plan(name, layout.read, checks_names=not records.is_model(cls))
        return _message_plan(name, cls, plan) if records.is_message(cls) else plan
    for base in cls.__mro__:
        if tag := codecs.STANDARD_TAGS.get(base):
            return _codec_plan(tag, codecs.STANDARD[tag].encode)
    return _plain_plan(name, cls) if own_classes.may_be_data(cls) else _opaque


def _scalar_plan(name: str, base: type) -> Plan:
    def plan(encoder: _Encoder, value: Any, depth: int) -> Json:
        json = {
            TYPE: name,
            BASE: base.__name__,
            VALUE: encoder.value(own_classes.as_base(value, base), depth),
        }
        return encoder.fields(json, dict(getattr(value, "__dict__", ())), depth)

    return plan


def _plain_plan(name: str, cls: type) -> Plan:
    """Whether an ordinary object is data also depends on what it holds."""
    record = _record_plan(name, lambda value: dict(vars(value)), checks_names=True)
    acts = own_classes.has_behaviour(cls)

    def plan(encoder: _Encoder, value: Any, depth: int) -> Json:
        held, size = list(vars(value)), encoder.size
        if any(key.startswith("_") for key in held) or (acts and not held):
            return _opaque(encoder, value, depth)
        json = record(encoder, value, depth)
        if acts and encoder.size - size > _LARGEST_OBJECT:
            _plans[cls] = _opaque  # an index or a store, which must not be read again at every step
        elif all(kind == MASKED and not acts for kind, _ in losses_in(json)):
            return json
        encoder.size = size
        return _opaque(encoder, value, depth)

    return plan


def _tuple(encoder: _Encoder, value: tuple[Any, ...], depth: int) -> Json:
    return {TYPE: "tuple", VALUE: encoder.items(list(value), depth + 1)}


def _raw_size(value: Any) -> int:
    """The least that a value will count for, where that is known without converting it."""
    if type(value) in (bytes, bytearray):
        return len(value)
    if type(value) in (set, frozenset):
        return len(value) * ITEM_SIZE
    return int(value.size) * ITEM_SIZE if type(value).__module__ == "numpy" and hasattr(value, "size") else 0


def _codec_plan(tag: str, simplify: Callable[[Any], Any]) -> Plan:
    unordered = tag in ("set", "frozenset")

    def plan(encoder: _Encoder, value: Any, depth: int) -> Json:
        if (size := _raw_size(value)) and not encoder.has_room(size):
            raise OverflowError  # before it is copied
        json = encoder.value(simplify(value), depth)
        if unordered and isinstance(json, list):
            json.sort(key=orjson.dumps)  # the same in every process
        return {TYPE: tag, VALUE: json}

    return plan


def _enum_plan(name: str) -> Plan:
    def plan(encoder: _Encoder, member: enum.Enum, depth: int) -> Json:
        value = member._value_
        if isinstance(value, str | int | float):
            return {TYPE: name, VALUE: encoder.value(value, depth)}
        return {TYPE: name, "name": member._name_}

    return plan


def _message_plan(name: str, cls: type, general: Plan) -> Plan:
    """Most of what agents record is messages, so reading and encoding them is one loop."""
    kinds = records.empty_kinds(cls)
    if not all(is_ordinary_key(field) for field, _ in kinds):
        return general

    def plan(encoder: _Encoder, message: Any, depth: int) -> Json:
        if message.__pydantic_extra__ or message.__pydantic_private__:
            return general(encoder, message, depth)
        stored, json = message.__dict__, {TYPE: name}
        encoder.size += 8 * ITEM_SIZE  # with its type and its id
        for field, empty in kinds:
            kind = type(item := stored[field])
            if kind is not str:
                if kind is not empty or item:
                    json[field] = encoder.value(item, depth)
            elif (
                field == "id"
                and len(item) <= _LONGEST_ID
                and _is_id(item)
                and not encoder.masker.reads_all_text
            ):
                json[field] = item
            else:
                json[field] = item if field == "type" and item in _ROLES else encoder.text(item)
        return json

    plan.parts = general.parts  # type: ignore[attr-defined]
    return plan


def _record_plan(name: str, read: Callable[[Any], records.Fields], *, checks_names: bool) -> Plan:
    def plan(encoder: _Encoder, value: Any, depth: int) -> Json:
        fields = read(value)
        if checks_names and not all(
            type(key) is str and (key in _ordinary_keys or _is_plain_key(key)) for key in fields
        ):
            raise TypeError("an attribute's name cannot be written")
        encoder.count(fields)
        return encoder.fields({TYPE: name}, fields, depth)

    plan.parts = (name, read)  # type: ignore[attr-defined]
    return plan
