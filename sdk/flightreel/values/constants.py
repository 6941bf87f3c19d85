"""The values that code depends on, as text for its hash: those of globals, closures, defaults and instances.

Left out is what differs between two processes of one program: state that functions write to,
the environment, secrets, addresses and readings of the clock. They count only by their statements.
"""

import datetime as dt
import enum
import functools
import hashlib
import re
import string
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import islice
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

from flightreel.values import codecs, masking
from flightreel.values.library_settings import settings_of
from flightreel.values.secret_names import secrecy
from flightreel.values.stable import UUID

_MOST_VALUES, _DEEPEST = 50_000, 12
_OF_THE_MACHINE = re.compile(r"(?:^|_)(?:host|hostname|port|dsn|url|uri|endpoint|pid)$", re.IGNORECASE)
_ADDRESS = re.compile(r"(?:[a-z][\w+]*://|/[^/\s]+/|[A-Z]:\\)\S*")
_CLOCK_READING = re.compile(r"\d\d:\d\d:\d\d\.\d{3}")
_STRUCTURED = (SimpleNamespace, string.Template)
_WRAPPED = ("func", "afunc", "coroutine", "function", "fn")
"""Where a framework's tool or runnable keeps the project's function."""
_TEXTS_OF = ("langchain_core.prompts", "langchain_core.messages")


class Constants:
    def __init__(
        self,
        is_project: Callable[[str], bool],
        written_in: Callable[[str], Collection[str]],
        follow: Callable[[object], None],
    ) -> None:
        """`written_in` gives the names that a module writes to. `follow` takes the code that is found."""
        self._is_project, self._written_in, self._follow = is_project, written_in, follow
        self._left = _MOST_VALUES
        self._seen: set[int] = set()

    def named(
        self, fields: Iterable[tuple[Any, Any]], state: Collection[str] = (), depth: int = 0
    ) -> list[str]:
        texts = []
        for name, value in fields:
            if type(name) is str and (name in state or _is_of_the_machine(name)):
                continue
            self._left = self._left if depth else _MOST_VALUES
            if text := self._text(value, state, depth + 1):
                texts.append(f"{self._text(name, (), depth + 1)}={text}")
        return texts

    def _text(self, value: Any, state: Collection[str], depth: int) -> str:
        """Empty for what is not data. It goes by `type`, since `isinstance` would wake a lazy proxy."""
        cls = type(value)
        self._left -= 1
        if cls is str:
            return _steady(value)
        if value is None or (cls is float and 1e9 < value < 1e10):  # None may stand for a client
            return ""
        if cls in (int, bool, float):
            return hex(value) if cls is int else repr(value)
        if cls in (FunctionType, MethodType, functools.partial):
            self._follow(value)
            return ""
        if issubclass(cls, enum.Enum):
            return f"{value._name_}:{self._text(value._value_, (), depth + 1)}"
        if depth > _DEEPEST or self._left < 0 or id(value) in self._seen:
            return ""
        self._seen.add(id(value))
        try:
            return _short(self._of_parts(value, state, depth))
        except Exception:  # too large, or being changed by another thread
            return ""
        finally:
            self._seen.discard(id(value))

    def _of_parts(self, value: Any, state: Collection[str], depth: int) -> str:
        cls = type(value)
        if issubclass(cls, dict):
            items = list(islice(dict.items(value), self._left))
            return f"{dict.__len__(value)}{sorted(self.named(items, (), depth))}"
        for base in (list, tuple, set, frozenset):
            if issubclass(cls, base):
                members = list(islice(base.__iter__(value), self._left))
                texts = [self._text(item, state, depth + 1) for item in members]
                return f"{base.__len__(value)}{texts if base in (list, tuple) else sorted(texts)}"
        if cls is dt.datetime and value.microsecond:
            return ""
        tag = codecs.STANDARD_TAGS.get(cls)
        if codec := codecs.STANDARD[tag] if tag else codecs.codec_for(cls):
            return self._text(codec.encode(value), (), depth + 1)
        if issubclass(cls, type) or any(base.__name__ == "BaseSettings" for base in cls.__mro__):
            return ""
        if self._is_project(cls.__module__) or cls in _STRUCTURED or cls.__module__.startswith(_TEXTS_OF):
            return str(self.of_instance(value, state, depth) or "")
        held = object.__getattribute__(value, "__dict__") if cls.__dictoffset__ else {}
        for name in _WRAPPED:
            if type(held.get(name)) is FunctionType:
                self._follow(held[name])
        return str(self.named(settings_of(value), (), depth) or "")

    def of_instance(self, instance: object, state: Collection[str] = (), depth: int = 0) -> list[str]:
        own: dict[str, Any] = {}
        with suppress(AttributeError):
            own.update(object.__getattribute__(instance, "__dict__"))
        for base in type(instance).__mro__:
            for name in vars(base).get("__slots__", ()) if self._is_project(base.__module__) else ():
                with suppress(AttributeError):
                    own[name] = object.__getattribute__(instance, name)
        return self.of_class(type(instance), state, depth, own)

    def of_class(
        self, cls: type, state: Collection[str] = (), depth: int = 0, own: dict[str, Any] | None = None
    ) -> list[str]:
        """Its attributes but its methods, which count only where they are called."""
        fields, written = {}, set(state)
        for base in reversed(cls.__mro__):
            if self._is_project(base.__module__):
                written.update(self._written_in(base.__module__))
                fields.update(
                    {name: item for name, item in vars(base).items() if type(item) is not FunctionType}
                )
        fields.update(own or ())
        kept = [(name, item) for name, item in fields.items() if not name.startswith(("__", "_abc_"))]
        if issubclass(cls, enum.Enum):
            kept = list(cls.__members__.items())
        return sorted(self.named(kept, written, depth))


def _short(text: str) -> str:
    """Each level of nesting doubles the backslashes of the text inside it."""
    return text if len(text) < 200 else hashlib.blake2b(ascii(text).encode(), digest_size=16).hexdigest()


def _is_of_the_machine(name: str) -> bool:
    return len(name) < 100 and bool(_OF_THE_MACHINE.search(name) or secrecy(name, masking.active.names))


def _steady(text: str) -> str:
    if _ADDRESS.fullmatch(text) or UUID.fullmatch(text) or (len(text) < 40 and _CLOCK_READING.search(text)):
        return ""
    # A hash must not let anyone confirm a guess at what is masked.
    return ascii(masking.active.by_rules(text))
