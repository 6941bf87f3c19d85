"""Values as tagged JSON: masked on the way out, restored without running anything on the way in.

Plain JSON stays plain. A record is `{"$type": "app.models:Basket", "items": [...]}`, and any other
type is `{"$type": "decimal", "$value": "1.5"}`. docs/values.md has the whole format.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from flightreel.values import codecs, encoder, masking, names
from flightreel.values.codecs import Codec
from flightreel.values.decoder import decode
from flightreel.values.encoder import dumps, encode, record_fields, stand_ins
from flightreel.values.keys import is_ordinary_key, names_a_secret
from flightreel.values.markers import MASK, InvalidValue, Opaque, UnavailableValue, UnknownType
from flightreel.values.masking import Redact, mask_rows, mask_text, mask_texts, was_masked
from flightreel.values.names import module_name, type_name
from flightreel.values.plans import Encoded
from flightreel.values.reading import lossy_paths, untagged
from flightreel.values.schema import json_schema
from flightreel.values.typed import decode_as

__all__ = [
    "MASK",
    "Codec",
    "Encoded",
    "InvalidValue",
    "Opaque",
    "Redact",
    "Types",
    "UnavailableValue",
    "UnknownType",
    "configure",
    "decode",
    "decode_as",
    "dumps",
    "encode",
    "is_ordinary_key",
    "json_schema",
    "lossy_paths",
    "mask_rows",
    "mask_text",
    "mask_texts",
    "module_name",
    "names_a_secret",
    "record_fields",
    "stand_ins",
    "type_name",
    "untagged",
    "was_masked",
]

Types: TypeAlias = Iterable[type | tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] | None


def configure(types: Types = None, redact: Redact = None) -> None:
    """Registers `types`, in addition to earlier ones. `redact`, if given, replaces earlier rules."""
    if redact is not None:
        masking.active = masking.Masker(redact)
    masking.active.forget_environment()
    for entry in [types] if isinstance(types, type) else types or ():
        match entry:
            case type():
                names.registered[type_name(entry)] = entry
            case (type() as cls, to_data, from_data) if callable(to_data) and callable(from_data):
                names.registered[type_name(cls)] = cls
                codecs.registered[cls] = Codec(cls, to_data, from_data)
            case _:
                raise TypeError(f"types takes classes and (class, encode, decode) triples, not {entry!r}")
    encoder.forget()
