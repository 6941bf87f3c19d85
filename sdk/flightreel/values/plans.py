"""How each class is encoded. That is chosen once, when the class is first met."""

from __future__ import annotations

import base64
import enum
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import orjson

from flightreel.core.spanformat import Json
from flightreel.values import codecs, own_classes, records, secret_memory
from flightreel.values.budget import ITEM_SIZE
from flightreel.values.keys import is_ordinary_key, is_plain_key, ordinary_keys
from flightreel.values.markers import BASE, CLASS, MASK, MASKED, OPAQUE, SIZED, TYPE, VALUE, Opaque
from flightreel.values.names import type_name
from flightreel.values.reading import losses_in

if TYPE_CHECKING:
    from flightreel.values.encoder import Encoder

STAND_IN = "$stand_in"
LONGEST_ID = 44
is_id = re.compile(r"(?:lc_(?:run--)?)?[0-9a-f-]+").fullmatch  # every message has one

_ROLES = frozenset({"human", "ai", "system", "tool"})
_LARGEST_OBJECT = 2**16
_MOST_CLASSES = 1000

Plan = Callable[["Encoder", Any, int], Json]
plans: dict[type, Plan] = {}


class Encoded:
    """Wraps what is already tagged JSON, or an `orjson.Fragment`, so that encoding passes it through."""

    __slots__ = ("json",)

    def __init__(self, json: Json) -> None:
        self.json = json


def printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def opaque(_encoder: Encoder, value: Any, _depth: int) -> Json:
    """Names the class only: a repr can be slow, run a query or print a credential."""
    cls = type(value)
    marker = {TYPE: OPAQUE, CLASS: printable(type_name(cls))}
    return {**marker, SIZED: True} if hasattr(cls, "__len__") or hasattr(cls, "__bool__") else marker


def plan_for(cls: type) -> Plan:
    if len(plans) > _MOST_CLASSES:  # classes made per request must not pile up
        plans.clear()
    plan = plans[cls] = _choose_plan(cls)
    return plan


def _choose_plan(cls: type) -> Plan:
    if cls is codecs.Numbers:
        return _numbers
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
    return _plain_plan(name, cls) if own_classes.may_be_data(cls) else opaque


def _scalar_plan(name: str, base: type) -> Plan:
    def plan(encoder: Encoder, value: Any, depth: int) -> Json:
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

    def plan(encoder: Encoder, value: Any, depth: int) -> Json:
        held, size = list(vars(value)), encoder.size
        if any(key.startswith("_") for key in held) or (acts and not held):
            return opaque(encoder, value, depth)
        json = record(encoder, value, depth)
        if acts and encoder.size - size > _LARGEST_OBJECT:
            plans[cls] = opaque  # an index or a store, which must not be read again at every step
        elif all(kind == MASKED and not acts for kind, _ in losses_in(json)):
            return json
        encoder.size = size
        return opaque(encoder, value, depth)

    return plan


def _tuple(encoder: Encoder, value: tuple[Any, ...], depth: int) -> Json:
    return {TYPE: "tuple", VALUE: encoder.items(list(value), depth + 1)}


def _numbers(encoder: Encoder, numbers: codecs.Numbers, _depth: int) -> Json:
    """They hold no text, so there is nothing to mask."""
    encoder.spend(numbers.size)
    return {TYPE: "bytes", VALUE: {"base64": base64.b64encode(numbers.array.tobytes()).decode()}}


def _raw_size(value: Any) -> int:
    """The least that a value will count for, where that is known without converting it."""
    if type(value) in (bytes, bytearray):
        return len(value)
    if type(value) in (set, frozenset):
        return len(value) * ITEM_SIZE
    if type(value).__module__ == "numpy" and hasattr(value, "size"):
        return codecs.Numbers(value).size if codecs.is_bulk(value) else int(value.size) * ITEM_SIZE
    return 0


def _codec_plan(tag: str, simplify: Callable[[Any], Any]) -> Plan:
    unordered = tag in ("set", "frozenset")

    def plan(encoder: Encoder, value: Any, depth: int) -> Json:
        if (size := _raw_size(value)) and not encoder.has_room(size):
            raise OverflowError  # before it is copied
        json = encoder.value(simplify(value), depth)
        if unordered and isinstance(json, list):
            json.sort(key=orjson.dumps)  # the same in every process
        return {TYPE: tag, VALUE: json}

    return plan


def _enum_plan(name: str) -> Plan:
    def plan(encoder: Encoder, member: enum.Enum, depth: int) -> Json:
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

    def plan(encoder: Encoder, message: Any, depth: int) -> Json:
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
                and len(item) <= LONGEST_ID
                and is_id(item)
                and not encoder.masker.reads_all_text
            ):
                json[field] = item
            else:
                json[field] = item if field == "type" and item in _ROLES else encoder.text(item)
        return json

    plan.parts = general.parts  # type: ignore[attr-defined]
    return plan


def _record_plan(name: str, read: Callable[[Any], records.Fields], *, checks_names: bool) -> Plan:
    def plan(encoder: Encoder, value: Any, depth: int) -> Json:
        fields = read(value)
        if checks_names and not all(
            type(key) is str and (key in ordinary_keys or is_plain_key(key)) for key in fields
        ):
            raise TypeError("an attribute's name cannot be written")
        encoder.count(fields)
        return encoder.fields({TYPE: name}, fields, depth)

    plan.parts = (name, read)  # type: ignore[attr-defined]
    return plan


def _stand_in(encoder: Encoder, value: Opaque, _depth: int) -> Json:
    return dict(value._marker) if encoder.masks else {**value._marker, STAND_IN: True}


def _secret_plan(name: str) -> Plan:
    def plan(encoder: Encoder, secret: Any, _depth: int) -> Json:
        if not encoder.masks and secret.get_secret_value() in (MASK, MASK.encode()):
            return MASK
        if encoder.masks:  # pydantic's is read without running anybody's code
            held = getattr(secret, "__dict__", {}).get("_secret_value")
            secret_memory.remember(held.decode(errors="replace") if type(held) is bytes else held)
        return {TYPE: MASKED, CLASS: name}

    return plan
