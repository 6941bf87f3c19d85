"""aiosqlite hands each sqlite3 call to a thread. The step and the caller go with it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import aiosqlite

from flightreel.integrations.data.sql import callers, execution
from flightreel.integrations.hooks import Hook
from flightreel.recording.context import current_step, outside_run, run_under


def _carrying(function: Callable[..., Any]) -> Callable[..., Any]:
    who = callers.caller() if execution.is_watching() else None
    step, unrecorded = current_step(), outside_run.get()

    def carried(*args: Any, **kwargs: Any) -> Any:
        callers.carried.set(who)
        outside_run.set(unrecorded)
        return run_under(step, partial(function, *args, **kwargs))

    return carried


def _execute(method: Any, connection: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return method(connection, _carrying(function), *args, **kwargs)


def _connect(method: Any, connection: Any, /) -> Any:
    if connection._connection is None:
        connection._connector = _carrying(connection._connector)
    return method(connection)


HOOKS = [Hook(aiosqlite.Connection, "_execute", _execute), Hook(aiosqlite.Connection, "_connect", _connect)]
