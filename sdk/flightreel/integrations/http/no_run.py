"""Says once that a process calls models and records no run, as one on an unknown framework does."""

import atexit
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FrameType

from flightreel.core import code_origin, faults
from flightreel.core.spanformat import Kind
from flightreel.integrations.http import recognition
from flightreel.integrations.http.exchange import OutgoingRequest
from flightreel.recording import recorder
from flightreel.recording.context import outside_run

_PATIENCE = 10
"""A server may never exit, and a few calls may only be a warm-up before its first run."""
_MOST_REQUESTS = 10_000


@dataclass
class _Seen:
    requests: int = 0
    model_calls: int = 0
    where: str = ""


_seen = _Seen()


def is_watching() -> bool:
    is_open = _seen.model_calls < _PATIENCE and _seen.requests < _MOST_REQUESTS
    return is_open and recorder.awaits_first_run() and not outside_run.get()


def notice(describe: Callable[[], OutgoingRequest]) -> None:
    """Of a request that was made outside any run."""
    _seen.requests += 1
    with faults.guard("looking at a request"):
        if recognition.describe(describe()).kind is Kind.MODEL:
            _seen.model_calls += 1
            _seen.where = _seen.where or _caller()
            if _seen.model_calls >= _PATIENCE:
                _warn()


def _caller() -> str:
    """The application's innermost function that led to the call."""
    frame: FrameType | None = sys._getframe()
    while frame:
        code = frame.f_code
        if not (
            code.co_name.startswith("<")
            or code.co_filename.startswith("<")
            or code_origin.is_library(code.co_filename)
        ):
            return f", such as {code.co_name} at {os.path.basename(code.co_filename)}:{code.co_firstlineno}"
        frame = frame.f_back
    return ""


@atexit.register
def _warn() -> None:
    if _seen.model_calls and recorder.awaits_first_run():
        faults.warn_once(
            "flightreel has recorded no run, though this process has called a model. Add the line "
            "@flightreel.graph above the function that runs your agent%s.",
            _seen.where,
            key="no run",
        )
