"""Logic that may wait for a person is written once, as a generator, and driven sync or async."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from flightreel.debugging import breakpoints

if TYPE_CHECKING:
    from concurrent.futures import Future

Result = TypeVar("Result")
Waits: TypeAlias = Generator[Callable[[], Any], Any, Result]
"""Yields each blocking function that it needs called, and is sent what that returns."""


class Until:
    """A wait that ends with `moment`, or after some seconds. On an event loop it takes no thread."""

    def __init__(self, seconds: float, moment: Future[None] | None = None) -> None:
        from concurrent.futures import Future

        self._seconds, self._moment = seconds, moment or Future()

    @classmethod
    def past(cls, seconds: float) -> Until:
        """Long enough for a time-out that once came after these seconds to come again."""
        return cls(seconds * 1.1 + 1)

    def __call__(self) -> None:
        from concurrent.futures import wait

        wait([self._moment], self._seconds)

    async def on_loop(self) -> None:
        import asyncio

        if not self._moment.done():
            await asyncio.wait([asyncio.wrap_future(self._moment)], timeout=self._seconds)


def drive(waits: Waits[Result]) -> Result:
    resume: Callable[[Any], Callable[[], Any]] = waits.send
    value: Any = None
    while True:
        try:
            blocking = resume(value)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        try:
            resume, value = waits.send, blocking()
        except BaseException as error:
            resume, value = waits.throw, error


async def adrive(waits: Waits[Result]) -> Result:
    resume: Callable[[Any], Callable[[], Any]] = waits.send
    value: Any = None
    while True:
        try:
            blocking = resume(value)
        except StopIteration as done:
            return done.value  # type: ignore[no-any-return]
        try:
            waiting = blocking.on_loop() if isinstance(blocking, Until) else breakpoints.in_thread(blocking)
            resume, value = waits.send, await waiting
        except BaseException as error:
            resume, value = waits.throw, error
