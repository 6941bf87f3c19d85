"""The requests of aiohttp's server."""

from typing import Any

from aiohttp.web_app import Application

from flightreel.integrations.hooks import Hook
from flightreel.recording.trace_context import called_by


async def _handle(serve: Any, app: Application, request: Any, /, *args: Any, **kwargs: Any) -> Any:
    with called_by(request.headers):
        return await serve(app, request, *args, **kwargs)


HOOKS = [Hook(Application, "_handle", _handle, "request")]
