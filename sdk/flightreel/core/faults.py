"""Keeps flightreel's own faults out of the application: they are logged once, never raised."""

import logging
import os
from contextlib import ContextDecorator
from types import TracebackType

logger = logging.getLogger("flightreel")

_MAX_WARNINGS = 1000
_warned: set[str] = set()


def warn_once(message: str, *arguments: object, key: str | None = None, exc_info: bool = False) -> None:
    """Log a %-style warning, unless one with this key (by default, this text) was logged before."""
    key = key or (message % arguments if arguments else message)
    if key not in _warned and len(_warned) < _MAX_WARNINGS:
        _warned.add(key)
        logger.warning(message, *arguments, exc_info=exc_info)


def report(doing: str) -> None:
    """For an `except Exception` block on a hot path. FLIGHTREEL_STRICT=1 raises the fault again."""
    if os.environ.get("FLIGHTREEL_STRICT") == "1":
        raise
    warn_once("flightreel failed while %s. The application is not affected.", doing, exc_info=True)


class guard(ContextDecorator):
    """`report` as a context manager or decorator. Put only our own code inside, never the application's."""

    def __init__(self, doing: str) -> None:
        self._doing = doing

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if not isinstance(error, Exception):
            return False
        report(self._doing)
        return True
