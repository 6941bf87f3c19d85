"""The stubs of `grpc.aio`. A stub returns its call at once, and the application awaits or reads that."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Generator, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import grpc
import wrapt
from grpc import aio
from grpc.aio import _channel

from flightreel import calls
from flightreel.core import faults
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.data.grpc.blocking import describe, sending
from flightreel.integrations.data.grpc.call import Conversation, RpcCall
from flightreel.integrations.data.grpc.served import END, Tape
from flightreel.integrations.data.sql.driver import arun
from flightreel.integrations.hooks import Hook, Needs

_watchers: set[asyncio.Task[None]] = set()


class _Followed(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """The library's own call, with what passes through it noted."""

    def __init__(self, conversation: Conversation) -> None:
        super().__init__(conversation.real)
        self._self_conversation = conversation

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._result().__await__()

    async def _result(self) -> Any:
        conversation = self._self_conversation
        try:
            response = await conversation.real
        except aio.AioRpcError:
            await _note_status(conversation)
            raise
        if conversation.code is None:
            conversation.note_response(response)
            await _note_status(conversation)
        return response

    def __aiter__(self) -> AsyncIterator[Any]:
        return self._responses(aiter(self.__wrapped__))

    async def _responses(self, source: AsyncIterator[Any]) -> AsyncIterator[Any]:
        while (response := await self._noted(anext(source, aio.EOF))) is not aio.EOF:
            yield response

    async def read(self) -> Any:
        return await self._noted(self.__wrapped__.read())

    async def _noted(self, reading: Any) -> Any:
        conversation = self._self_conversation
        try:
            with calls.unrecorded():
                response = await reading
        except aio.AioRpcError:
            await _note_status(conversation)
            raise
        if response is aio.EOF:
            await _note_status(conversation)
        else:
            conversation.note_response(response)
        return response

    async def write(self, message: Any) -> None:
        self._self_conversation.note_sent(message)
        with calls.unrecorded():
            await self.__wrapped__.write(message)

    async def done_writing(self) -> None:
        self._self_conversation.done_sending = True
        with calls.unrecorded():
            await self.__wrapped__.done_writing()


async def _note_status(conversation: Conversation) -> None:
    real = conversation.real
    with faults.guard("recording a gRPC status"):
        metadata = await real.initial_metadata(), await real.trailing_metadata()
        conversation.note_status(await real.code(), await real.details(), *metadata)


async def _watch(conversation: Conversation) -> None:
    """Ends the step of a call that the application never awaits."""
    try:
        with suppress(Exception):
            await _Followed(conversation)
    finally:
        conversation.end()


async def _read_whole(call: RpcCall, conversation: Conversation) -> None:
    followed = _Followed(conversation)
    with suppress(aio.AioRpcError):
        conversation.responses = [] if call.gets_stream else [await followed]
        if call.gets_stream:
            async for response in followed:
                conversation.responses.append(response)


