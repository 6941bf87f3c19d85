"""Values as tagged JSON: masked on the way out, restored without running anything on the way in.

Plain JSON stays plain. A record is `{"$type": "app.models:Basket", "items": [...]}`, and any other
type is `{"$type": "decimal", "$value": "1.5"}`. docs/values.md has the whole format.
"""

import importlib
from typing import TYPE_CHECKING, Any

from flightreel.values.markers import MASK, InvalidValue, Opaque, UnavailableValue, UnknownType
from flightreel.values.names import module_name, type_name
from flightreel.values.reading import lossy_paths, untagged

if TYPE_CHECKING:
    from flightreel.values.coding import (
        Codec,
        Encoded,
        Redact,
        Types,
        configure,
        decode,
        decode_as,
        dumps,
        encode,
        is_ordinary_key,
        json_schema,
        mask_rows,
        mask_text,
        mask_texts,
        names_a_secret,
        record_fields,
        stand_ins,
        was_masked,
    )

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

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """A command that only reads runs does not compile the masking rules."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        found = globals()[name] = getattr(importlib.import_module(f"{__name__}.coding"), name)
        return found
