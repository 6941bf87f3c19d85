"""SQLite files that were opened before the hooks, as when another test imported the application."""

import gc
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from flightreel.core.errors import NotRecorded
from flightreel.debugging.state import this_process
from flightreel.fence.gate import passage
from flightreel.fence.kernel.board import Passage


@contextmanager
def refused() -> Iterator[None]:
    """No statement on them is served, so a step of an exported test may run none."""
    with ExitStack() as stack:
        for connection in connections():
            with suppress(Exception):  # it is closed, or another thread's
                connection.set_authorizer(_authorise)
                stack.callback(connection.set_authorizer, None)
        yield


@cache
def connections() -> list[Any]:
    sqlite3 = sys.modules.get("sqlite3")
    found = []
    native = sys.modules["_sqlite3"].Connection if sqlite3 else None
    for candidate in gc.get_referrers(native) if sqlite3 else ():
        if sqlite3 and type(candidate) is native:
            with suppress(sqlite3.Error):
                if candidate.execute("PRAGMA database_list").fetchone()[2]:
                    found.append(candidate)
    return found


def _authorise(*_: Any) -> int:
    if this_process.replay and passage() is Passage.NOTHING:
        # Raising denies the statement.
        this_process.replay.stop(
            NotRecorded(
                "SQL is not in the recording, and nothing may go live here. "
                "Make the call from a @flightreel.tool, which is recorded."
            )
        )
    return 0
