"""A `ContextVar` that a finalizer may use, as one does when it ends an abandoned step.

Python 3.11 can collect garbage in the middle of anyone's `ContextVar.set`. A finalizer that sets a
variable then frees the mapping which that call is still copying, and the process crashes.
"""

import contextvars
import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from flightreel.core import collection

Value = TypeVar("Value")

_COLLECTS_INSIDE_SET = sys.version_info < (3, 12)


class _Interrupted(threading.local):
    """Keeps mappings alive until this thread sets a variable outside a collection."""

    collection: object = None
    kept: tuple[list[contextvars.Context], ...] = ()
    """Of this collection and the one before, since two may interrupt one `set`."""


_interrupted = _Interrupted()


def _keep_interrupted() -> None:
    if current := collection.under_way():
        if _interrupted.collection is not current:
            _interrupted.collection, _interrupted.kept = current, ([], *_interrupted.kept[:1])
        _interrupted.kept[0].append(contextvars.copy_context())
    elif _interrupted.kept:
        _interrupted.kept = ()


def reset(token: contextvars.Token[Any]) -> None:
    """An abandoned coroutine is closed in whichever context is current, where there is nothing to undo."""
    if _COLLECTS_INSIDE_SET:
        _keep_interrupted()
    try:
        token.var.reset(token)
    except ValueError:
        return


class ContextVar(Generic[Value]):
    __slots__ = ("_variable", "get", "set")

    def __init__(self, name: str, *, default: Value) -> None:
        self._variable = variable = contextvars.ContextVar(name, default=default)
        self.get: Callable[[], Value] = variable.get
        self.set = self._set_safely if _COLLECTS_INSIDE_SET else variable.set

    def _set_safely(self, value: Value, /) -> contextvars.Token[Value]:
        _keep_interrupted()
        return self._variable.set(value)

    reset = staticmethod(reset)
