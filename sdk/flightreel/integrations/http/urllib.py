"""The standard library's `urlopen`, once for each hop of a request."""

import http.client
from typing import Any
from urllib.request import AbstractHTTPHandler, Request

from flightreel.integrations.hooks import Hook
from flightreel.integrations.http import exchange, sending, served_socket
from flightreel.integrations.http.exchange import OutgoingRequest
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
    if len(args) != 2 or not (call := sending.intercept(_describe, args[1])):
        return do_open(handler, *args, **kwargs)
    connection_class, request = args
    response: Any = None

    def send(instead: OutgoingRequest | None) -> Reply:
        nonlocal response
        response = do_open(handler, connection_class, _changed(request, instead), **kwargs)
        version = served_socket.version_name(response.version)
        reply = Reply(response.status, response.headers.items(), None, response.reason, version)
        if type(response) is http.client.HTTPResponse:
            response.__class__, vars(response)["_reply"] = HTTPResponse, reply
        if response.length == 0:
            reply.end(complete=True)
        reply.read_all = response.read
        return reply

    reply = sending.run(call, send)
    if not reply.live:
        response = served_socket.response(reply, request.get_method())
        response.url, response.msg = request.full_url, response.reason
    return response


def _describe(request: Request) -> OutgoingRequest:
    headers = {name.lower(): value for name, value in request.header_items()}
    return OutgoingRequest(request.get_method(), request.full_url, headers, exchange.as_bytes(request.data))


def _changed(request: Any, sent: OutgoingRequest | None) -> Any:
    if sent:
        request.method = sent.method
        if sent.url != request.full_url:
            request.full_url = sent.url
        if sent.body and sent.body != request.data:
            request.data = sent.body
        for name, value in (sent.header_changes or {}).items():
            request.remove_header(name.capitalize())
            if value is not None:
                request.add_unredirected_header(name, value)
    return request


HOOKS = [Hook(AbstractHTTPHandler, "do_open", _open)]
