"""The stubs of `grpc.insecure_channel` and `grpc.secure_channel`."""

from __future__ import annotations

from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
import wrapt
from grpc import _channel

from flightreel import calls
from flightreel.core import faults
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.data.grpc.call import Conversation, RpcCall
from flightreel.integrations.data.grpc.served import END, Tape
from flightreel.integrations.data.sql.driver import run
from flightreel.integrations.hooks import Hook, Needs

_TELEMETRY = "opentelemetry.proto.collector."


def describe(stub: Any, request: Any, *, sends_stream: bool, gets_stream: bool) -> RpcCall | None:
    if not calls.is_intercepted(Kind.DATA):
        return None
    call = calls.describe(RpcCall, stub, request, sends_stream=sends_stream, gets_stream=gets_stream)
    return None if call is None or call.method.startswith(_TELEMETRY) else call


class Served(grpc.Call, grpc.Future):  # type: ignore[misc]
    """In the place of the library's call object, which is also its future and its iterator."""

    def __init__(self, call: RpcCall, conversation: Conversation) -> None:
        self._tape, self._ended = Tape(call, conversation), conversation
        self._pull = partial(next, iter(call.message), END) if call.sends_stream else None
        self._cancelled = False
        self._response = END if call.gets_stream else run(self._tape.next(self._pull))

    def __iter__(self) -> Served:
        return self

    def __next__(self) -> Any:
        if self._cancelled:
            raise self._error()
        if (response := run(self._tape.next(self._pull))) is not END:
            return response
        raise self.exception() or StopIteration

    next = __next__

    def result(self, timeout: float | None = None) -> Any:
        if error := self.exception():
            raise error
        return self._response

    def exception(self, timeout: float | None = None) -> Any:
        return None if self.code() in (None, grpc.StatusCode.OK) else self._error()

    def _error(self) -> Any:
        state = (self.initial_metadata(), self.trailing_metadata(), self.code(), self.details())
        made = _channel._RPCState((), *state)
        made.debug_error_string = ""
        return _channel._InactiveRpcError(made)

    def initial_metadata(self) -> Any:
        return tuple(grpc._cython.cygrpc._Metadatum(*pair) for pair in self._ended.initial)

    def trailing_metadata(self) -> Any:
        return tuple(grpc._cython.cygrpc._Metadatum(*pair) for pair in self._ended.trailing)

    def code(self) -> Any:
        return grpc.StatusCode.CANCELLED if self._cancelled else self._ended.code

    def details(self) -> str:
        return "Locally cancelled by application!" if self._cancelled else self._ended.details

    def cancel(self) -> bool:
        was_active = self.is_active()
        self._cancelled |= was_active
        return was_active

    def cancelled(self) -> bool:
        return self._cancelled

    def is_active(self) -> bool:
        return self.code() is None

    running = is_active

    def done(self) -> bool:
        return not self.is_active()

    def traceback(self, timeout: float | None = None) -> None:
        return None

    def time_remaining(self) -> None:
        return None

    def add_callback(self, callback: Any) -> bool:
        return False

    def add_done_callback(self, fn: Any) -> None:
        fn(self)


class _Followed(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation.real)
        self._self_conversation = conversation

    def __iter__(self) -> _Followed:
        return self

    def __next__(self) -> Any:
        return _read(self._self_conversation)

    next = __next__


def _read(conversation: Conversation) -> Any:
    try:
        with calls.unrecorded():
            response = next(conversation.real)
    except (StopIteration, grpc.RpcError):
        _note_status(conversation, conversation.real)
        raise
    conversation.note_response(response)
    return response


def _note_status(conversation: Conversation, real: Any) -> None:
    with faults.guard("recording a gRPC status"):
        conversation.note_status(
            real.code(), real.details(), real.initial_metadata(), real.trailing_metadata()
        )


def _note_result(conversation: Conversation, future: Any) -> None:
    if future.code() is grpc.StatusCode.OK:
        conversation.note_response(future.result())
    _note_status(conversation, future)


def _read_whole(call: RpcCall, conversation: Conversation) -> None:
    with suppress(StopIteration, grpc.RpcError, grpc.FutureCancelledError):
        while call.gets_stream:
            conversation.responses.append(_read(conversation))
        conversation.responses.append(conversation.real.result())
    if conversation.code is None:
        _note_status(conversation, conversation.real)


def sending(conversation: Conversation, messages: Any) -> Iterator[Any]:
    for message in messages:
        conversation.note_sent(message)
        yield message
    conversation.done_sending = True


def _calling(
    sends_stream: bool, gets_stream: bool, method: Any, stub: Any, /, *args: Any, **kwargs: Any
) -> Any:
    request = args[0] if args else kwargs.get("request_iterator" if sends_stream else "request")
    call = describe(stub, request, sends_stream=sends_stream, gets_stream=gets_stream)
    if call is None:
        with calls.unrecorded():
            return method(stub, *args, **kwargs)
    form = "stream" if gets_stream else method.__name__
    options = {name: value for name, value in kwargs.items() if name not in ("request", "request_iterator")}
    outcome: list[Any] = []

    def invoke(_request: Any) -> Conversation:
        conversation = Conversation()
        message = sending(conversation, call.message) if sends_stream else call.message
        with calls.unrecorded():
            if form in ("stream", "future"):
                conversation.real = method(stub, message, *args[1:], **options)
                if form == "future":
                    conversation.real.add_done_callback(partial(_note_result, conversation))
                return conversation
            try:
                response, conversation.real = stub.with_call(message, *args[1:], **options)
                conversation.note_response(response)
            except grpc.RpcError as error:
                response = conversation.real = error
        outcome.append(response)
        _note_status(conversation, conversation.real)
        return conversation

    if form in ("stream", "future"):
        call.read_whole = partial(_read_whole, call)
    conversation = calls.run(call, invoke)
    real = conversation.real
    if real is None or (gets_stream and conversation.code is not None):
        real = Served(call, conversation)
        if form in ("stream", "future"):
            return real
        outcome = [real.result()]
    if form in ("stream", "future"):
        return _Followed(conversation) if gets_stream else real
    if outcome[0] is real:
        raise real
    return (outcome[0], real) if form == "with_call" else outcome[0]


def _ready_future(wait: Any, channel: Any) -> Any:
    """A replay connects only for a live call."""
    if not (this_process.guarded() and calls.is_intercepted(Kind.DATA)):
        return wait(channel)
    ready: Future[None] = Future()
    ready.set_result(None)
    return ready


def hooks() -> Iterator[Hook | Needs]:
    for name, sends_stream, gets_stream in (
        ("_UnaryUnary", False, False),
        ("_UnaryStream", False, True),
        ("_SingleThreadedUnaryStream", False, True),
        ("_StreamUnary", True, False),
        ("_StreamStream", True, True),
    ):
        stub = getattr(_channel, f"{name}MultiCallable")
        yield Needs(stub, "_method _response_deserializer")
        for method in ("__call__",) if gets_stream else ("__call__", "with_call", "future"):
            yield Hook(stub, method, partial(_calling, sends_stream, gets_stream))
    yield Needs(_channel, "_RPCState _InactiveRpcError")
    yield Hook(grpc, "channel_ready_future", _ready_future)
