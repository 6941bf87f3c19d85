"""During a replay, node code sees the recorded time. Everything else sees the real one."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import time_machine

from flightreel.calls.flight import Flight, Mode
from flightreel.recording import Step, current_step

if TYPE_CHECKING:
    from flightreel.replay.session import Session

# These talk to today's world even when node code calls them: they sign, expire, time and log.
_REAL_TIME_PACKAGES = frozenset(
    [
        "flightreel",
        "asyncio",
        "logging",
        "http",
        "ssl",
        "opentelemetry",
        "langsmith",
        "sentry_sdk",
        "aiohttp",
        "httpcore",
        "httpcore2",
        "httpx",
        "httpx2",
        "requests",
        "urllib3",
        "anthropic",
        "openai",
        "aiobotocore",
        "authlib",
        "azure",
        "botocore",
        "google",
        "msal",
        "oauthlib",
        "requests_aws4auth",
        "asyncpg",
        "psycopg",
        "psycopg_pool",
    ]
)

_latest = 0


def latest() -> int:
    """The furthest time that the replay has reached, in epoch nanoseconds."""
    return _latest


@contextmanager
def recorded_time(session: Session) -> Iterator[None]:
    """A mock start has no yesterday, so its clock stays real."""
    global _latest
    if session.target is None:
        yield
        return
    _latest = session.target.start_ns
    with time_machine.travel(0) as traveller:
        traveller.time_ns = _now  # type: ignore[method-assign]
        yield


def resume(step: Step, at: int | None) -> None:
    """Set a step's clock going again after a call: from `at`, or from where it was last read."""
    hands = _hands(step)
    hands.set(max(hands.shown, at or 0))


class _Hands:
    """One step's clock. It starts at the recorded step's start when first read, and then ticks."""

    def __init__(self, at: int) -> None:
        self.set(at)

    def set(self, at: int) -> None:
        self._offset = at - time.monotonic_ns()
        self._show(at)

    def read(self) -> int:
        return self._show(self._offset + time.monotonic_ns())

    def _show(self, at: int) -> int:
        global _latest
        self.shown, _latest = at, max(_latest, at)
        return at


def _hands(step: Step) -> _Hands:
    if "clock" not in step.local:
        step.local["clock"] = _Hands(step.recorded.start_ns if step.recorded else _latest)
    hands: _Hands = step.local["clock"]
    return hands


def _now() -> int:
    step = current_step()
    if step and Flight.mode_within(step) is Mode.NODE:
        caller = sys._getframe().f_back
        if caller and caller.f_globals.get("__name__", "").partition(".")[0] not in _REAL_TIME_PACKAGES:
            return _hands(step).read()
    return time_machine.escape_hatch.time.time_ns()
