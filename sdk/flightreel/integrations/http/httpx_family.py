"""httpx and httpx2, which share one design."""

from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any

from flightreel import calls
from flightreel.core.spanformat import Kind
from flightreel.integrations.hooks import Hook
from flightreel.integrations.http import recognition
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.reply import Reply
from flightreel.recording import current_step


class _Tap:
    """Stands in a response for its stream."""

    def __init__(self, stream: Any, reply: Reply) -> None:
        self._stream, self._reply = stream, reply

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("_stream"), name)


class _SyncTap(_Tap):
    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._stream:
                self._reply.feed(chunk)
                yield chunk
        except BaseException as error:
            self._reply.end(complete=False, error=error)
            raise
        self._reply.end(complete=True)

    def close(self) -> None:
        self._stream.close()
        self._reply.end(complete=False)


class _AsyncTap(_Tap):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        chunks = aiter(self._stream)
        try:
            async for chunk in chunks:
                self._reply.feed(chunk)
                yield chunk
        except BaseException as error:
            self._reply.end(complete=False, error=error)
            if hasattr(chunks, "aclose"):
                await chunks.aclose()
            raise
        self._reply.end(complete=True)

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._reply.end(complete=False)


def _headers(request: Any) -> dict[str, str]:
    """Much quicker than the library's own mapping."""
    return {name.lower().decode("latin-1"): value.decode("latin-1") for name, value in request.headers.raw}


def _bare(hooked: Any) -> Any:
    """For a transport that is used without a client. Below a client, the request is a step already."""

    def handle(send: Any, transport: Any, request: Any) -> Any:
        step = current_step()
        return (
            send(transport, request) if step and step.kind is Kind.HTTP else hooked(send, transport, request)
        )

    return handle


class Adapter:
    """Hooks each hop of a request, below authentication and redirects and above any transport."""

    def __init__(self, library: Any) -> None:
        self._library = library
        self._sync_tap = type("Stream", (_SyncTap, library.SyncByteStream), {})
        self._async_tap = type("AsyncStream", (_AsyncTap, library.AsyncByteStream), {})

    def hooks(self) -> list[Hook]:
        library = self._library
        return [
            Hook(library.Client, "_send_single_request", self._send, "request"),
            Hook(library.AsyncClient, "_send_single_request", self._asend, "request"),
            Hook(library.HTTPTransport, "handle_request", _bare(self._send), "request"),
            Hook(library.AsyncHTTPTransport, "handle_async_request", _bare(self._asend), "request"),
        ]

    def _send(self, send: Any, client: Any, request: Any) -> Any:
        if not (calls.is_intercepted(Kind.HTTP) and (call := calls.describe(self._describe, request))):
            return send(client, request)
        response: Any = None

        def invoke(_: Any) -> Reply:
            nonlocal response
            response = send(client, self._as_edited(call, request))
            return self._tapped(response, self._sync_tap, response.read)

        reply = calls.run(call, invoke)
        return response if reply.live else self._made_from(reply, client, request)

    async def _asend(self, send: Any, client: Any, request: Any) -> Any:
        if not (calls.is_intercepted(Kind.HTTP) and (call := calls.describe(self._describe, request))):
            return await send(client, request)
        response: Any = None

        async def invoke(_: Any) -> Reply:
            nonlocal response
            response = await send(client, self._as_edited(call, request))
            return self._tapped(response, self._async_tap, response.aread)

        reply = await calls.arun(call, invoke)
        return response if reply.live else self._made_from(reply, client, request)

    def _describe(self, request: Any) -> Exchange | None:
        body = b"".join(request.stream) if isinstance(request.stream, self._library.ByteStream) else None
        return recognition.describe(
            OutgoingRequest(request.method, str(request.url), _headers(request), body)
        )

    def _as_edited(self, call: Exchange, request: Any) -> Any:
        if (sent := call.edited()) is None:
            return request
        headers, body = request.headers.copy(), {"stream": request.stream}
        if sent.body is not None:
            body = {"content": sent.body}
            for name in ("content-length", "transfer-encoding"):
                headers.pop(name, None)
        return self._library.Request(
            sent.method, sent.url, headers=headers, extensions=request.extensions, **body
        )

    def _tapped(self, response: Any, tap: Any, read_all: Any) -> Reply:
        headers = response.headers.multi_items()
        reply = Reply(response.status_code, headers)
        reply.read_all = read_all
        if hasattr(response, "_content"):  # a transport that hands over the body at once
            reply.feed(response.content)
            reply.end(complete=True)
            return reply
        if encoding := [pair for pair in headers if pair[0] == "content-encoding"]:
            reply.unpack = lambda raw: self._unpacked(raw, encoding)
        response.stream = tap(response.stream, reply)
        return reply

    def _unpacked(self, raw: bytes, encoding: list[tuple[str, str]]) -> bytes:
        chunks: list[bytes] = []
        packed = self._library.Response(200, headers=encoding, stream=self._library.ByteStream(raw))
        with suppress(self._library.DecodingError):  # the application stopped reading half way
            chunks.extend(packed.iter_bytes())
        return b"".join(chunks)

    def _made_from(self, reply: Reply, client: Any, request: Any) -> Any:
        response = self._library.Response(
            reply.status,
            headers=[(name.encode(), value.encode()) for name, value in reply.wire_headers()],
            stream=self._library.ByteStream(reply.body),
            request=request,
            default_encoding=getattr(client, "_default_encoding", "utf-8"),
        )
        response.elapsed = timedelta()
        return response
