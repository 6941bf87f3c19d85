"""The HTTP client that DSPy brings along, which writes to sockets itself."""

import dataclasses
from collections.abc import AsyncIterator, Iterator
from typing import Any

from dspy._vendor.lm15 import transports

from flightreel.debugging.drive import adrive, drive
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.http import sending
from flightreel.integrations.http.exchange import OutgoingRequest
from flightreel.integrations.http.reply import Reply


def _describe(request: Any) -> OutgoingRequest:
    headers = {name.lower(): value for name, value in request.headers}
    return OutgoingRequest(request.method, request.url, headers, request.body)


def _changed(request: Any, sent: OutgoingRequest | None) -> Any:
    if sent is None:
        return request
    headers = {name.lower(): value for name, value in request.headers if name.lower() != "content-length"}
    sent.change_headers(headers)
    body = request.body if sent.body is None else sent.body
    return dataclasses.replace(
        request, method=sent.method, url=sent.url, headers=list(headers.items()), body=body
    )


def _tapped(response: Any, passing: Any) -> Reply:
    reply = Reply(response.status, response.headers, None, response.reason, response.http_version)
    chunks, release = response._chunks, response._release

    def released(consumed: bool) -> Any:
        reply.end(complete=consumed)
        return release(consumed)

    response._chunks, response._release = passing(chunks, reply), released
    reply.read_all, reply.decompressed = response.read, True
    return reply


def _passing(chunks: Iterator[bytes], reply: Reply) -> Iterator[bytes]:
    try:
        for chunk in chunks:
            reply.feed(chunk)
            yield chunk
    except Exception as error:
        reply.end(complete=False, error=error)
        raise


async def _apassing(chunks: AsyncIterator[bytes], reply: Reply) -> AsyncIterator[bytes]:
    try:
        async for chunk in chunks:
            reply.feed(chunk)
            yield chunk
    except Exception as error:
        reply.end(complete=False, error=error)
        raise


def _served(cls: Any, reply: Reply, chunks: Any, release: Any) -> Any:
    head = {
        "status": reply.status,
        "reason": reply.reason,
        "headers": reply.lines,
        "http_version": reply.version,
    }
    return cls(**head, chunks=chunks, release=release)


def _stream(original: Any, transport: Any, request: Any) -> Any:
    if not (call := sending.intercept(_describe, request)):
        return original(transport, request)
    response: Any = None

    def send(instead: OutgoingRequest | None) -> Reply:
        nonlocal response
        response = original(transport, _changed(request, instead))
        return _tapped(response, _passing)

    def chunks() -> Iterator[bytes]:
        for index, chunk in enumerate([*reply.plain_chunks, b""]):
            drive(reply.before_chunk(index if chunk else len(reply.chunks)))
            yield chunk

    reply = sending.run(call, send)
    return (
        response
        if reply.live
        else _served(transports.TransportResponse, reply, chunks(), lambda _: reply.close())
    )


async def _astream(original: Any, transport: Any, request: Any) -> Any:
    if not (call := sending.intercept(_describe, request)):
        return await original(transport, request)
    response: Any = None

    async def send(instead: OutgoingRequest | None) -> Reply:
        nonlocal response
        response = await original(transport, _changed(request, instead))
        return _tapped(response, _apassing)

    async def chunks() -> AsyncIterator[bytes]:
        for index, chunk in enumerate([*reply.plain_chunks, b""]):
            await adrive(reply.before_chunk(index if chunk else len(reply.chunks)))
            yield chunk

    async def release(_consumed: bool) -> None:
        reply.close()

    reply = await sending.arun(call, send)
    return response if reply.live else _served(transports.AsyncTransportResponse, reply, chunks(), release)


HOOKS = [
    Hook(transports.StdlibTransport, "stream", _stream, "request"),
    Hook(transports.StdlibAsyncTransport, "_do_stream", _astream, "request"),
    Needs(transports.TransportResponse, "_chunks _release"),
    Needs(transports.AsyncTransportResponse, "_chunks _release"),
]
