"""What SQL drivers take as parameters, give in rows and raise, where its attributes do not hold it."""

import sys
from collections.abc import Callable
from typing import Any

Conversions = tuple[Callable[[Any], Any], Callable[[Any], Any]]

LIBRARIES = frozenset({"psycopg", "psycopg2", "asyncpg", "pgvector"})


def conversions(cls: Any) -> Conversions | None:
    """How a class of one of LIBRARIES is encoded and decoded."""
    library, names = cls.__module__.partition(".")[0], {base.__name__ for base in cls.__mro__}
    if issubclass(cls, Exception):
        return {"psycopg": _psycopg_error, "psycopg2": _psycopg2_error}.get(library, lambda _: None)(cls)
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
