"""Carries the current step into threads and thread pools, which start with an empty context.

Only our own variable travels: the application's context variables behave as they always do.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any

from flightreel.core import faults
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.integrations import job_queues, workers
from flightreel.integrations.hooks import Hook
from flightreel.recording.context import current_step, run_under

STARTED: Slot[list[threading.Thread | Future[Any]]] = Slot()
"""In a replay's session: the threads and the jobs that its steps have started."""


def _start(start: Callable[..., None], thread: threading.Thread) -> None:
    if step := current_step():
        own, run = vars(thread).get("run"), thread.run
        shared = False
        with faults.guard("looking at a new thread"):
            # A replay has its process to itself, so every job is its own.
            shared = this_process.replay is None and workers.is_worker(thread)

        def run_once() -> None:
            if own is None:
                del thread.run
            else:
                vars(thread)["run"] = own
            job_queues.started_by.set(step)
            run_under(None if shared else step, run)

        vars(thread)["run"] = run_once
    start(thread)
    if step and this_process.replay:
        this_process.replay.slots.setdefault(STARTED, []).append(thread)


def _submit(
    submit: Callable[..., Any], pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any
) -> Any:
    step = current_step()
    # Subinterpreters pickle what they are given, and share nothing with us.
    if step is None or type(pool).__name__ == "InterpreterPoolExecutor":
        return submit(pool, function, *args, **kwargs)
    # A worker that this call starts will serve other runs too, so it must not inherit the step.
    future = run_under(None, submit, pool, partial(run_under, step, function), *args, **kwargs)
    if this_process.replay:
        this_process.replay.slots.setdefault(STARTED, []).append(future)
    return future


HOOKS = [
    Hook(threading.Thread, "start", _start),
    Hook(ThreadPoolExecutor, "submit", _submit),
    *job_queues.HOOKS,
]
