"""A `cached_property` that holds no lock while it computes, as from Python 3.12.

A finalizer that runs in the middle of it may wait for a thread that needs the same property.
"""

import functools
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeVar

Value = TypeVar("Value")


class cached_property(functools.cached_property[Value]):
    def __init__(self, compute: Callable[[Any], Value]) -> None:
        super().__init__(compute)
        self.lock = nullcontext()
