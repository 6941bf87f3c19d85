"""Keeps the garbage collector, and searches for instances, from walking what lives for good."""

import atexit
import gc
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import repeat
from typing import Any

_YOUNG_OBJECTS_OF_IMPORTS = 1_000_000
_YOUNG_OBJECTS_OF_REPLAYS = 20_000
"""A replay makes some thousands, and most go by their reference counts."""
_HEAP_TYPE = 1 << 9

_settled: dict[int, list[Callable[[], Any]]] = defaultdict(list)
"""By the id of their class, the objects that `gc.get_referrers` no longer finds."""


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects and little garbage, and looking for it takes a sixth of their time."""
    young, *older = gc.get_threshold()
    raised = young and max(young, _YOUNG_OBJECTS_OF_IMPORTS)
    gc.set_threshold(raised, *older)
    try:
        yield
    finally:
        if gc.get_threshold() == (raised, *older):  # else what was imported has made its own choice
            gc.set_threshold(young, *older)


@cache
def abandon_at_exit() -> None:
    """Spares a short process its last collection. Not for one with an application, which has finalizers."""
    atexit.register(gc.freeze)


@cache
def settle() -> None:
    """Once, in a process that has loaded the application and now executes many replays."""
    for each in gc.get_objects():
        kind = type(each)
        if kind.__flags__ & _HEAP_TYPE:  # only such an instance refers to its class
            _settled[id(kind)].append(weakref.ref(each) if kind.__weakrefoffset__ else repeat(each).__next__)
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS_OF_REPLAYS)


def instances_of(*classes: type) -> list[Any]:
    """Of exactly these classes, wherever they are held."""
    settled = [reference() for cls in dict.fromkeys(classes) for reference in _settled.get(id(cls), ())]
    # An instance refers to its class. Not `isinstance`, which would wake lazy proxies.
    return [each for each in (*settled, *gc.get_referrers(*classes)) if type(each) in classes]


def with_subclasses(base: type) -> list[type]:
    classes = [base]
    for cls in classes:
        classes.extend(cls.__subclasses__())
    return classes
