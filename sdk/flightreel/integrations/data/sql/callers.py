"""Whose statement it is: the application's, a framework's or our own."""

import sys
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from types import FrameType

from flightreel.core.context_variables import ContextVar
from flightreel.debugging.state import this_process
from flightreel.integrations.data.sql.driver import sending


class Caller(Enum):
    APPLICATION = auto()
    FRAMEWORK = auto()  # a checkpointer, a store or a session, which a replay has its own way to restore
    FLIGHTREEL = auto()


carried: ContextVar[Caller | None] = ContextVar("flightreel.sql.caller", default=None)
"""Set in the thread that does an async library's work."""

_PLUMBING = (
    *(
        "flightreel.integrations.data.",
        "flightreel.integrations.hooks.",
        "contextlib.",
        "sqlite3.",
        "aiosqlite.",
    ),
    *("psycopg.", "psycopg2.", "psycopg_pool.", "asyncpg.", "pymysql.", "sqlalchemy.", "sqlmodel."),
    *("redis.", "redisvl.", "pymongo."),
)
_FRAMEWORKS = ("langgraph.checkpoint.", "langgraph.store.", "langgraph.cache.", "agents.memory.")
_PINGS = frozenset({"do_ping", "is_usable", "_async_ping", "check_connection"})


def caller() -> Caller:
    if found := carried.get():
        return found
    for frame in _frames():
        if found := _caller_in(frame.f_globals.get("__name__")):
            return found
    return Caller.APPLICATION


def is_ping() -> bool:
    """Whether a pool is testing its connection, as it does at times of its own choosing."""
    return any(frame.f_code.co_name in _PINGS for frame in _frames())


def connects_lazily() -> bool:
    if not this_process.guarded() or sending.get() is not None:
        return False
    return caller() is not Caller.FLIGHTREEL


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(2)
    while frame:
        yield frame
        frame = frame.f_back
    # SQLAlchemy's asyncio layer runs its work in a greenlet, whose stack does not go on into its caller's.
    parent = sys.modules["greenlet"].getcurrent().parent if "greenlet" in sys.modules else None
    frame = parent.gr_frame if parent else None
    while frame:
        yield frame
        frame = frame.f_back


@lru_cache(maxsize=1024)
def _caller_in(module: str | None) -> Caller | None:
    name = f"{module}."
    if name.startswith(_PLUMBING):
        return None
    if name.startswith((*_FRAMEWORKS, "agents.extensions.memory.")):
        return Caller.FRAMEWORK
    return (
        Caller.FLIGHTREEL if name.startswith(("flightreel_collector.", "coverage.")) else Caller.APPLICATION
    )
