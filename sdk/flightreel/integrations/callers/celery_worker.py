"""The tasks that a Celery worker runs."""

from typing import Any

from celery.app import trace

from flightreel.integrations.hooks import Hook
from flightreel.recording.trace_context import called_by


def _build_tracer(build: Any, /, *args: Any, **kwargs: Any) -> Any:
    run = build(*args, **kwargs)

    def linked(uuid: str, args: Any, kwargs: Any, request: Any = None) -> Any:
        with called_by(request):
            return run(uuid, args, kwargs, request)

    return linked


HOOKS = [Hook(trace, "build_tracer", _build_tracer)]
