"""A `ContextVar` that a finalizer may set, as one does when it ends an abandoned step.

Python 3.11 can collect garbage in the middle of anyone's `ContextVar.set`. A finalizer that sets a
variable then frees the mapping which that call is still copying, and the process crashes.
"""

import contextvars
import gc
import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

__all__ = ["ContextVar"]

Value = TypeVar("Value")

_last_announced = BaseException("stop")
"""Its `args` begin with the collector's phase. A callback written in Python could swallow a Ctrl-C."""
_announce = partial(BaseException.__init__, _last_announced)
_interrupted: list[contextvars.Context] = []
"""Keeps the mappings alive until a variable is set outside a collection."""


def _keep_interrupted() -> None:
    if _last_announced.args[0] == "start":
        _interrupted.append(contextvars.copy_context())
    elif _interrupted:
        _interrupted.clear()


class _Guarded(Generic[Value]):
    __slots__ = ("_variable", "get")

    def __init__(self, name: str, **default: Any) -> None:
        self._variable: contextvars.ContextVar[Value] = contextvars.ContextVar(name, **default)
        self.get = self._variable.get

    def set(self, value: Value) -> contextvars.Token[Value]:
        _keep_interrupted()
        return self._variable.set(value)

    def reset(self, token: contextvars.Token[Value]) -> None:
        _keep_interrupted()
        self._variable.reset(token)


if TYPE_CHECKING or sys.version_info >= (3, 12):
    from contextvars import ContextVar
else:
    ContextVar = _Guarded
    gc.callbacks.append(_announce)
    if hasattr(os, "register_at_fork"):  # another thread's collection never stops in the child
        os.register_at_fork(after_in_child=partial(_announce, "stop"))
