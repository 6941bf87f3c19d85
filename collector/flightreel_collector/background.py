"""Chores that repeat for as long as the server runs."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from flightreel_collector.errors import Unavailable

_log = logging.getLogger(__name__)
_STOP_SECONDS = 2


@asynccontextmanager
async def repeating(seconds: float, chore: Callable[[], bool | None]) -> AsyncIterator[None]:
    """Calls `chore` in its own thread, every so often, and soon again if it returns True."""
    stop = threading.Event()

    def repeat() -> None:
        pause = min(seconds, 1)
        while not stop.wait(pause):
            pause = seconds
            try:
                if chore():
                    pause = 0.05  # long enough for a waiting writer to get its turn
            except Unavailable as error:
                _log.warning("%s", error)
            except Exception:
                _log.exception("A background chore failed, and will be tried again.")

    thread = threading.Thread(target=repeat, name="flightreel-chore", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        await asyncio.to_thread(thread.join, _STOP_SECONDS)
