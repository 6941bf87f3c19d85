"""Every error as an RFC 9457 problem document."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from flightreel_collector.errors import Problem

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}, 503: {"Retry-After": "2"}}
_MAX_ERRORS = 10


class FieldError(BaseModel):
    field: str
    detail: str


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    errors: list[FieldError] | None = None


_DOCUMENTED = {
    "description": "A problem document",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}},
}
RESPONSES: dict[int | str, dict[str, Any]] = {
    "4XX": _DOCUMENTED,
    "5XX": _DOCUMENTED | {"model": ProblemDocument},
}


def problem_response(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    errors: list[FieldError] | None = None,
) -> Response:
    document = ProblemDocument(
        title=HTTPStatus(status).phrase, status=status, detail=_encodable(detail), errors=errors
    )
    headers = {**_HEADERS.get(status, {}), **(headers or {})}
    return Response(document.model_dump_json(exclude_none=True), status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(Problem)
    async def refused(request: Request, error: Problem) -> Response:
        return problem_response(error.status, str(error))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> Response:
        detail = error.detail
        if error.status_code in (404, 405) and detail == HTTPStatus(error.status_code).phrase:
            detail = f"There is no {request.method} {request.scope['path']}."
        return problem_response(error.status_code, detail, error.headers)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        errors = [_field_error(each) for each in error.errors()[:_MAX_ERRORS]]
        detail = " ".join(f"{each.field}: {each.detail}." for each in errors)
        return problem_response(422, detail, errors=errors)

    @app.exception_handler(Exception)
    async def broken(request: Request, error: Exception) -> Response:
        return problem_response(500, "The collector hit a bug. Its log has the traceback.")


def _field_error(error: Mapping[str, Any]) -> FieldError:
    if error["type"] == "json_invalid":
        return FieldError(field="body", detail=f"Not JSON at character {error['loc'][-1]}")
    field = ".".join(map(str, error["loc"][1:] or error["loc"]))
    detail = error["msg"].removeprefix("Value error, ").rstrip(".")
    return FieldError(field=_encodable(field), detail=_encodable(detail))


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
