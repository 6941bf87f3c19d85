"""The ways in which a process ends itself without running its exit handlers."""

import os
import signal
from typing import Any

from flightreel.core import faults
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook
from flightreel.recording import recorder, termination


def _exit(original: Any, *args: Any, **kwargs: Any) -> None:
    """How RQ, Celery and multiprocessing end a forked worker."""
    try:
        if not this_process.for_replay:
            recorder.finish_abruptly()
    finally:
        original(*args, **kwargs)


def _raise_signal(original: Any, *args: Any) -> None:
    """uvicorn and others shut down in their own handler, restore the default, and signal themselves."""
    if len(args) == 1:
        _before_own_signal(*args)
    original(*args)


def _kill(original: Any, *args: Any) -> None:
    if len(args) == 2 and args[0] == os.getpid():
        _before_own_signal(args[1])
    original(*args)


def _signal(original: Any, signalnum: Any, handler: Any) -> Any:
    earlier = original(signalnum, handler)
    if signalnum == signal.SIGTERM:
        termination.take_signal()
    return earlier


def _before_own_signal(number: object) -> None:
    if termination.is_fatal(number) and not (termination.under_way or this_process.for_replay):
        termination.stop_watching()
        with faults.guard("delivering at SIGTERM"):
            recorder.finish()


HOOKS = [
    Hook(os, "_exit", _exit),
    Hook(os, "kill", _kill),
    Hook(signal, "raise_signal", _raise_signal),
    Hook(signal, "signal", _signal),
]
