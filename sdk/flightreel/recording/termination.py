"""Lets runs be delivered before a SIGTERM that the application does not handle ends the process.

A Python handler would change the application: libraries that find one leave out their own or call it,
and it waits for as long as the main thread is in native code. So `faulthandler` takes the signal, which
`signal.getsignal` does not show, and its dump into a pipe only serves to wake a thread of ours.
"""

import _thread
import faulthandler
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import BuiltinFunctionType

_GRACE_SECONDS = 2

under_way = False
"""The signal has come."""

_pipe: tuple[int, int] | None = None
_watching = False
_possible = hasattr(faulthandler, "register")
_forking = threading.local()


def is_fatal(number: object) -> bool:
    """The first process of a container is never ended by a signal that it does not handle."""
    return (
        number == signal.SIGTERM and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL and os.getpid() != 1
    )


def watch(last_chore: Callable[[], None]) -> None:
    """A handler that the application sets later replaces ours."""
    global _pipe, _watching
    # Under gevent the thread would be a greenlet, which a busy one could keep from ever running.
    real_threads = isinstance(_thread.start_new_thread, BuiltinFunctionType)
    if _pipe or not (_possible and real_threads and is_fatal(signal.SIGTERM)):
        return
    with suppress(OSError, RuntimeError):  # out of descriptors or threads, or exiting
        pipe = os.pipe()
        os.set_blocking(pipe[1], False)
        _thread.start_new_thread(_await_signal, (pipe[0], last_chore))
        _pipe, _watching = pipe, True
        take_signal()


def take_signal() -> None:
    """Also after the application has set the default again, which removes our handler."""
    if _pipe and _watching and is_fatal(signal.SIGTERM):
        faulthandler.unregister(signal.SIGTERM)  # or it would believe that it still has the signal
        faulthandler.register(signal.SIGTERM, _pipe[1], all_threads=False)


def stand_still() -> None:
    """For a thread that must do no more, since without us the process would have ended by now."""
    while under_way:
        time.sleep(0.05)


def stop_watching() -> None:
    """From now on the signal acts at once."""
    global _watching
    _watching = False
    if _pipe and is_fatal(signal.SIGTERM):  # or else this would undo the application's handler
        faulthandler.unregister(signal.SIGTERM)


def _await_signal(pipe: int, last_chore: Callable[[], None]) -> None:
    global _pipe, under_way
    with suppress(OSError):
        under_way = bool(os.read(pipe, 1))
    stop_watching()
    if not under_way:  # the application has closed every descriptor
        _pipe = None
        return
    interval = sys.getswitchinterval()
    try:
        sys.setswitchinterval(1e-4)  # a busy application would starve delivery
        # In a thread of its own, so that not even a stuck log handler can hold up the end.
        chore = threading.Thread(target=last_chore, name="flightreel-exit", daemon=True)
        chore.start()
        chore.join(_GRACE_SECONDS)
    finally:
        os.kill(os.getpid(), signal.SIGTERM)
        # Still here: a handler has been set meanwhile, or native code had one all along.
        sys.setswitchinterval(interval)
        under_way = False


def _before_fork() -> None:
    """Until the child has let go of the pipe, a signal to it would end its parent."""
    watching = _pipe and is_fatal(signal.SIGTERM)
    _forking.blocked = watching and signal.SIGTERM not in signal.pthread_sigmask(
        signal.SIG_BLOCK, {signal.SIGTERM}
    )


def _after_fork() -> None:
    if getattr(_forking, "blocked", False):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})


def _in_child() -> None:
    global _pipe, under_way
    stop_watching()
    pipe, _pipe, under_way = _pipe, None, False
    for end in pipe or ():
        with suppress(OSError):
            os.close(end)
    _after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_in_child)
