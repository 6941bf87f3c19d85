"""Keeps what a step logs, and in a replay what it prints. No handler is added, and no level changes."""

import logging
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from flightreel.core import code_origin, faults, settings
from flightreel.integrations.hooks import Hook
from flightreel.recording.context import current_step, outside_run
from flightreel.recording.logs import Log

_SCALARS = (str, int, float, bool, bytes, type(None))
_MOST_MEMBERS = 100


class _Handling(threading.local):
    now = False
    """What a handler writes to stderr is kept already, as a log."""


_handling = _Handling()


def _call_handlers(call: Callable[..., None], logger: logging.Logger, record: logging.LogRecord) -> None:
    if (step := current_step()) is None or _handling.now:
        return call(logger, record)
    _handling.now = True
    try:
        call(logger, record)
    finally:
        _handling.now = False
    # Afterwards, so that what the host's filters have removed is gone, and its formatter's work is reused.
    try:
        if step.open and step.run.journal and _is_wanted(record):
            Log.of(step).add(step, str(record.levelname).lower(), str(record.name), _text(record))
    except Exception:
        faults.report("keeping a log")
    return None


def _is_wanted(record: logging.LogRecord) -> bool:
    """Below a warning, libraries log whole requests and the parameters of queries."""
    if outside_run.get() or not settings.current().record_logs or record.name == faults.logger.name:
        return False
    return (record.levelno or 0) >= logging.WARNING or code_origin.is_project_file(str(record.pathname))


def _text(record: logging.LogRecord) -> str:
    text = vars(record).get("message")
    if not isinstance(text, str):
        text = str(_inert(record.msg))
        if record.args:
            try:
                text %= _inert(record.args)
            except (TypeError, ValueError, KeyError):
                text += f" {_inert(record.args)}"
    if record.exc_text:
        return f"{text}\n{record.exc_text}"
    if isinstance(record.exc_info, tuple) and record.exc_info[1] is not None:
        return f"{text}\n{''.join(traceback.format_exception(record.exc_info[1]))}"
    return text


def _inert(value: Any, depth: int = 3) -> Any:
    """No handler has formatted the record, so no `__str__` of the application's may run for us either."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind in (tuple, list, dict) and depth and len(value) <= _MOST_MEMBERS:
        if kind is dict:
            return {_inert(key, 0): _inert(item, depth - 1) for key, item in value.items()}
        return kind(_inert(item, depth - 1) for item in value)
    return f"<{kind.__name__}>"


HOOKS = [Hook(logging.Logger, "callHandlers", _call_handlers)]


@contextmanager
def keeping_prints() -> Iterator[None]:
    """What is printed still reaches the real streams."""
    from wrapt import ObjectProxy

    class Stream(ObjectProxy):  # type: ignore[misc, type-arg, unused-ignore]
        _self_name: str

        def write(self, text: str) -> Any:
            written = self.__wrapped__.write(text)
            step = current_step()
            if step and step.open and text and type(text) is str and not (_handling.now or outside_run.get()):
                Log.of(step).write(step, self._self_name, text, threading.get_ident())
            return written

        def writelines(self, lines: Iterable[str]) -> None:
            for line in lines:
                self.write(line)

    names = ("stdout", "stderr") if settings.current().record_logs else ()
    streams = [Stream(getattr(sys, name)) for name in names]
    for name, stream in zip(names, streams, strict=True):
        stream._self_name = name
        if stream.__wrapped__ is not None:
            setattr(sys, name, stream)
    try:
        yield
    finally:
        for name, stream in zip(names, streams, strict=True):
            if getattr(sys, name) is stream:
                setattr(sys, name, stream.__wrapped__)
