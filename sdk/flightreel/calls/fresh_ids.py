"""The UUIDs that a replay has made itself.

Only these may differ from a recorded call's. Any other is data, such as an order's or a tenant's id.
"""

import uuid
from typing import Any

import wrapt

from flightreel.debugging.state import this_process

made: set[str] = set()


def _note(made_now: uuid.UUID) -> None:
    if this_process.guarded():
        made.update((str(made_now), made_now.hex))


def _init(init: Any, new: uuid.UUID, args: Any, kwargs: Any) -> None:
    init(*args, **kwargs)
    if kwargs.get("version") and "hex" not in kwargs and not args:
        _note(new)


def _from_int(build: Any, _cls: Any, args: Any, kwargs: Any) -> Any:
    _note(new := build(*args, **kwargs))
    return new


def install() -> None:
    """Applications import `uuid4` by name, so the hook is in the class that it builds."""
    wrapt.wrap_function_wrapper(uuid.UUID, "__init__", _init)
    if hasattr(uuid.UUID, "_from_int"):  # what the generators use since Python 3.14
        wrapt.wrap_function_wrapper(uuid.UUID, "_from_int", _from_int)
