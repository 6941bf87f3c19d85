"""URLs of pages and assets. Each keeps the root path that the current request came through."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from fastapi import Request

from flightreel_web.assets import current_version

_request: ContextVar[Request] = ContextVar("request")


@contextmanager
def relative_to(request: Request) -> Iterator[None]:
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)


def url_for(request: Request, path: str, /, **query: Any) -> str:
    """`path` under the root path. Empty parameters are left out, and a list repeats its name."""
    given = {name: _as_parameter(value) for name, value in query.items() if value not in (None, "", [])}
    root: str = request.scope.get("root_path", "")
    return root.rstrip("/") + path + ("?" + urlencode(given, doseq=True, safe=":") if given else "")


def _as_parameter(value: Any) -> Any:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    return str(value).lower() if isinstance(value, bool) else value


def local_path(request: Request) -> str:
    """The request's path without the root path."""
    path: str = request.scope["path"]
    return path.removeprefix(request.scope.get("root_path", "").rstrip("/"))


def url(path: str, /, **query: Any) -> str:
    return url_for(_request.get(), path, **query)


def url_with(path: str | None = None, /, **changes: Any) -> str:
    """This page, or `path`, with this page's parameters and some changed. `None` removes one."""
    request = _request.get()
    query = {name: value for name, value in request.query_params.items() if name != "cursor"}
    return url_for(request, path or local_path(request), **query | changes)


def static(name: str) -> str:
    return url(f"/static/{current_version()}/{name}")


def run_url(run_id: str, step_id: str | None = None, /, **query: Any) -> str:
    return url(f"/runs/{run_id}/steps/{step_id}" if step_id else f"/runs/{run_id}", **query)


def thread_url(thread_id: str) -> str:
    # In the query, because applications choose thread ids, and "a/../b" would not survive as a path.
    return url("/thread", id=thread_id)
