"""Notes the UUIDs that a replay makes. Applications import `uuid4` by name, so the hook is in its class."""

import uuid
from typing import Any

from flightreel.calls import fresh_ids
from flightreel.integrations.hooks import Hook


def _init(init: Any, new: uuid.UUID, *args: Any, **kwargs: Any) -> None:
    init(new, *args, **kwargs)
    if kwargs.get("version") and "hex" not in kwargs and not args:
        fresh_ids.note(new)


def _from_int(build: Any, *args: Any, **kwargs: Any) -> Any:
    fresh_ids.note(new := build(*args, **kwargs))
    return new


HOOKS = [Hook(uuid.UUID, "__init__", _init)]
if hasattr(uuid.UUID, "_from_int"):  # what the generators use since Python 3.14
    HOOKS.append(Hook(uuid.UUID, "_from_int", _from_int))
