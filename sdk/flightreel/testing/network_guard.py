"""What the replay rules do not see must not go live in a test either. These stand only while it replays."""

import gc
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from flightreel import calls
from flightreel.core.errors import NotRecorded
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.recording import current_step

_SOCKET_METHODS = ("connect", "connect_ex", "sendto")


@contextmanager
def fenced() -> Iterator[None]:
    with ExitStack() as stack:
        for name in _SOCKET_METHODS:
            own = vars(socket.socket).get(name)
            setattr(socket.socket, name, _refusing(getattr(socket.socket, name)))
            stack.callback(*((setattr, socket.socket, name, own) if own else (delattr, socket.socket, name)))
        for connection in early_databases():
            with suppress(Exception):  # it is closed, or another thread's
                connection.set_authorizer(_authorise)
                stack.callback(connection.set_authorizer, None)
        yield


@cache
def early_databases() -> list[Any]:
    """SQLite files that were opened before the guard was there, as when another test imported the app."""
    sqlite3 = sys.modules.get("sqlite3")
    found = []
    for candidate in gc.get_referrers(sqlite3.Connection) if sqlite3 else ():
        if sqlite3 and type(candidate) is sqlite3.Connection:
            with suppress(sqlite3.Error):
                if candidate.execute("PRAGMA database_list").fetchone()[2]:
                    found.append(candidate)
    return found


def _refusing(method: Any) -> Any:
    def refuse(connection: socket.socket, *arguments: Any) -> Any:
        # Windows builds an event loop's own pair of sockets by connecting.
        if "socketpair" not in sys._getframe(1).f_code.co_name:
            _stop(f"A connection to {arguments[-1]!r} is not in the recording, and nothing may go live here.")
        return method(connection, *arguments)

    return refuse


def _authorise(*_: Any) -> int:
    _stop("SQL is not in the recording, and nothing may go live here.")  # raising denies the statement
    return 0


def _stop(text: str) -> None:
    if this_process.replay and current_step() and calls.is_intercepted(Kind.OTHER):
        advice = " Make the call from a @flightreel.tool, which is recorded."
        this_process.replay.stop(NotRecorded(text + advice))
