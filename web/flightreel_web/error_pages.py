"""Shows problems as pages. Requests to the API keep their problem documents."""

import logging
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlsplit

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from flightreel_collector.api.guard import VISIT
from flightreel_collector.errors import Problem
from flightreel_web.links import local_path, url_for
from flightreel_web.rendering import is_fragment, redirect, render

_log = logging.getLogger(__name__)

API_PREFIXES = ("/api/", "/v1/", "/eino/", "/healthz", "/readyz", "/metrics", "/openapi.json")

ADVICE = {
    401: ("Sign in to continue", "Your sign-in has ended, or you have not signed in yet."),
    403: ("You cannot do that here", "An admin can change your role."),
    404: ("Not found", "Check that the link is whole, or search the runs."),
    422: ("That request does not fit", "Correct it, or start again without the filters."),
    500: ("Something went wrong on the server", "The server's log has the details."),
    503: ("The database is not answering", "Nothing is lost. Try again in a moment."),
}


def show_errors_as_pages(app: FastAPI) -> None:
    for kind in (Problem, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(kind, _handler(app.exception_handlers.get(kind)))


def _handler(for_api: Any) -> Any:
    async def handle(request: Request, error: Exception) -> Response:
        if not local_path(request).startswith(API_PREFIXES):
            return await run_in_threadpool(error_page, request, error)
        if for_api is None:
            raise error
        response: Response = await for_api(request, error)
        return response

    return handle


def error_page(request: Request, error: Exception) -> Response:
    status, cause = _describe(error)
    if (
        status == 401
        and request.method == "GET"
        and "text/html" in request.headers.get("accept", "")
        and not is_fragment(request)
    ):
        return redirect(request, "/sign-in", next=_address(local_path(request), request.url.query))
    who = request.scope[VISIT].who if status == 403 else None
    if status == 503 and (visit := request.scope.get(VISIT)) and not visit.who:
        _log.warning("%s", cause)  # it may name the database's host, which is not for strangers
        cause = ""
    title, advice = ADVICE.get(status, (HTTPStatus(status).phrase, ""))
    # What htmx asked for stays as it is, and the cause appears above the page.
    template = "toast.html" if is_fragment(request) else "error.html"
    response = render(
        request, who, template, status=status, code=status, title=title, cause=cause, advice=advice
    )
    if is_fragment(request):
        response.headers.update({"HX-Retarget": "#toasts", "HX-Reswap": "innerHTML"})
        if status == 401:
            page = urlsplit(request.headers.get("hx-current-url", ""))
            came_from = page.path.removeprefix(url_for(request, "")) + (page.query and f"?{page.query}")
            response.headers["HX-Redirect"] = url_for(request, "/sign-in", next=came_from)
    return response


def _address(path: str, query: str) -> str:
    return quote(path) + (query and f"?{query}")


def _describe(error: Exception) -> tuple[int, str]:
    if isinstance(error, Problem):
        return error.status, str(error)
    if isinstance(error, RequestValidationError):
        return 422, " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
    if isinstance(error, HTTPException):
        cause = "There is no page at this address." if error.status_code == 404 else error.__cause__
        return error.status_code, str(cause or "")
    return 500, ""
