"""What database clients take, give and raise, where its attributes do not hold it."""

import enum
import sys
from collections.abc import Callable
from types import MemberDescriptorType
from typing import Any

Conversions = tuple[Callable[[Any], Any], Callable[[Any], Any]]

LIBRARIES = frozenset({"psycopg", "psycopg2", "asyncpg", "pgvector", "bson", "pymongo", "redis", "chromadb"})

# Classes whose attributes are all that they hold, though nothing declares that.
_PLAIN = (
    *("pymongo.results", "pymongo.operations", "pymongo.collation", "bson.dbref", "bson.regex"),
    *("bson.timestamp", "bson.min_key", "bson.max_key", "bson.datetime_ms", "chromadb.execution.expression."),
    *(f"redis.commands.search.{name}" for name in ("result", "document", "aggregation", "suggestion")),
)


def conversions(cls: Any) -> Conversions | None:
    """How a class of one of LIBRARIES is encoded and decoded."""
    library, names = cls.__module__.partition(".")[0], {base.__name__ for base in cls.__mro__}
    if issubclass(cls, Exception):
        return {"psycopg": _psycopg_error, "psycopg2": _psycopg2_error}.get(library, lambda _: None)(cls)
    if library == "bson" and (found := _bson(cls)):
        return found
    if cls.__module__.startswith(_PLAIN) and not issubclass(cls, enum.Enum | dict | list | tuple):
        return _by_attributes(cls)
    if library in ("bson", "pymongo", "redis", "chromadb"):
        return None
    if library == "pgvector" and hasattr(cls, "to_text"):
        return (cls.to_list, cls) if names & {"Vector", "HalfVector"} else (cls.to_text, cls.from_text)
    if "Range" in names:
        return _range(cls, library)
    if "Multirange" in names:
        return list, cls
    if "Record" in names:
        build = sys.modules["asyncpg.protocol.protocol"]._create_record
        return dict, lambda fields: build(
            {name: at for at, name in enumerate(fields)}, tuple(fields.values())
        )
    if library == "psycopg" and names & {"_JsonWrapper", "Binary"}:
        return lambda wrapper: wrapper.obj, cls
    if library == "psycopg2" and names & {"Json", "Binary", "AsIs", "QuotedString"}:
        return lambda adapter: adapter.adapted, cls
    return None


def _bson(cls: Any) -> Conversions | None:
    known: dict[str, Conversions] = {
        "ObjectId": (str, cls),
        "Decimal128": (str, cls),
        "Int64": (int, cls),
        "SON": (dict, cls),
        "Binary": (lambda data: [bytes(data), data.subtype], lambda parts: cls(*parts)),
        "Code": (lambda code: [str(code), code.scope], lambda parts: cls(*parts)),
    }
    return known.get(cls.__name__)


def _by_attributes(cls: Any) -> Conversions:
    """Without the prefix that Python gives a private name."""
    slots = {
        name.rpartition("__")[2].lstrip("_"): name
        for base in cls.__mro__
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType)
    }

    def encode(value: Any) -> Any:
        held = {shown: getattr(value, name) for shown, name in slots.items() if hasattr(value, name)}
        return held | getattr(value, "__dict__", {})

    def decode(fields: Any) -> Any:
        value = object.__new__(cls)
        for name, item in fields.items():
            object.__setattr__(value, slots[name], item) if name in slots else vars(value).update(
                {name: item}
            )
        return value

    return encode, decode


def _range(cls: Any, library: str) -> Conversions:
    def encode(span: Any) -> Any:
        return None if span.isempty else [span.lower, span.upper, span.lower_inc, span.upper_inc]

    def decode(parts: Any) -> Any:
        if parts is None:
            return cls(empty=True)
        if library == "asyncpg":
            return cls(*parts[:2], lower_inc=parts[2], upper_inc=parts[3])
        return cls(*parts[:2], "(["[parts[2]] + ")]"[parts[3]])

    return encode, decode


def _psycopg_error(cls: Any) -> Conversions:
    def encode(error: Any) -> Any:
        fields = error.__reduce__()[2].get("_info") or {}
        told = {chr(code): text.decode(error._encoding, "replace") for code, text in fields.items() if text}
        return {"args": list(error.args), "diag": told}

    def decode(data: Any) -> Any:
        return cls(
            *data["args"], info={ord(code): text.encode() for code, text in data["diag"].items()} or None
        )

    return encode, decode


def _psycopg2_error(cls: Any) -> Conversions:
    def encode(error: Any) -> Any:
        return {
            "args": list(error.args),
            **{name: getattr(error, name, None) for name in ("pgcode", "pgerror")},
        }

    def decode(data: Any) -> Any:
        error = cls(*data.pop("args"))
        error.__setstate__(data)
        return error

    return encode, decode
