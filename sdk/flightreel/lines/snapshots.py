"""What a value held at one moment, and a quick way to tell that it no longer does."""

from collections.abc import Callable
from gc import get_referents
from operator import is_
from typing import Any

from flightreel.lines.readers import LONGEST_READ, Reader, Shown, reader_for

DEEPEST = 8
MOST_MEMBERS = 1000
"""Of one variable, at all depths. Those that are nested share what is left."""
_WATCHED_WHOLE = 64
_SMALL = 2**63
_SEPARATOR = (None,)
"""Between holders, or an item that moves from one list to the next would go unnoticed."""


class Snapshot:
    """A container. Its items are snapshots, `Shown`, or the plain scalars themselves. It never changes."""

    __slots__ = ("items", "keys", "reader", "size")

    def __init__(self, reader: Reader, keys: list[Any] | None, items: list[Any], size: int) -> None:
        self.reader, self.keys, self.items, self.size = reader, keys, items, size


class Watch:
    """A live value with its snapshot. It is dropped as soon as its variable lets go of the value."""

    __slots__ = ("holders", "inner", "large", "own", "referents", "snapshot", "value")

    def __init__(self, value: Any, snapshot: Any) -> None:
        self.value, self.snapshot = value, snapshot
        self.inner: dict[int, Watch] = {}
        self.holders: list[Any] = []
        self.referents: list[Any] = []
        self.large: list[tuple[Any, Any, list[Any], int]] = []
        """Containers of which only the shown items are compared: the reader, the value, those, the size."""
        self.own = 0, 0, 0
        """How much of each of those three lists is about the value itself, and not its parts."""

    def is_current(self) -> bool:
        return _is_unchanged(self.holders, self.referents, self.large)

    def parts_are_current(self) -> bool:
        holders, referents, large = self.own
        return _is_unchanged(self.holders[holders:], self.referents[referents:], self.large[large:])


def _is_unchanged(
    holders: list[Any], referents: list[Any], large: list[tuple[Any, Any, list[Any], int]]
) -> bool:
    """The garbage collector lists what all the containers refer to in one call, and runs no code."""
    try:
        for members, value, items, size in large:
            _, items_now, size_now = members(value)
            if size_now != size or not all(map(is_, items_now, items)):
                return False
    except RuntimeError:  # another thread is changing it
        return False
    now = get_referents(*holders)
    return len(now) == len(referents) and all(map(is_, now, referents))


def _nested(members: list[Any]) -> list[int]:
    """The places of those that are no scalars. This is `is_scalar` without a call for each."""
    return [
        at
        for at, member in enumerate(members)
        if not (
            len(member) <= LONGEST_READ
            if (kind := type(member)) is str
            else -_SMALL < member < _SMALL
            if kind is int
            else kind is float or kind is bool or member is None
        )
    ]


def is_scalar(value: Any) -> bool:
    """Whether it can stand for itself: it is small, and never changes."""
    kind = type(value)
    if kind is str:
        return len(value) <= LONGEST_READ
    return -_SMALL < value < _SMALL if kind is int else kind is float or kind is bool or value is None


class Camera:
    def __init__(self, is_project_module: Callable[[str], bool]) -> None:
        self.members_taken = 0
        self._is_project_module = is_project_module
        self._readers: dict[int, tuple[type, Reader]] = {}
        """By id, since a class's hash can be the application's code too."""

    def reader(self, cls: type) -> Reader:
        if (known := self._readers.get(id(cls))) is None:
            known = self._readers[id(cls)] = cls, reader_for(cls, self._is_project_module)
        return known[1]

    def take(self, value: Any, earlier: Watch | None = None, room: int = MOST_MEMBERS) -> Watch:
        """`earlier` lends the parts that have not changed."""
        return self._take(value, earlier, room, ())

    def _take(self, value: Any, earlier: Watch | None, room: int, around: tuple[int, ...]) -> Watch:
        cls = type(value)
        reader = self.reader(cls)
        try:
            if reader.show:
                watch = Watch(value, reader.show(value))
                if cls is bytearray:
                    watch.large.append((lambda now: (None, [], len(now)), value, [], len(value)))
                return watch
            assert reader.members
            if id(value) in around:
                return Watch(value, Shown(f"<the {reader.name} around it>"))
            keys, members, size = reader.members(value)
            holders = reader.holders(value)
        except Exception:  # another thread is changing it, or it is only half made
            return Watch(value, Shown(f"<{reader.name}>"))
        if size and (room <= 0 or len(around) >= DEEPEST):
            return Watch(value, Snapshot(reader, None, [], size))

        self.members_taken += len(members)
        items = members.copy()
        watch = Watch(value, None)
        if size > _WATCHED_WHOLE:
            watch.large.append((reader.members, value, members, size))
        else:
            watch.holders += *holders, _SEPARATOR
            watch.referents = get_referents(*watch.holders)
        watch.own = len(watch.holders), len(watch.referents), len(watch.large)
        if nested := _nested(members):
            share, within = (room - len(members)) // len(nested), (*around, id(value))
            lent = earlier.inner if earlier else {}
            all_current = earlier is not None and earlier.parts_are_current()
            for at in nested:
                member = members[at]
                part = lent.get(id(member))
                if part is None or not (all_current or part.is_current()):
                    part = self._take(member, part, share, within)
                items[at] = part.snapshot
                watch.inner[id(member)] = part
                watch.holders += part.holders
                watch.referents += part.referents
                watch.large += part.large
        if keys and _nested(keys):
            keys = [key if is_scalar(key) else self._take(key, None, 10, around).snapshot for key in keys]
        watch.snapshot = Snapshot(reader, keys, items, size)
        return watch