class _Replayed:
    """In a replay the rules decide in a task, since they may wait for a person."""

    def __init__(self, call: RpcCall, deciding: asyncio.Task[Conversation]) -> None:
        self._call, self._deciding = call, deciding
        self._source: Any = None
        self._cancelled = False
        self._response: Any = END
        given = call.message if call.sends_stream else None
        self._pull = None if given is None else _puller(given)

    async def _decided(self) -> Any:
        conversation = await self._deciding
        if self._source is None:
            live = conversation.real is not None and conversation.code is None
            self._source = _Followed(conversation) if live else Tape(self._call, conversation)
        if self._cancelled:
            raise asyncio.CancelledError
        return self._source

    def __await__(self) -> Generator[Any, Any, Any]:
        return self._result().__await__()

    async def _result(self) -> Any:
        source = await self._decided()
        if type(source) is not Tape:
            return await source
        if self._response is END:
            self._response = await self.read()
        return self._response

    async def __aiter__(self) -> AsyncIterator[Any]:
        while (response := await self.read()) is not aio.EOF:
            yield response

    async def read(self) -> Any:
        source = await self._decided()
        if type(source) is not Tape:
            return await source.read()
        if (response := await arun(source.next(self._pull))) is not END:
            return response
        ended = source.conversation
        if ended.code is grpc.StatusCode.OK:
            return aio.EOF
        raise aio.AioRpcError(
            ended.code, aio.Metadata(*ended.initial), aio.Metadata(*ended.trailing), ended.details
        )

    async def write(self, message: Any) -> None:
        source = await self._decided()
        source.send(message) if type(source) is Tape else await source.write(message)

    async def done_writing(self) -> None:
        source = await self._decided()
        source.send(END) if type(source) is Tape else await source.done_writing()

    async def _told(self, name: str, recorded: Any) -> Any:
        source = await self._decided()
        return recorded(source.conversation) if type(source) is Tape else await getattr(source, name)()

    async def code(self) -> Any:
        return grpc.StatusCode.CANCELLED if self._cancelled else await self._told("code", lambda it: it.code)

    async def details(self) -> Any:
        return await self._told("details", lambda it: it.details)

    async def initial_metadata(self) -> Any:
        return await self._told("initial_metadata", lambda it: aio.Metadata(*it.initial))

    async def trailing_metadata(self) -> Any:
        return await self._told("trailing_metadata", lambda it: aio.Metadata(*it.trailing))

    async def wait_for_connection(self) -> None:
        await self._told("wait_for_connection", lambda _: None)

    def cancel(self) -> bool:
        if self.done():
            return False
        self._cancelled = True
        if not self._deciding.cancel() and type(self._source) is _Followed:
            self._source.cancel()
        return True

    def cancelled(self) -> bool:
        return self._cancelled

    def done(self) -> bool:
        deciding = self._deciding
        if self._cancelled or not deciding.done():
            return self._cancelled
        return deciding.cancelled() or bool(deciding.exception()) or deciding.result().code is not None

    def time_remaining(self) -> None:
        return None

    def add_done_callback(self, callback: Any) -> None:
        def decided(task: asyncio.Task[Conversation]) -> None:
            real = None if task.cancelled() or task.exception() else task.result().real
            real.add_done_callback(lambda _: callback(self)) if real else callback(self)

        self._deciding.add_done_callback(decided)


def _puller(messages: Any) -> Any:
    source: list[Any] = []

    def pull() -> Any:
        is_async = hasattr(messages, "__aiter__")
        source[:] = source or [aiter(messages) if is_async else iter(messages)]
        return anext(source[0], END) if is_async else next(source[0], END)

    return pull


async def _asending(conversation: Conversation, messages: Any) -> AsyncIterator[Any]:
    async for message in messages:
        conversation.note_sent(message)
        yield message
    conversation.done_sending = True


def _calling(
    sends_stream: bool, gets_stream: bool, method: Any, stub: Any, /, *args: Any, **kwargs: Any
) -> Any:
    request = args[0] if args else kwargs.get("request_iterator" if sends_stream else "request")
    call = describe(stub, request, sends_stream=sends_stream, gets_stream=gets_stream)
    if call is None:
        return method(stub, *args, **kwargs)
    options = {name: value for name, value in kwargs.items() if name not in ("request", "request_iterator")}

    def invoke(_request: Any) -> Conversation:
        conversation, message = Conversation(), call.message
        if sends_stream and message is not None:
            message = (_asending if hasattr(message, "__aiter__") else sending)(conversation, message)
        with calls.unrecorded():
            conversation.real = method(stub, message, *args[1:], **options)
        return conversation

    async def ainvoke(asked: Any) -> Conversation:
        conversation = invoke(asked)
        if not (gets_stream or (sends_stream and call.message is None)):
            with calls.unrecorded():
                await _read_whole(call, conversation)
        return conversation

    async def read_whole(conversation: Conversation) -> None:
        if conversation.code is None and not (sends_stream and call.message is None):
            await _read_whole(call, conversation)

    if this_process.guarded():
        call.read_whole = read_whole
        return _Replayed(call, asyncio.ensure_future(calls.arun(call, ainvoke)))
    conversation = calls.run(call, invoke)
    if not (sends_stream or gets_stream):
        _watchers.add(watcher := stub._loop.create_task(_watch(conversation)))
        watcher.add_done_callback(_watchers.discard)
    return _Followed(conversation)


async def _channel_ready(wait: Any, channel: Any) -> None:
    """A replay connects only for a live call."""
    if not (this_process.guarded() and calls.is_intercepted(Kind.DATA)):
        await wait(channel)


def hooks() -> Iterator[Hook | Needs]:
    for sends in ("Unary", "Stream"):
        for gets in ("Unary", "Stream"):
            stub = getattr(_channel, f"{sends}{gets}MultiCallable")
            yield Needs(stub, "_method _response_deserializer _loop")
            yield Hook(stub, "__call__", partial(_calling, sends == "Stream", gets == "Stream"))
            getattr(aio, f"{sends}{gets}Call").register(_Replayed)
    yield Hook(_channel.Channel, "channel_ready", _channel_ready)
