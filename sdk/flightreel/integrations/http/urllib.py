"""The standard library's `urlopen`, once for each hop of a request."""

import http.client
import io
from types import SimpleNamespace
from typing import Any
from urllib.request import AbstractHTTPHandler, Request

from flightreel import calls
from flightreel.core.spanformat import Kind
from flightreel.integrations.hooks import Hook
from flightreel.integrations.http import exchange, recognition
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.reply import Reply


class HTTPResponse(http.client.HTTPResponse):
    """Tells its `Reply` what the application reads."""

    _reply: Reply
    _reading = False

    def read(self, amt: int | None = None) -> bytes:
        return self._passing(super().read, amt)  # type: ignore[no-any-return]

    def read1(self, n: int = -1) -> bytes:
        return self._passing(super().read1, n)  # type: ignore[no-any-return]

    def readline(self, limit: int = -1) -> bytes:  # type: ignore[override]
        return self._passing(super().readline, limit)  # type: ignore[no-any-return]

    def readinto(self, b: Any) -> int:
        return self._passing(super().readinto, b)  # type: ignore[no-any-return]

    def close(self) -> None:
        super().close()
        if not self._reading:
            self._reply.end(complete=False)

    def _passing(self, read: Any, argument: Any) -> Any:
        if self._reading:  # one way of reading uses another
            return read(argument)
        self._reading = True
        try:
            data = read(argument)
        except BaseException as error:
            self._reply.end(complete=False, error=error)
            raise
        finally:
            self._reading = False
        self._reply.feed(memoryview(argument).cast("B")[:data] if isinstance(data, int) else data)
        if self.isclosed() or self.length == 0:
            self._reply.end(complete=True)
        return data


def _open(do_open: Any, handler: Any, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) != 2 or not (
        calls.is_intercepted(Kind.HTTP) and (call := calls.describe(_describe, args[1]))
    ):
        return do_open(handler, *args, **kwargs)
    connection_class, request = args
    response: Any = None

    def invoke(_: Any) -> Reply:
        nonlocal response
        response = do_open(handler, connection_class, _as_edited(call, request), **kwargs)
        reply = Reply(response.status, response.headers.items())
        if encoding := response.headers["content-encoding"]:
            reply.headers["content-encoding"] = encoding  # urllib leaves it to the application
        if type(response) is http.client.HTTPResponse:
            response.__class__, vars(response)["_reply"] = HTTPResponse, reply
        if response.length == 0:
            reply.end(complete=True)
        reply.read_all = response.read
        return reply

    reply = calls.run(call, invoke)
    return response if reply.live else _made_from(reply, request)


def _describe(request: Request) -> Exchange | None:
    headers = {name.lower(): value for name, value in request.header_items()}
    return recognition.describe(
        OutgoingRequest(request.get_method(), request.full_url, headers, exchange.as_bytes(request.data))
    )


def _as_edited(call: Exchange, request: Any) -> Any:
    if sent := call.edited():
        request.method = sent.method
        if sent.url != request.full_url:
            request.full_url = sent.url
        if sent.body:
            request.data = sent.body
            request.add_unredirected_header("Content-length", str(len(sent.body)))
    return request


def _made_from(reply: Reply, request: Request) -> Any:
    lines = [f"HTTP/1.1 {reply.status} {exchange.reason(reply.status)}"]
    lines += [f"{name}: {' '.join(value.split())}" for name, value in reply.wire_headers()]
    wire = "\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + reply.body
    socket: Any = SimpleNamespace(makefile=lambda _: io.BufferedReader(io.BytesIO(wire)))
    response: Any = http.client.HTTPResponse(socket, method=request.get_method())
    response.begin()
    response.url, response.msg = request.full_url, response.reason
    return response


HOOKS = [Hook(AbstractHTTPHandler, "do_open", _open)]
