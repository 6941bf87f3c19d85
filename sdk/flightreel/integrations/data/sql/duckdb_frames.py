"""DuckDB reads a data frame by the name of its variable, so that frame is part of the statement."""

from __future__ import annotations

import hashlib
import re
from collections import ChainMap
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

import orjson

from flightreel import values
from flightreel.core.context_variables import ContextVar
from flightreel.integrations.data.sql import inserts
from flightreel.integrations.data.sql.call import Statement
from flightreel.values.stable import stable

calling: ContextVar[FrameType | None] = ContextVar("flightreel.duckdb.calling", default=None)

_TABLE = re.compile(
    r"""(?:\b(?:FROM|JOIN|TABLE|USING|COPY|SUMMARIZE|DESCRIBE|(?:UN)?PIVOT)\b|,)\s*"?(\w+)""", re.IGNORECASE
)
_LIBRARIES = ("pandas", "polars", "pyarrow", "numpy")
_registered: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
"""By connection, and by name in lower case."""


def read_by(statement: Statement) -> dict[str, str]:
    """A digest of each frame, by name. A table of the database comes before a variable of its name."""
    registered, caller = _registered.get(statement.connection, {}), calling.get()
    variables = ChainMap(caller.f_locals, caller.f_globals) if caller else ChainMap()
    frames = {}
    for name in dict.fromkeys(_TABLE.findall(statement.sql)):
        if _is_frame(frame := registered.get(name.lower())) or (
            _is_frame(frame := variables.get(name)) and not inserts.columns_of(statement, name)
        ):
            frames[name] = _digest(frame)
    return frames


def _digest(frame: Any) -> str:
    """Of what would be recorded, so that it tells nothing about a secret."""
    seen = [str(getattr(frame, "shape", "")), stable(values.encode(frame), keep=())]
    return hashlib.blake2b(orjson.dumps(seen), digest_size=8).hexdigest()


def _is_frame(value: Any) -> bool:
    sample = next(iter(value.values()), None) if type(value) is dict else value  # arrays, by column
    return type(sample).__module__.partition(".")[0] in _LIBRARIES


def register(connection: Any, view: str, frame: Any = None) -> None:
    _registered.setdefault(connection, {})[view.lower()] = frame
