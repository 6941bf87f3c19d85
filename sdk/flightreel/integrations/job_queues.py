"""A thread or task that one run started belongs to that run only while it works on that run's jobs."""

import queue
import sys
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from flightreel.core import code_origin, faults
from flightreel.core.context_variables import ContextVar
from flightreel.integrations import workers
from flightreel.integrations.hooks import Hook
from flightreel.recording import LiveStep
from flightreel.recording.context import current_step, entered

started_by: ContextVar[LiveStep | None] = ContextVar("flightreel.started_by", default=None)
"""The step that started this thread or task."""

_PLUMBING = frozenset(
    {"flightreel.integrations.hooks", "queue", "asyncio.queues", "asyncio.tasks", "asyncio.taskgroups"}
)
_MOST_WAITING = 100_000
_senders: WeakKeyDictionary[Any, dict[int, list[str]]] = WeakKeyDictionary()
"""Of each queue: the runs that put its waiting items, by the item's identity. Items are not wrapped."""


def _put(put: Callable[..., None], jobs: Any, item: Any, *args: Any, **kwargs: Any) -> None:
    if (step := current_step()) and _carries_jobs(jobs):
        waiting = _senders.setdefault(jobs, {})
        if len(waiting) > _MOST_WAITING:  # they were taken some other way
            waiting.clear()
        waiting.setdefault(id(item), []).append(step.run.id)
    put(jobs, item, *args, **kwargs)


def _get(get: Callable[..., Any], jobs: Any, *args: Any, **kwargs: Any) -> Any:
    item, starter = get(jobs, *args, **kwargs), started_by.get()
    if (starter or _senders) and _carries_jobs(jobs):
        with faults.guard("following a job through a queue"):
            sender = _sender(jobs, item)
            top = entered.get()
            between_jobs = top is None or top[0] is starter
            if starter and between_jobs and not starter.run.is_replay and workers.in_loop(_caller()):
                entered.set((starter, None) if sender == starter.run.id else None)
    return item


def _sender(jobs: Any, item: Any) -> str | None:
    waiting = _senders.get(jobs, {})
    if not (runs := waiting.get(id(item))):
        return None
    if len(runs) == 1:
        del waiting[id(item)]
    return runs.pop(0)


def _caller() -> Any:
    frame: Any = sys._getframe(2)
    while frame and frame.f_globals.get("__name__") in _PLUMBING:
        frame = frame.f_back
    return frame


def _carries_jobs(jobs: Any) -> bool:
    """A stack is how libraries pool their connections."""
    return type(jobs).__hash__ is not None and not isinstance(jobs, queue.LifoQueue)


def _create_task(create: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """A framework's own tasks carry out the step, whatever they take from a queue."""
    if (step := current_step()) is None:
        return create(*args, **kwargs)
    frame = _caller()
    is_frameworks = frame is None or code_origin.is_library(frame.f_code.co_filename)
    starter = None if is_frameworks else step
    if started_by.get() is starter:
        return create(*args, **kwargs)
    token = started_by.set(starter)
    try:
        return create(*args, **kwargs)
    finally:
        started_by.reset(token)


HOOKS = [Hook(queue.Queue, "put", _put, "item"), Hook(queue.Queue, "get", _get)]


def asyncio_hooks() -> list[Hook]:
    import asyncio

    return [
        Hook(asyncio.Queue, "put_nowait", _put, "item"),
        Hook(asyncio.Queue, "get_nowait", _get),
        Hook(asyncio.BaseEventLoop, "create_task", _create_task),
    ]
