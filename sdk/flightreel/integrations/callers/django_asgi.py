"""Django's requests under ASGI."""

from django.core.handlers.asgi import ASGIHandler

from flightreel.integrations.callers.protocols import asgi
from flightreel.integrations.hooks import Hook

HOOKS = [Hook(ASGIHandler, "handle", asgi, "scope")]
