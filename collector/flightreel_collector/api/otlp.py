"""OTLP over HTTP."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute
from google.protobuf.json_format import MessageToJson
from google.protobuf.message import Message
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from flightreel_collector.api import CollectorDep, intake
from flightreel_collector.api.guard import Permission, Producer, Rule
from flightreel_collector.errors import Problem, Unauthenticated, Unavailable
from flightreel_collector.otlp.decode import JSON, PROTOBUF, media_type
from flightreel_collector.otlp.limits import MAX_BODY, Malformed, too_many_bytes
from flightreel_collector.otlp.status import bugs_as_problems, is_retryable, status_of

BODY_SECONDS = 120
"""A sender that stalls gives its share of memory back after this long."""

# Not the pool that serves reads: a flood of spans must not keep the dashboard waiting.
_workers = ThreadPoolExecutor(intake.WORKERS, thread_name_prefix="otlp")
_PRODUCER = Rule(Permission.INGEST)


class OtlpRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return _answer


class Shortcut:
    """Takes exports past FastAPI's routing, which is a tenth of what a small one costs."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if route := export_route(scope):
            scope["route"] = route
            response = await _answer(Request(scope, receive))
            await response(scope, receive, send)
        else:
            await self._app(scope, receive, send)


def export_route(scope: Scope) -> OtlpRoute | None:
    if scope["type"] != "http" or scope["method"] != "POST":
        return None
    return _ROUTES.get(scope["path"].removeprefix(scope.get("root_path", "")))


async def _answer(request: Request) -> Response:
    """Answers every refusal, the guard's included, as OTLP prescribes."""
    try:
        with bugs_as_problems():
            return await export_traces(request, request.app.state.collector, await _PRODUCER(request))
    except Problem as problem:
        response = _encoded(request, status_of(problem), problem.status)
        if is_retryable(problem):
            response.headers["Retry-After"] = str(intake.RETRY_SECONDS)
        elif isinstance(problem, Unauthenticated):
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


router = APIRouter(route_class=OtlpRoute, tags=["OTLP"])

_CONTENT = {
    PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
    JSON: {"schema": {"type": "object"}},
}
_ANSWERS = {
    200: "Stored, apart from the spans that `partialSuccess` counts.",
    400: "Malformed. Nothing was stored.",
    401: "The key is missing or wrong.",
    403: "The key may not send spans.",
    413: "Too large. Nothing was stored.",
    415: "An unknown Content-Type or Content-Encoding.",
    500: "A bug in the collector. Nothing was stored.",
    503: "Busy, or the database does not take spans. Send again after `Retry-After`.",
}


# Exporters do not follow redirects, so a trailing slash has a route of its own.
@router.post("/api/public/otel/v1/traces/", include_in_schema=False)
@router.post("/api/public/otel/v1/traces", include_in_schema=False)  # where Langfuse's SDKs post
@router.post("/v1/traces/", include_in_schema=False)
@router.post(
    "/v1/traces",
    response_class=Response,
    responses={status: {"description": text, "content": _CONTENT} for status, text in _ANSWERS.items()},
    openapi_extra={"requestBody": {"required": True, "content": _CONTENT}},
)
async def export_traces(request: Request, collector: CollectorDep, who: Producer) -> Response:
    """Stores an OTLP `ExportTraceServiceRequest`, plain or compressed with gzip, deflate or zstd."""
    headers = request.headers
    with intake.Reservation() as reservation:
        body = await _body(request, reservation)
        response = await asyncio.get_running_loop().run_in_executor(
            _workers,
            intake.export,
            collector,
            who,
            body,
            headers.get("content-type"),
            headers.get("content-encoding"),
        )
    return _encoded(request, response, 200)


_ROUTES = {route.path: route for route in router.routes if isinstance(route, OtlpRoute)}


async def _body(request: Request, reservation: intake.Reservation) -> bytes:
    if int(request.headers.get("content-length", 0)) > MAX_BODY:
        raise too_many_bytes()
    chunks: list[bytes] = []
    size = 0
    try:
        async with asyncio.timeout(BODY_SECONDS):
            async for chunk in request.stream():
                size += len(chunk)
                if size > MAX_BODY:
                    raise too_many_bytes()
                reservation.grow(len(chunk))
                chunks.append(chunk)
    except TimeoutError:
        raise Unavailable(f"The body did not arrive within {BODY_SECONDS} seconds.") from None
    except ClientDisconnect:
        raise Malformed("The connection closed before the body ended.") from None
    return b"".join(chunks)


def _encoded(request: Request, message: Message, status: int) -> Response:
    if media_type(request.headers.get("content-type")) == JSON:
        return Response(MessageToJson(message, indent=None), status, media_type=JSON)
    return Response(message.SerializeToString(), status, media_type=PROTOBUF)
