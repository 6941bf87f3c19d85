"""Wrappers for any ASGI or WSGI application."""

from collections.abc import Callable
from typing import Any

from flightreel.recording.trace_context import HEADER, called_by

_NAME = HEADER.encode()


async def asgi(serve: Callable[..., Any], app: Any, /, *args: Any, **kwargs: Any) -> Any:
    scope = args[0] if args else kwargs["scope"]
    given = next((value for name, value in scope.get("headers", ()) if name == _NAME), None)
    with called_by({HEADER: given}):
        return await serve(app, *args, **kwargs)


def wsgi(serve: Callable[..., Any], app: Any, /, *args: Any, **kwargs: Any) -> Any:
    with called_by({HEADER: (args[0] if args else kwargs["environ"]).get("HTTP_TRACEPARENT")}):
        return serve(app, *args, **kwargs)
