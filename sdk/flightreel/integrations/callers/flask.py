"""Flask's requests."""

from flask.app import Flask

from flightreel.integrations.callers.protocols import wsgi
from flightreel.integrations.hooks import Hook

HOOKS = [Hook(Flask, "wsgi_app", wsgi, "environ")]
