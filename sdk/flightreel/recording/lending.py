"""Lends a run's cache to one writer at a time, and never makes the application wait for ever.

A finalizer or a signal handler can run in the middle of a write. It may end a step itself, or wait for a
thread that is about to. Either gets a spare cache, whose frames refer to nothing that is half written.
"""

from contextlib import AbstractContextManager, nullcontext
from threading import RLock

from flightreel.core import collection
from flightreel.recording.cache import ValueCache

_LOOK_SECONDS = 0.25
_LONGEST_LOAN_SECONDS = 10
"""The largest state takes some seconds to encode, and spare caches would each do that again."""


class Lender:
    __slots__ = ("_is_lent", "_loans", "_lock", "_stalled_loan", "cache")

    def __init__(self, cache: ValueCache) -> None:
        self.cache = cache
        self._lock = RLock()
        self._is_lent = False
        self._loans, self._stalled_loan = 0, -1

    def lend(self) -> AbstractContextManager[ValueCache]:
        if self._lock.acquire(False) or self._wait():
            if not self._is_lent:
                self._is_lent = True
                self._loans += 1
                return self
            self._lock.release()  # this very thread has it
        return nullcontext(self.cache.spare())

    def _wait(self) -> bool:
        """For as long as the cache changes hands, and no finalizer hangs."""
        while (loan := self._loans) != self._stalled_loan:
            for _ in range(int(_LONGEST_LOAN_SECONDS / _LOOK_SECONDS)):
                before = collection.under_way()
                if self._lock.acquire(timeout=_LOOK_SECONDS):
                    return True
                if before and before is collection.under_way():
                    break
            self._stalled_loan = loan
        return False

    def __enter__(self) -> ValueCache:
        return self.cache

    def __exit__(self, *_: object) -> None:
        self._is_lent = False
        self._lock.release()
