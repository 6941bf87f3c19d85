"""A `ContextVar` that a finalizer may use, as one does when it ends an abandoned step.

Python 3.11 can collect garbage in the middle of anyone's `ContextVar.set`. A finalizer that sets a
variable then frees the mapping which that call is still copying, and the process crashes.
"""

import contextvars
import gc
import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_COLLECTS_INSIDE_SET = sys.version_info < (3, 12)
_last_announced = BaseException("stop")
"""Its `args` begin with the collector's phase. A callback written in Python could swallow a Ctrl-C."""
_announce = partial(BaseException.__init__, _last_announced)

if _COLLECTS_INSIDE_SET:
    gc.callbacks.append(_announce)
    if hasattr(os, "register_at_fork"):  # another thread's collection never stops in the child
        os.register_at_fork(after_in_child=partial(_announce, "stop"))


class _Interrupted(threading.local):
    """Keeps mappings alive until this thread sets a variable outside a collection."""

    collection: object = None
    kept: tuple[list[contextvars.Context], ...] = ()
    """Of this collection and the one before, since two may interrupt one `set`."""


_interrupted = _Interrupted()


def _keep_interrupted() -> None:
    announced = _last_announced.args
    if announced[0] == "start":
        if _interrupted.collection is not announced:
            _interrupted.collection, _interrupted.kept = announced, ([], *_interrupted.kept[:1])
        _interrupted.kept[0].append(contextvars.copy_context())
    elif _interrupted.kept:
        _interrupted.kept = ()


def reset(token: contextvars.Token[Any]) -> None:
    """An abandoned coroutine is closed in whichever context is current, where there is nothing to undo."""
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
