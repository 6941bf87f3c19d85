"""During a replay, node code sees the recorded time. Everything else sees the real one."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import FrameType
from typing import TYPE_CHECKING

import time_machine

from flightreel.core import code_origin, spanformat
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.recording import LiveStep, circumstances, current_step
from flightreel.replay.mode import Mode, mode_within
from flightreel.schema.import_time import imported_at
from flightreel.schema.runs import StepDetail

if TYPE_CHECKING:
    from flightreel.replay.session import Session
    from flightreel.schema.recorded_run import RecordedRun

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
        "grpc",
        "pymongo",
    ]
)

_DATE_LIBRARIES = frozenset({"arrow", "pendulum", "whenever", "dateutil", "django", "pandas", "pydantic"})

_STILL_NS = 10 * 10**9
"""So long the clock stands still at import, so that every replay reads the same. Then a wait can end."""

_ZONE_NAME = re.compile(r"\w[\w/+-]{1,63}")
"""TZ can also name a file, which a recording has no business doing."""

_CLOCK: Slot[_StepClock] = Slot()
_latest = 0


def latest() -> int:
    """The furthest time that the replay has reached, in epoch nanoseconds."""
    return _latest


@contextmanager
def recorded_time(session: Session) -> Iterator[None]:
    """A mock start has no yesterday, so its clock stays real."""
    global _latest
    if session.recording is None or session.target is None:
        yield
        return
    _latest = session.target.start_ns
    with _time_zone_of(session.recording.detail(session.path[0])), time_machine.travel(0) as traveller:
        traveller.time_ns = _now  # type: ignore[method-assign]
        yield


@contextmanager
def time_of_import(upcoming: Callable[[], RecordedRun] | None) -> Iterator[None]:
    """The application's modules see the time at which the recorded process imported them.

    The recording is read only if one of them looks.
    """

    def find() -> tuple[StepDetail, int] | None:
        this_process.import_read_clock = True
        if upcoming is None:
            this_process.import_needs_run = True
            return None
        recording = upcoming()
        root = recording.detail(recording.root)
        circumstances.of_process[spanformat.IMPORTED_AT] = imported_at(root) / 1e9
        return root, imported_at(root)

    with _before_steps(find):
        yield


def time_of_factory(*, per_run: bool) -> AbstractContextManager[None]:
    """A function that builds a graph was called for the recorded run, or else as its process started."""
    recording = this_process.replay and this_process.replay.recording
    if not recording:
        return nullcontext()
    root = recording.detail(recording.root)
    return _before_steps(lambda: (root, root.start_ns if per_run else imported_at(root)))


@contextmanager
def _before_steps(find: Callable[[], tuple[StepDetail, int] | None]) -> Iterator[None]:
    """`find` gives a recorded root, and the time from which the application's own clock is to run."""
    thread, start = threading.get_ident(), list[int]()

    def now() -> int:
        if threading.get_ident() == thread and _is_application(sys._getframe().f_back):
            if not start and (found := find()):
                stack.enter_context(_time_zone_of(found[0]))
                start.extend((found[1], time.monotonic_ns() + _STILL_NS))
            if start:
                return start[0] + max(time.monotonic_ns() - start[1], 0)
        return int(time_machine.escape_hatch.time.time_ns())

    with ExitStack() as stack, time_machine.travel(0) as traveller:
        traveller.time_ns = now  # type: ignore[method-assign]
        yield


def _is_application(frame: FrameType | None) -> bool:
    while frame and code_origin.package_of(frame.f_globals.get("__name__")) in _DATE_LIBRARIES:
        if frame.f_code.co_name == "<module>":
            return False
        frame = frame.f_back
    file = frame.f_globals.get("__file__") if frame else None
    return bool(file and not code_origin.is_library(file))


@contextmanager
def _time_zone_of(root: StepDetail) -> Iterator[None]:
    """By its name if this machine knows that, and else by its offset, without daylight saving."""
    offset, own = root.attributes.get(spanformat.UTC_OFFSET), os.environ.get("TZ")
    if not isinstance(offset, int) or not hasattr(time, "tzset"):
        yield
        return
    name = str(root.attributes.get(spanformat.TIME_ZONE, ""))
    hours, minutes = divmod(abs(offset) // 60, 60)
    fixed = f"LOCAL{'-' if offset > 0 else '+'}{hours}:{minutes:02}"  # POSIX counts westwards
    try:
        _set_time_zone(name if _ZONE_NAME.fullmatch(name) else fixed)
        if time.localtime(root.start_ns / 1e9).tm_gmtoff != offset:
            _set_time_zone(fixed)
        yield
    finally:
        _set_time_zone(own)


def _set_time_zone(zone: str | None) -> None:
    if zone is None:
        del os.environ["TZ"]
    else:
        os.environ["TZ"] = zone
    time.tzset()


def resume(step: LiveStep, at: int | None) -> None:
    """Set a step's clock going again after a call: from `at`, or from where it was last read."""
    clock = _clock_of(step)
    clock.set(max(clock.shown, at or 0))


class _StepClock:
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


def _clock_of(step: LiveStep) -> _StepClock:
    if _CLOCK not in step.slots:
        step.slots[_CLOCK] = _StepClock(step.recorded.start_ns if step.recorded else _latest)
    return step.slots[_CLOCK]


def _now() -> int:
    step = current_step()
    if step and mode_within(step) is Mode.NODE:
        caller = sys._getframe().f_back
        module = caller.f_globals.get("__name__", "") if caller else "flightreel"
        # A served cookie expires as it did then.
        if module.partition(".")[0] not in _REAL_TIME_PACKAGES or module.endswith(".cookiejar"):
            return _clock_of(step).read()
    return time_machine.escape_hatch.time.time_ns()
