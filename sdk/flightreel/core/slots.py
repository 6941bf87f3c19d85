"""Typed places on a step or a replay, for state that belongs to one part of the SDK.

A module declares `_PLAN: Slot[Plan] = Slot()`, and then uses `session.slots[_PLAN]` as it would a dict.
"""

from typing import TYPE_CHECKING, Generic, TypeVar

Value = TypeVar("Value")


class Slot(Generic[Value]):
    """A key that equals only itself, and that tells the type checker what is kept under it."""

    __slots__ = ()


if TYPE_CHECKING:

    class Slots:
        def __contains__(self, slot: Slot[Value]) -> bool: ...
        def __getitem__(self, slot: Slot[Value]) -> Value: ...
        def __setitem__(self, slot: Slot[Value], value: Value) -> None: ...
        def get(self, slot: Slot[Value]) -> Value | None: ...
        def pop(self, slot: Slot[Value], default: None) -> Value | None: ...
        def setdefault(self, slot: Slot[Value], value: Value) -> Value: ...

else:
    Slots = dict  # every step has one, so it costs no more than a dict
