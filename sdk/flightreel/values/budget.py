"""The size limit of one value, whose parts may be encoded one by one."""

from typing import Any

from flightreel.values import records

MAX_SIZE = 32 * 2**20
"""Of one value: its characters, plus ITEM_SIZE for each item."""
ITEM_SIZE = 16

_MEASURED = object()


class Budget:
    """A value that is far past the limit is of little use, so it gets only a quarter of the room."""

    __slots__ = ("cuts", "limit", "size", "whole")

    def __init__(self, whole: object) -> None:
        self.size = self.cuts = 0
        self.limit = MAX_SIZE // 4
        self.whole = whole

    def take(self, size: int) -> bool:
        """Small parts may go a little over, so that a large one does not cost its neighbours their place."""
        if self.size + size > self.limit and not self.has_room(size):
            return False
        self.size += size
        return True

    def has_room(self, size: int) -> bool:
        if self.size + size <= self.limit:
            return True
        if self.whole is not _MEASURED:  # only large values pay for this
            self.limit = self.limit if _exceeds(self.whole, 2 * MAX_SIZE) else MAX_SIZE
            self.whole = _MEASURED
        return self.size + size <= self.limit + (MAX_SIZE // 32 if size <= MAX_SIZE // 256 else 0)


def _exceeds(value: object, room: int) -> bool:
    """By the least that it counts for. A part that is too large by itself is cut anyway, and left out."""
    seen: set[int] = set()
    pending: list[Any] = [value]
    while pending and room >= 0:
        kind = type(item := pending.pop())
        if kind in (str, bytes):
            room -= len(item) if len(item) <= MAX_SIZE else 0
        elif (kind in (list, tuple, dict) or records.is_model(kind)) and id(item) not in seen:
            seen.add(id(item))
            members = item if kind in (list, tuple) else (item if kind is dict else vars(item)).values()
            if len(members) * ITEM_SIZE <= MAX_SIZE:
                room -= len(members) * ITEM_SIZE if kind in (list, tuple, dict) else 0
                pending += members
    return room < 0
