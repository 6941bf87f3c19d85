"""Starlette and FastAPI, at the middleware that every application has outermost."""

from starlette.middleware.errors import ServerErrorMiddleware

from flightreel.integrations.callers.protocols import asgi
from flightreel.integrations.hooks import Hook

HOOKS = [Hook(ServerErrorMiddleware, "__call__", asgi, "scope")]
