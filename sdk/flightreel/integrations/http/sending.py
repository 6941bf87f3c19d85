"""What every HTTP adapter does with a request, once it has described it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from flightreel import calls, values
from flightreel.calls import backoff
from flightreel.core.context_variables import ContextVar
from flightreel.core.spanformat import Kind
from flightreel.debugging.drive import adrive, drive
from flightreel.debugging.state import this_process
from flightreel.integrations.http import aws, linking, no_run, recognition, tokens
from flightreel.integrations.http.beneath import Beneath
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.plain import HttpCall
from flightreel.integrations.http.reply import Reply
from flightreel.recording import current_step

under_way = ContextVar("flightreel.sending", default=False)
"""True below a client whose request has been seen already, where a transport's hook has nothing to do."""

Send = Callable[[OutgoingRequest | None], Reply]
AsyncSend = Callable[[OutgoingRequest | None], Awaitable[Reply]]
"""Sends the request, or what is given in its place, and taps the response."""


class TokenFetch(HttpCall):
    pass


def intercept(describe: Callable[..., OutgoingRequest], *args: Any) -> Exchange | None:
    """None for a request that goes straight through."""
    if calls.is_intercepted(Kind.HTTP):
        return calls.describe(_described, describe, args)
    if no_run.is_watching():
        no_run.notice(lambda: describe(*args))
    return None


def _described(describe: Callable[..., OutgoingRequest], args: tuple[Any, ...]) -> Exchange | None:
    sent = describe(*args)
    backoff.forget()
    if recognition.is_telemetry(sent):
        return None
    if tokens.is_fetch(sent, aws.operation(sent)):
        return TokenFetch(sent) if this_process.guarded() else None
    return recognition.describe(sent)


def run(call: Exchange, send: Send) -> Reply:
    def invoke(_: Any = None) -> Reply:
        token = under_way.set(True)
        try:
            return send(linking.outgoing(call))
        finally:
            under_way.reset(token)

    if isinstance(call, TokenFetch) and not _is_refused(call):
        with _Fetching(call) as fetching:
            fetching.reply = fetching.reply or invoke()
        return fetching.result()
    if (beneath := Beneath.of(call)) is None:
        return _noted(calls.run(call, invoke))
    if served := drive(beneath.served(can_hang=False)):
        return _noted(served)
    if beneath.on_its_own:
        with beneath.caller:
            return _noted(calls.run(call, invoke))
    with beneath:
        return beneath.follow(invoke())


async def arun(call: Exchange, send: AsyncSend) -> Reply:
    async def invoke(_: Any = None) -> Reply:
        token = under_way.set(True)
        try:
            return await send(linking.outgoing(call))
        finally:
            under_way.reset(token)

    if isinstance(call, TokenFetch) and not _is_refused(call):
        with _Fetching(call) as fetching:
            fetching.reply = fetching.reply or await invoke()
        return fetching.result()
    if (beneath := Beneath.of(call)) is None:
        return _noted(await calls.arun(call, invoke))
    if served := await adrive(beneath.served(can_hang=True)):
        return _noted(served)
    if beneath.on_its_own:
        with beneath.caller:
            return _noted(await calls.arun(call, invoke))
    with beneath:
        return beneath.follow(await invoke())


def _noted(reply: Reply) -> Reply:
    if not reply.live and reply.status >= 400:
        backoff.served_failure(rate_limited=reply.status == 429)
    return reply


def _is_offline() -> bool:
    return bool(this_process.replay and this_process.replay.offline and current_step())


def _is_refused(fetch: TokenFetch) -> bool:
    """Nothing goes live in an exported test."""
    return _is_offline() and tokens.stand_in(fetch.sent) is None


class _Fetching(calls.unrecorded):
    """Fetches a real token, so that a live call works. If there is none to be had, served calls need none."""

    def __init__(self, fetch: TokenFetch) -> None:
        self._stand_in = tokens.stand_in(fetch.sent)
        futile = _is_offline() or values.stand_ins(fetch.request)
        self.reply = self._stand_in if futile else None
        if self.reply is None:
            tokens.label(fetch.name)

    def __enter__(self) -> _Fetching:  # type: ignore[override]
        super().__enter__()
        return self

    def __exit__(self, *error: object) -> bool:  # type: ignore[override]
        super().__exit__(*error)
        return isinstance(error[1], Exception) and self._stand_in is not None

    def result(self) -> Reply:
        reply = self.reply if self.reply and self.reply.status < 400 else self._stand_in or self.reply
        assert reply
        return reply
