"""The sleep that follows a served failure is skipped."""

import asyncio
import time
from typing import Any

from flightreel.calls.backoff import shortened
from flightreel.integrations.hooks import Hook


def _sleep(sleep: Any, /, *args: Any, **kwargs: Any) -> Any:
    if args and isinstance(args[0], int | float):
        args = shortened(args[0]), *args[1:]
    return sleep(*args, **kwargs)


HOOKS = [Hook(time, "sleep", _sleep), Hook(asyncio, "sleep", _sleep, "delay")]


def anyio_hooks() -> list[Hook]:
    import anyio

    return [Hook(anyio, "sleep", _sleep, "delay")]
