"""The tasks that a run sends to Celery. A broker is the application's own, so it needs no `propagate_to`."""

from typing import Any

from celery.app.base import Celery

from flightreel.integrations.hooks import Hook
from flightreel.recording.trace_context import host_span, trace_headers


def _send_task(send: Any, app: Celery, /, *args: Any, **options: Any) -> Any:
    if not host_span() and (ours := trace_headers()):
        options["headers"] = ours | (options.get("headers") or {})
    return send(app, *args, **options)


HOOKS = [Hook(Celery, "send_task", _send_task)]
