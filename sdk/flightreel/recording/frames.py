"""The spool's format. A run is a sequence of frames, each a header, facts as JSON, and two payloads.

A payload is JSON text in which NUL, a number, NUL stands for the text that an earlier frame of the
run defined under that number. JSON itself never holds a raw NUL.
"""

import struct
from typing import Any, TypeAlias

import orjson

HEADER = struct.Struct("<BIII")

# The types of frame, with their facts and payloads.
RUN = 1  # run id, resource attributes, the host's trace and span id or None
START = 2  # step id, parent id, kind, name, time, attributes; input, entry
END = 3  # step id, status, time, attributes, events; output, exit
ANNOTATE = 4  # step id, attributes
ANNOUNCE = 5  # step id
VALUE = 6  # number; a JSON value
ITEMS = 7  # number; several items of a list, with their commas
FORGET = 8  # no later frame refers to an earlier text
INPUT = 9  # step id; the input that a person put in place of the first
SCORE = 20  # span id, time, attributes; the only frame after RUN in its file

MARK = b"\0"
LARGE = 256 * 1024
"""A value longer than this travels once per run, and is referred to by hash."""

Attributes: TypeAlias = dict[str, Any]
Event: TypeAlias = tuple[str, int, Attributes]


def frame(kind: int, facts: Any = None, first: bytes = b"", second: bytes = b"") -> bytes:
    try:
        text = orjson.dumps(facts)
    except TypeError:
        text = orjson.dumps(_writable(facts))
    return b"".join((HEADER.pack(kind, len(text), len(first), len(second)), text, first, second))


def reference(number: int) -> bytes:
    return b"\0%d\0" % number


def _writable(fact: Any) -> Any:
    """Names, errors and attributes are for reading, so what JSON cannot hold is spelled out."""
    if isinstance(fact, dict):
        return {_writable(str(key)): _writable(item) for key, item in fact.items()}
    if isinstance(fact, list | tuple):
        return [_writable(item) for item in fact]
    if fact is None or type(fact) is float or (isinstance(fact, int) and abs(fact) < 2**63):
        return fact
    return str(fact).encode("utf-8", "backslashreplace").decode()
