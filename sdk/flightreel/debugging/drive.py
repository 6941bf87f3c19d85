"""Logic that may wait for a person is written once, as a generator, and driven sync or async."""

from collections.abc import Callable, Generator
from typing import Any, TypeAlias, TypeVar

from flightreel.debugging import breakpoints

Result = TypeVar("Result")
Waits: TypeAlias = Generator[Callable[[], Any], Any, Result]
"""Yields each blocking function that it needs called, and is sent what that returns."""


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
            resume, value = waits.send, await breakpoints.in_thread(blocking)
        except BaseException as error:
            resume, value = waits.throw, error
