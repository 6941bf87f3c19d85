"""The names of `values` that need the encoder and the masking rules."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from flightreel.values import codecs, encoder, masking, names
from flightreel.values.codecs import Codec
from flightreel.values.decoder import decode
from flightreel.values.encoder import dumps, encode, record_fields, stand_ins
from flightreel.values.keys import is_ordinary_key, names_a_secret
from flightreel.values.masking import Redact, mask_rows, mask_text, mask_texts, was_masked
from flightreel.values.plans import Encoded
from flightreel.values.schema import json_schema
from flightreel.values.typed import decode_as

__all__ = [
    "Codec",
    "Encoded",
    "Redact",
    "Types",
    "configure",
    "decode",
    "decode_as",
    "dumps",
    "encode",
    "is_ordinary_key",
    "json_schema",
    "mask_rows",
    "mask_text",
    "mask_texts",
    "names_a_secret",
    "record_fields",
    "stand_ins",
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
                names.registered[names.type_name(entry)] = entry
            case (type() as cls, to_data, from_data) if callable(to_data) and callable(from_data):
                names.registered[names.type_name(cls)] = cls
                codecs.registered[cls] = Codec(cls, to_data, from_data)
            case _:
                raise TypeError(f"types takes classes and (class, encode, decode) triples, not {entry!r}")
    encoder.forget()
