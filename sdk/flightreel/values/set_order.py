"""The order in which a set iterates. It differs from one process to the next, and is no part of the value.

So it is kept beside the payloads: higher layers say where, by setting `observe` and `arrange`.
"""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

_MOST_MEMBERS = 2000

observe: Callable[[list[Any]], None] | None = None
"""Is given the members of each set that is encoded, in its order."""
arrange: Callable[[list[Any]], list[Any] | None] | None = None
"""During a replay: gives a set's members in their recorded order, if there is one."""


def members(value: Iterable[Any]) -> list[Any]:
    listed = list(value)
    if observe and _has_order(listed):
        observe(listed)
    return listed


def restored(cls: type, items: Iterable[Any]) -> Any:
    """`cls(items)`. A plain set is given wherever it happens to iterate as the recorded one did."""
    plain = cls(items)
    if arrange is None or cls not in IN_ORDER or not _has_order(listed := list(plain)):
        return plain
    order = arrange(listed)
    return plain if order is None or order == listed else _in_order(cls, order)


def _has_order(listed: list[Any]) -> bool:
    return 1 < len(listed) <= _MOST_MEMBERS and not any(isinstance(each, frozenset) for each in listed)


def _in_order(cls: type, order: list[Any]) -> Any:
    made = IN_ORDER[cls](order)
    made._order = dict.fromkeys(order)
    return made


def _ordered_class(base: Any) -> Any:
    class InOrder(base):  # type: ignore[misc]
        __slots__ = ("_order",)

        def __iter__(self) -> Iterator[Any]:
            known, held = getattr(self, "_order", {}), list(base.__iter__(self))
            return iter(
                [each for each in known if each in self] + [each for each in held if each not in known]
            )

        def __repr__(self) -> str:
            if not self:
                return f"{base.__name__}()"
            listed = "{" + ", ".join(map(repr, self)) + "}"
            return listed if base is set else f"frozenset({listed})"

        def __reduce_ex__(self, _protocol: Any) -> Any:
            return base, (list(self),)

        def copy(self) -> Any:
            return _in_order(base, list(self))

        __copy__ = copy

        def __deepcopy__(self, memo: dict[int, Any]) -> Any:
            return _in_order(base, copy.deepcopy(list(self), memo))

    def pop(self: Any) -> Any:
        for first in self:
            self.remove(first)
            return first
        return base.pop(self)

    if base is set:
        InOrder.pop = pop
    # A serialiser that goes by the name makes a plain one.
    InOrder.__name__ = InOrder.__qualname__ = base.__name__
    InOrder.__module__ = "builtins"
    return InOrder


IN_ORDER: dict[type, Any] = {base: _ordered_class(base) for base in (set, frozenset)}
