"""What a step has logged or printed. Of a step that says much, the start and the end are kept."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Any

import orjson

from flightreel import values
from flightreel.core import spanformat
from flightreel.core.slots import Slot
from flightreel.recording import extras
from flightreel.recording.frames import Attributes

if TYPE_CHECKING:
    from flightreel.recording.step import LiveStep

KEPT_AT_EACH_END = 100
LONGEST_MESSAGE = 4000
_LONGEST_READ = 4 * LONGEST_MESSAGE
"""A message is masked before it is cut, since half of a secret is not recognised."""

_LOG: Slot[Log] = Slot()


class Log:
    __slots__ = ("_count", "_first", "_last", "_unfinished")

    def __init__(self) -> None:
        self._first: list[dict[str, Any]] = []
        self._last: deque[dict[str, Any]] = deque(maxlen=KEPT_AT_EACH_END)
        self._count = 0
        self._unfinished: dict[object, dict[str, Any]] = {}

    @staticmethod
    def of(step: LiveStep) -> Log:
        if (log := step.slots.get(_LOG)) is None:
            new = Log()
            if (log := step.slots.setdefault(_LOG, new)) is new:  # another thread may have been first
                step.slots.setdefault(extras.EXTRAS, []).append(log._attributes)
        return log

    def add(self, step: LiveStep, level: str, logger: str, message: str) -> dict[str, Any]:
        entry = {"time_ns": step.run.now(), "level": level, "logger": logger, "message": message}
        if len(message) > _LONGEST_READ:
            entry["message"] = message[:_LONGEST_READ]
        if extras.line_watcher:
            entry["moment"] = extras.line_watcher.position(step)
        self._count += 1
        (self._first if len(self._first) < KEPT_AT_EACH_END else self._last).append(entry)
        return entry

    def write(self, step: LiveStep, stream: str, text: str, writer: object) -> None:
        """`print` writes each argument by itself, so a writer's pieces are joined until one ends a line."""
        entry = self._unfinished.pop((stream, writer), None)
        if entry is None:
            entry = self.add(step, stream, "", text)
        elif len(entry["message"]) < _LONGEST_READ:
            entry["message"] += text[:_LONGEST_READ]
        if not text.endswith("\n"):
            self._unfinished[stream, writer] = entry

    def _attributes(self) -> Attributes:
        entries = [entry.copy() for entry in (*self._first, *self._last)]
        if (left_out := self._count - len(entries)) > 0:
            entries[KEPT_AT_EACH_END]["left_out"] = left_out
        masked = values.mask_texts([entry["message"].removesuffix("\n") for entry in entries])
        for entry, message in zip(entries, masked, strict=True):
            if len(message) > LONGEST_MESSAGE:
                message = f"{message[:LONGEST_MESSAGE]} [cut]"
            entry.update(message=_printable(message), logger=_printable(entry["logger"]))
        return {spanformat.LOGS: orjson.dumps(entries).decode()}


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
