"""A graph's name and shape, as its step records them and a runner announces them."""

import functools
import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from flightreel.core.spanformat import Kind
from flightreel.values.fingerprint import code_hash

START, END = "__start__", "__end__"
Node = tuple[str, Kind, str | None]
"""Its name, its kind and the `digest` of its code."""
Edge = tuple[str, str, bool]
"""Its source, its target and whether it is conditional."""


class Picture(NamedTuple):
    name: str
    module: str
    shape: str
    """A `Shape` as JSON, from `draw`."""


def draw(nodes: Iterable[Node], edges: Iterable[Edge]) -> str:
    return _drawn(tuple(nodes), tuple(edges))


def digest(*parts: Any) -> str:
    """A hash of what a node is made of: texts, such as its prompt, and functions."""
    return _digest(tuple(part if isinstance(part, str | None) else code_hash(part) for part in parts))


@functools.lru_cache(maxsize=256)
def _digest(texts: tuple[str | None, ...]) -> str:
    return hashlib.blake2b(ascii(texts).encode(), digest_size=8).hexdigest()


@functools.lru_cache(maxsize=256)
def _drawn(nodes: tuple[Node, ...], edges: tuple[Edge, ...]) -> str:
    named = {name: {"name": name, "kind": kind, "code": code} for name, kind, code in nodes}
    joined = {(a, b): {"source": a, "target": b, "conditional": maybe} for a, b, maybe in edges}
    return orjson.dumps({"nodes": list(named.values()), "edges": list(joined.values())}).decode()
