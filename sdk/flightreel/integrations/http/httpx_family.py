"""httpx and httpx2, which share one design."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from flightreel.debugging.drive import adrive, drive
from flightreel.integrations.hooks import Hook, Needs
from flightreel.integrations.http import sending
from flightreel.integrations.http.exchange import OutgoingRequest
from flightreel.integrations.http.reply import Reply
from flightreel.wire.response import HTTP_1_1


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


class _Served:
    """The stream of a served response."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        for index, chunk in enumerate([*self._reply.chunks, b""]):
            drive(self._reply.before_chunk(index))
            if chunk:
                yield chunk

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for index, chunk in enumerate([*self._reply.chunks, b""]):
            if not chunk:
                await adrive(self._reply.silence())
            await adrive(self._reply.before_chunk(index))
            if chunk:
                yield chunk

    def close(self) -> None:
        self._reply.close()

    async def aclose(self) -> None:
        self._reply.close()


class _Answered:
    """Stands for a client and its transport, so that the client's own code takes cookies, times and logs."""

    def __init__(self, client: Any, response: Any) -> None:
        self._client, self._response = client, response

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name)

    def _transport_for_url(self, _url: Any) -> Any:
        return self

    def handle_request(self, _request: Any) -> Any:
        return self._response

    async def handle_async_request(self, _request: Any) -> Any:
        return self._response


def _bare(hooked: Any) -> Any:
    """For a transport that is used without a client."""

    def handle(send: Any, transport: Any, request: Any) -> Any:
        return send(transport, request) if sending.under_way.get() else hooked(send, transport, request)

    return handle


class Adapter:
    """Hooks each hop of a request, below authentication and redirects and above any transport."""

    def __init__(self, library: Any) -> None:
        self._library = library
        self._sync_tap = type("Stream", (_SyncTap, library.SyncByteStream), {})
        self._async_tap = type("AsyncStream", (_AsyncTap, library.AsyncByteStream), {})
        self._served = type("Stream", (_Served, library.SyncByteStream, library.AsyncByteStream), {})

    def hooks(self) -> list[Hook | Needs]:
        library = self._library
        return [
            Hook(library.Client, "_send_single_request", self._send, "request"),
            Hook(library.AsyncClient, "_send_single_request", self._asend, "request"),
            Hook(library.HTTPTransport, "handle_request", _bare(self._send), "request"),
            Hook(library.AsyncHTTPTransport, "handle_async_request", _bare(self._asend), "request"),
            Needs(library.Client, "_transport_for_url"),
        ]

    def _send(self, original: Any, client: Any, request: Any) -> Any:
        if not (call := sending.intercept(self._describe, request)):
            return original(client, request)
        response: Any = None

        def send(instead: OutgoingRequest | None) -> Reply:
            nonlocal response
            response = original(client, self._changed(request, instead))
            return self._tapped(response, self._sync_tap, response.read)

        reply = sending.run(call, send)
        if reply.live:
            return response
        response = self._made_from(reply, request)
        is_client = isinstance(client, self._library.Client)
        return original(_Answered(client, response), request) if is_client else response

    async def _asend(self, original: Any, client: Any, request: Any) -> Any:
        if not (call := sending.intercept(self._describe, request)):
            return await original(client, request)
        response: Any = None

        async def send(instead: OutgoingRequest | None) -> Reply:
            nonlocal response
            response = await original(client, self._changed(request, instead))
            return self._tapped(response, self._async_tap, response.aread)

        reply = await sending.arun(call, send)
        if reply.live:
            return response
        response = self._made_from(reply, request)
        is_client = isinstance(client, self._library.AsyncClient)
        return await original(_Answered(client, response), request) if is_client else response

    def _describe(self, request: Any) -> OutgoingRequest:
        body = b"".join(request.stream) if isinstance(request.stream, self._library.ByteStream) else None
        # Much quicker than the library's own mapping.
        headers = {
            name.lower().decode("latin-1"): value.decode("latin-1") for name, value in request.headers.raw
        }
        return OutgoingRequest(request.method, str(request.url), headers, body)

    def _changed(self, request: Any, sent: OutgoingRequest | None) -> Any:
        if sent is None:
            return request
        headers = request.headers.copy()
        sent.change_headers(headers)
        stream = request.stream if sent.body is None else self._library.ByteStream(sent.body)
        changed = self._library.Request(
            sent.method, sent.url, headers=headers, stream=stream, extensions=request.extensions
        )
        if sent.body is not None:
            changed.read()
        return changed

    def _tapped(self, response: Any, tap: Any, read_all: Any) -> Reply:
        lines = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in response.headers.raw]
        about = response.extensions
        reason, version = about.get("reason_phrase"), about.get("http_version")
        reply = Reply(
            response.status_code,
            lines,
            None,
            None if reason is None else reason.decode("latin-1"),
            version.decode() if version else HTTP_1_1,
        )
        reply.read_all = read_all
        if hasattr(response, "_content"):  # a transport that hands over the body at once
            reply.decompressed = True
            reply.feed(response.content)
            reply.end(complete=True)
        else:
            response.stream = tap(response.stream, reply)
        return reply

    def _made_from(self, reply: Reply, request: Any) -> Any:
        return self._library.Response(
            reply.status,
            headers=[(name.encode(), _raw(value)) for name, value in reply.lines],
            stream=self._served(reply),
            request=request,
            extensions={"reason_phrase": _raw(reply.reason), "http_version": _raw(reply.version)},
        )


def _raw(text: str) -> bytes:
    try:
        return text.encode("latin-1")
    except UnicodeEncodeError:  # a person wrote it
        return text.encode()
