"""Tells whether code has changed, by a hash that is the same in every process."""

import functools
import hashlib
import inspect
import weakref
from collections.abc import Collection, Iterable
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from flightreel.values.code_hashes import source_part
from flightreel.values.code_walk import Walk


class Reach(NamedTuple):
    """Of a function and all the project code that it can reach by name."""

    digest: str
    names: frozenset[str]
    """The globals and attributes that their code mentions."""
    words: frozenset[str]
    """Those, with their texts, variables and fields: all by which they could pick out a value."""


_reaches: WeakKeyDictionary[FunctionType, dict[type | None, Reach]] = WeakKeyDictionary()
_of_holders: dict[int, list[str]] = {}


def code_hash(code: Any) -> str:
    """A hash of a function and of the project's functions, classes and constants that it names.

    Comments, docstrings, layout and line numbers do not count. The part before the dot covers functions
    and plain assignments, and is all that 0.1 stored. The rest covers the values that they are given.
    """
    fn, instance = unbound(code)
    owner = None if instance is None else type(instance)
    if fn is None:
        return _digest([getattr(owner, "__qualname__", "")])
    digest = reach(fn, owner).digest
    holder = code if type(code) is functools.partial else instance
    given = [] if holder is None else _held_by(holder, fn)
    return _joined(source_part(digest), [digest, *given]) if given else digest


def _held_by(holder: Any, fn: FunctionType) -> list[str]:
    """What an instance or a partial holds when it is first seen."""
    if (known := _of_holders.get(id(holder))) is not None:
        return known
    texts = Walk(fn, None, holder).more
    known = [_digest(texts)] if texts else []
    with suppress(TypeError):  # its class has slots
        weakref.finalize(holder, _of_holders.pop, id(holder), None).atexit = False
        _of_holders[id(holder)] = known
    return known


def combined(hashes: Iterable[str]) -> str:
    """One hash for several, in their order."""
    hashes = list(hashes)
    first = hashlib.blake2b(" ".join(map(source_part, hashes)).encode(), digest_size=8).hexdigest()
    return _joined(first, [" ".join(hashes)] if any("." in each for each in hashes) else [])


def _joined(first: str, more: Collection[str]) -> str:
    return f"{first}.{_digest(more)}" if more else first


def is_mentioned(words: Collection[str]) -> bool:
    """Whether any code that this process has hashed could name a field by one of these."""
    return any(
        not each.words.isdisjoint(words) for known in list(_reaches.values()) for each in known.values()
    )


def unbound(code: Any) -> tuple[FunctionType | None, object]:
    """The Python function that calling `code` runs, and the instance that it runs on."""
    while isinstance(code, functools.partial):
        code = code.func
    if isinstance(code, MethodType):
        fn, instance = code.__func__, code.__self__
    elif isinstance(code, FunctionType):
        fn, instance = code, None
    elif isinstance(getattr(code, "__wrapped__", None), FunctionType):
        fn, instance = code.__wrapped__, None
    else:
        fn, instance = inspect.getattr_static(type(code), "__call__", None), code
    return fn if isinstance(fn, FunctionType) else None, instance


def reach(fn: FunctionType, owner: type | None) -> Reach:
    known = _reaches.setdefault(fn, {})
    if owner not in known:
        walk = Walk(fn, owner)
        known[owner] = Reach(
            _joined(_digest(walk.texts), walk.more), frozenset(walk.names), frozenset(walk.names | walk.words)
        )
    return known[owner]


def _digest(texts: Collection[str]) -> str:
    return hashlib.blake2b(ascii(sorted(texts)).encode(), digest_size=8).hexdigest()
