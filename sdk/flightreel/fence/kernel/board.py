"""Memory that a replaying process shares with the supervisor, to say what may pass."""

import json
import mmap
import os
from enum import IntEnum
from typing import Any

MARK_LIMIT = 10
"""RLIMIT_LOCKS. Linux no longer enforces it, and every descendant inherits it, so it can carry a mark."""
_MARK_BASE = 1 << 40

CLOSED, OPENING, ACTIVITY, REFUSED, VERSION = range(5)
"""Single bytes: whether anything is judged; what passes for threads that run no step; a count of what
those did; whether a refusal is posted; a count of changes to the terms."""
_REFUSAL, _TERMS, _THREADS = 64, 1 << 16, 1 << 20
_SIZE = _THREADS + (1 << 22)  # a byte for each possible thread id. Only touched pages take memory.


class Passage(IntEnum):
    UNKNOWN = 0
    NOTHING = 1
    NETWORK = 2
    EVERYTHING = 3
    OWN = 4
    """flightreel's work. A file that it opens stays writable."""


def mark(pid: int, *, live: bool) -> int:
    """Says whose rules a process is under. One that a live call started is under none."""
    return _MARK_BASE + 2 * pid + live


def read_mark(limit: int) -> tuple[int, bool]:
    pid, live = divmod(limit - _MARK_BASE, 2)
    return pid, bool(live)


class Board:
    def __init__(self, descriptor: int) -> None:
        if not os.fstat(descriptor).st_size:
            os.ftruncate(descriptor, _SIZE)
        self.bytes = mmap.mmap(descriptor, _SIZE)

    def passage(self, thread: int) -> int:
        return self.bytes[_THREADS + thread]

    def set_passage(self, thread: int, passage: int) -> None:
        self.bytes[_THREADS + thread] = passage

    def count(self, place: int) -> None:
        self.bytes[place] = (self.bytes[place] + 1) % 256

    def terms(self) -> Any:
        return self._read(_TERMS)

    def set_terms(self, terms: dict[str, Any]) -> None:
        self._write(_TERMS, terms)
        self.count(VERSION)

    def refusal(self) -> str | None:
        """The name of the first thing that was stopped."""
        return self._read(_REFUSAL) if self.bytes[REFUSED] else None

    def refuse(self, name: str) -> None:
        if not self.bytes[REFUSED]:
            self._write(_REFUSAL, name)
            self.bytes[REFUSED] = 1

    def _read(self, start: int) -> Any:
        return json.loads(self.bytes[start : self.bytes.find(b"\0", start)])

    def _write(self, start: int, value: Any) -> None:
        data = json.dumps(value).encode() + b"\0"
        self.bytes[start : start + len(data)] = data
