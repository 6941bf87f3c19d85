"""A driver's `connect` under the names that the application gave it before `init()`."""

import sys
from collections.abc import Callable
from typing import Any

from flightreel.core import code_origin
from flightreel.integrations.hooks import Hook


def hooks(connect: Any, wrapper: Callable[..., Any]) -> list[Hook]:
    """For each `from sqlite3 import connect` that has run in the application's own modules."""
    return [
        Hook(module, name, wrapper)
        for module in sys.modules.copy().values()
        if issubclass(type(module), type(sys))
        and _is_own(names := object.__getattribute__(module, "__dict__"))
        for name, value in names.copy().items()
        if value is connect
    ]


def _is_own(names: dict[str, Any]) -> bool:
    file = names.get("__file__")
    return code_origin.is_project_file(file) if isinstance(file, str) else names.get("__name__") == "__main__"
