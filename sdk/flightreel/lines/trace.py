"""The lines of one step, as they are gathered."""

import threading
from typing import Any, Final

from flightreel.lines.code import Function

MOST_LINES = 20_000
"""Of one step. Past them, a statement is kept only a few more times, so the end still shows."""
MOST_LINES_IN_ALL = 200_000
"""Of one replay. Past them, each step is treated as if it had reached its own limit."""
MOST_MEMBERS_IN_ALL = 5_000_000
"""Of all the values that one replay has read. Past them, a container shows only its size."""
TIMES_PAST_LIMIT = 3

GONE: Final[Any] = object()
"""The new value of a variable that was deleted."""


class Call:
    """One execution of a function."""

    __slots__ = ("arguments", "beside", "function", "globals")

    def __init__(self, function: Function, beside: str | None) -> None:
        self.function = function
        self.beside = beside
        """`thread` or `task`, if it did not run on its caller's stack."""
        self.arguments: dict[str, Any] = {}
        self.globals: set[str] = set()


class Moment:
    """One execution of a statement, or a stretch of them that is left out."""

    __slots__ = ("call", "changed", "facts", "index", "line")

    def __init__(self, call: Call, line: int, index: int) -> None:
        self.call, self.line, self.index = call, line, index
        self.changed: dict[str, Any] = {}
        self.facts: dict[str, Any] = {}
        """The other fields of `schema.lines.Moment`, with snapshots as values."""


class Trace:
    def __init__(self, room: int) -> None:
        self.moments: list[Moment] = []
        self.room = room
        self.left_out = 0
        self.broke_off = False
        self.outermost: Any = None
        """The frame to which a thread's work is put down, since a thread does not know who started it."""
        self._past_limit: dict[object, int] = {}
        self._lock = threading.Lock()

    def has_room_for(self, what: object) -> bool:
        times = self._past_limit[what] = self._past_limit.get(what, 0) + 1
        return times <= TIMES_PAST_LIMIT

    def add(self, call: Call, line: int) -> Moment:
        with self._lock:
            moment = Moment(call, line, len(self.moments))
            self.moments.append(moment)
        return moment
