"""Counts and logs requests by their route's pattern. A path or a query may hold a secret or a user's text."""

import logging
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flightreel_collector.observability import metrics

_log = logging.getLogger(__name__)


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, answered = time.perf_counter(), False

        async def observe_and_send(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                _observe(scope, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            with metrics.open_requests.track_inprogress():
                await self._app(scope, receive, observe_and_send)
        except Exception:
            if not answered:
                _observe(scope, 500, time.perf_counter() - began)
            raise


def _observe(scope: Scope, status: int, seconds: float) -> None:
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    route = getattr(scope.get("route"), "path", "other")
    metrics.requests.labels(method, route, status).inc()
    metrics.response_seconds.labels(method, route).observe(seconds)
    level = logging.WARNING if status >= 500 else logging.INFO if status >= 400 else logging.DEBUG
    if _log.isEnabledFor(level):
        client = scope["client"][0] if scope.get("client") else None
        facts = {"method": method, "route": route, "status": status, "client": client}
        _log.log(level, "request", extra=facts | {"ms": round(seconds * 1000, 1)})
