"""The handlers of `logging` that send elsewhere. A replay's logs are kept with its steps, and page nobody."""

from logging import handlers
from typing import Any

from flightreel.integrations.effects.effect import guarding
from flightreel.integrations.hooks import Hook


def _emit(emit: Any, /, *args: Any, **kwargs: Any) -> None:
    if not guarding():
        emit(*args, **kwargs)


HOOKS = [
    Hook(handler, "emit", _emit)
    for handler in (
        handlers.SMTPHandler,
        handlers.HTTPHandler,
        handlers.SocketHandler,
        handlers.SysLogHandler,
    )
]
