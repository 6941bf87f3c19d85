"""Restores values from tagged JSON. Nothing is imported, evaluated or unpickled."""

import enum
from collections.abc import Callable
from typing import Any

from flightreel.core.spanformat import Json
from flightreel.values import codecs, own_classes, records
from flightreel.values.markers import (
    CLASS,
    LOSSY,
    MASK,
    MASKED,
    REF,
    TYPE,
    VALUE,
    InvalidValue,
    Opaque,
    UnknownType,
)
from flightreel.values.names import find_class
from flightreel.values.paths import Parts, join
from flightreel.values.reading import lossy_paths

Build = Callable[[records.Fields], Any]


def decode(json: Json) -> Any:
    """The value that `json` describes. Raises `UnknownType` or `InvalidValue`, naming the path."""
    try:
        return Decoder().value(json, ())
    except RecursionError:
        raise InvalidValue("", "the value is nested too deeply") from None


class Decoder:
    def __init__(self) -> None:
        self._classes: dict[str, type | None] = {}
        self._builders: dict[str, Build] = {}

    def value(self, json: Json, path: Parts) -> Any:
        if isinstance(json, list):
            return [self.value(item, (*path, index)) for index, item in enumerate(json)]
        if not isinstance(json, dict):
            return json
        if TYPE not in json:
            return {key: self.value(item, (*path, key)) for key, item in json.items()}
        tag = json[TYPE]
        if not isinstance(tag, str):
            raise InvalidValue(join(path), f"{TYPE} must be a type's name")
        if tag in LOSSY:
            return self._stand_in(json, path)
        self.builder(tag, path)  # an unknown type is reported before anything inside it
        fields = {
            key: self.value(item, path if key == VALUE else (*path, key))
            for key, item in json.items()
            if key != TYPE
        }
        return self.build(json, fields, path)

    def build(self, json: Json, fields: records.Fields, path: Parts) -> Any:
        """The tagged value `json`, whose members are already decoded as `fields`."""
        tag = json[TYPE]
        build = self.builder(tag, path)
        try:
            return build(fields)
        except records.MissingField as missing:
            raise InvalidValue(join((*path, str(missing))), f"is missing, and {tag} requires it") from None
        except Exception as error:
            if lost := lossy_paths(json):
                return Opaque({TYPE: lost[0][1], CLASS: tag}, join(path))
            raise InvalidValue(
                join(path), f"is not a valid {tag} ({type(error).__name__}: {error})"
            ) from None

    def find(self, name: str) -> type | None:
        if name not in self._classes:
            self._classes[name] = find_class(name)
        return self._classes[name]

    def builder(self, tag: str, path: Parts) -> Build:
        if tag not in self._builders:
            self._builders[tag] = self._new_builder(tag, path)
        return self._builders[tag]

    def _new_builder(self, tag: str, path: Parts) -> Build:
        if tag == REF:
            raise InvalidValue(join(path), "refers to a large value that was not stored with the run")
        if standard := codecs.STANDARD.get(tag):
            return lambda fields: standard.decode(fields[VALUE])
        cls = self.find(tag)
        if cls is None:
            raise UnknownType(
                join(path),
                f"unknown type {tag}: the application has loaded no such class. "
                "Import it where the application starts, or register it with init(types=[...]).",
            )
        if codec := codecs.codec_for(cls):
            return lambda fields: codec.decode(fields[VALUE])
        if issubclass(cls, enum.Enum):
            return lambda fields: cls(fields[VALUE]) if VALUE in fields else cls[fields["name"]]
        if base := own_classes.scalar_base(cls):
            return lambda fields: own_classes.scalar(cls, base, fields)
        if layout := records.layout_for(cls):
            return layout.build
        if own_classes.is_own(cls) and cls.__new__ is object.__new__ and not hasattr(cls, "__del__"):
            return lambda fields: records.instance(cls, fields)
        raise UnknownType(join(path), f"{tag} is not a data type. Register it with init(types=[...]).")

    def _stand_in(self, marker: dict[str, Json], path: Parts) -> Any:
        if marker[TYPE] != MASKED:
            return Opaque(marker, join(path))
        # Text, so that it can be built into a request, where it is seen and the call is held.
        if CLASS not in marker:
            return MASK
        cls = self.find(str(marker[CLASS]))
        if cls and hasattr(cls, "get_secret_value") and cls.__module__.startswith("pydantic."):
            return cls(MASK.encode() if cls.__name__ == "SecretBytes" else MASK)
        return Opaque(marker, join(path))
