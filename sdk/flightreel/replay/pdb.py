"""Opens pdb inside the chosen step, and again at its exception."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import TYPE_CHECKING, Any

from flightreel.core import code_origin
from flightreel.recording import current_step

if TYPE_CHECKING:
    from flightreel.replay.session import Session


@contextmanager
def attached(session: Session) -> Iterator[None]:
    """Stop in the first of the application's functions that the chosen step runs, on any thread."""
    import pdb

    waiting = True

    def watch(frame: FrameType, event: str, _: Any) -> Any:
        nonlocal waiting
        if not (waiting and session.reached and _is_application(frame, session) and _in_chosen_step(session)):
            return None
        waiting = False
        opened = pdb.Pdb(nosigint=True)
        opened.set_trace(frame)
        return opened.trace_dispatch

    earlier = sys.gettrace(), threading.gettrace()
    sys.settrace(watch)
    threading.settrace(watch)
    try:
        yield
    finally:
        sys.settrace(earlier[0])
        threading.settrace(earlier[1])


def post_mortem(error: BaseException) -> None:
    import bdb
    import pdb

    if error.__traceback__ and not isinstance(error, bdb.BdbQuit):
        print(f"{type(error).__name__}: {error}")
        opened = pdb.Pdb(nosigint=True)
        opened.reset()
        opened.interaction(None, error.__traceback__)


def _is_application(frame: FrameType, session: Session) -> bool:
    path, module = frame.f_code.co_filename, frame.f_globals.get("__name__")
    return not path.startswith("<") and code_origin.is_project(module, path, session.job.graph.module)


def _in_chosen_step(session: Session) -> bool:
    step = current_step()
    while step and session.target and not session.is_target(step.recorded):
        step = step.parent
    return step is not None
