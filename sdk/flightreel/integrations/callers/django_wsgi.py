"""Django's requests under WSGI."""

from django.core.handlers.wsgi import WSGIHandler

from flightreel.integrations.callers.protocols import wsgi
from flightreel.integrations.hooks import Hook

HOOKS = [Hook(WSGIHandler, "__call__", wsgi, "environ")]
