"""Whose code is making a call, by the modules on the stack."""

import sys
from collections.abc import Iterator
from types import FrameType


def callers() -> Iterator[str]:
    """Innermost first. Each name ends in a dot, so that a package's name is a prefix of its modules'."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield f"{frame.f_globals.get('__name__')}."
        frame = frame.f_back


def called_from(*packages: str) -> bool:
    return any(module.startswith(packages) for module in callers())
