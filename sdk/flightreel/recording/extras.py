"""What is gathered while a step runs, and written as it ends: its logs, and in a replay its lines."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol, TypeAlias

from flightreel.core import faults
from flightreel.core.slots import Slot
from flightreel.recording.frames import Attributes
from flightreel.values import secret_memory

if TYPE_CHECKING:
    from flightreel.recording.step import LiveStep

Extra: TypeAlias = Callable[[], Attributes]
EXTRAS: Slot[list[Extra]] = Slot()


def attributes_of(extras: Iterable[Extra], secrets: secret_memory.SecretMemory) -> Attributes:
    """They are masked with a copy of the run's secrets.

    What a log or a variable gives away must not change how payloads are masked, or a replay that
    records lines, or has one more `print`, would differ from its original.
    """
    found: Attributes = {}
    token = secret_memory.writing.set(secrets.copy())
    try:
        for extra in extras:
            with faults.guard("recording a step's logs or lines"):
                found |= extra()
    finally:
        secret_memory.writing.reset(token)
    return found


class LineWatcher(Protocol):
    def join(self) -> None:
        """This thread is about to work for a step."""

    def began(self, step: LiveStep) -> None: ...

    def position(self, step: LiveStep) -> int | None:
        """Which of the step's recorded lines is running here."""


line_watcher: LineWatcher | None = None
"""Set while a replay records lines."""
