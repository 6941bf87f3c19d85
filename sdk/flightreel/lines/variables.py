"""The variables of one running frame, and which of them have changed since the last look."""

import ctypes
import sys
from collections.abc import Collection
from types import FrameType
from typing import Any

from flightreel.lines.code import Function
from flightreel.lines.snapshots import MOST_MEMBERS, Camera, Watch, is_scalar
from flightreel.lines.trace import GONE, MOST_MEMBERS_IN_ALL

_CHEAP = 12
"""A value with so few members is looked at after every line, also one that does not name it."""
_NOT_READ = "Before Python 3.13, the variables of a function that calls locals() cannot be read safely."

if sys.version_info < (3, 13):
    _write_back = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_int)(
        ("PyFrame_LocalsToFast", ctypes.pythonapi)
    )

    def _locals_without_write_back(frame: FrameType, shared: tuple[str, ...]) -> dict[str, Any]:
        """Python writes `f_locals` back when the tracer returns, undoing another thread's `nonlocal` change.

        It does so only once, so this does it now, with the shared variables left out.
        """
        found = frame.f_locals
        whole = found.copy()
        try:
            for name in shared:
                found.pop(name, None)
            _write_back(frame, 0)
        finally:
            found |= whole  # no call, since the stack may be full, and Python would unbind what is missing
        return whole


class Variables:
    __slots__ = ("_camera", "_function", "_lent", "_values", "globals", "watches")

    def __init__(self, function: Function, camera: Camera, lent: dict[int, Watch]) -> None:
        self._function, self._camera, self._lent = function, camera, lent
        self._values: dict[str, Any] = {}
        self.watches: dict[str, Watch] = {}
        self.globals: list[str] | None = None
        """The module's variables that the function names. They are shown beside its own."""

    def changes(self, frame: FrameType, named: Collection[str] | None) -> dict[str, Any]:
        """With `named`, only those can have been changed in place, unless they share parts with others."""
        now, before, watches = self._read(frame), self._values, self.watches
        changed: dict[str, Any] = {}
        for name, value in now.items():
            if before.get(name, GONE) is not value:
                changed[name] = self._take(name, value)
        if not before.keys() <= now.keys():
            for name in before.keys() - now.keys():
                changed[name] = GONE
                watches.pop(name, None)
        self._values = now
        if watches:
            rebound, others = len(changed), []
            for name, watch in watches.items():
                if name in changed:
                    continue
                if named is not None and name not in named and len(watch.referents) > _CHEAP:
                    others.append(name)
                elif not watch.is_current():
                    changed[name] = self._take(name, watch.value)
            if len(changed) > rebound:
                for name in others:
                    if not watches[name].is_current():
                        changed[name] = self._take(name, watches[name].value)
        self._lent = {}
        return changed

    def snapshot(self, value: Any) -> Any:
        return value if is_scalar(value) else self._watch(value, None).snapshot

    def _take(self, name: str, value: Any) -> Any:
        if is_scalar(value):
            self.watches.pop(name, None)
            return value
        watch = self._watch(value, self.watches.get(name))
        if watch.holders or watch.large:
            self.watches[name] = watch
        else:
            self.watches.pop(name, None)
        return watch.snapshot

    def _watch(self, value: Any, earlier: Watch | None) -> Watch:
        """An argument, or an item of a list that a loop goes through, has mostly been read already."""
        known = self._lent.get(id(value))
        if known is None and (earlier is None or earlier.value is not value):
            known = next((each for each in self.watches.values() if each.value is value), None)
        if known and known.is_current():
            return known
        room = MOST_MEMBERS if self._camera.members_taken < MOST_MEMBERS_IN_ALL else 0
        return self._camera.take(value, known or earlier, room)

    def _read(self, frame: FrameType) -> dict[str, Any]:
        function = self._function
        if function.is_blind:
            return {"locals()": _NOT_READ}
        if sys.version_info < (3, 13) and function.shared_variables:
            now = _locals_without_write_back(frame, function.shared_variables)
        else:
            now = dict(frame.f_locals)
        if function.is_comprehension:
            now.pop(".0", None)
        if self.globals is None:
            module = frame.f_globals
            self.globals = [name for name in function.globals if self._is_data(dict.get(module, name, GONE))]
        for name in self.globals:
            if (value := dict.get(frame.f_globals, name, GONE)) is not GONE:
                now[name] = value
        return now

    def _is_data(self, value: Any) -> bool:
        if value is GONE or callable(value):
            return False
        return is_scalar(value) or not self._camera.reader(type(value)).is_library
