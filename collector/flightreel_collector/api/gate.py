"""Every HTTP request passes here, and stays watched for as long as it streams or waits."""

import asyncio
from contextlib import aclosing
from functools import cached_property
from urllib.parse import parse_qs

import anyio
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flightreel_collector.access import identity, tokens
from flightreel_collector.api import origins
from flightreel_collector.api.guard import VISIT, rule_of
from flightreel_collector.api.otlp import export_route
from flightreel_collector.api.problems import problem_response
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Problem, TooLarge, Unauthenticated, Unavailable
from flightreel_collector.roles import ANONYMOUS, LOCAL_USER, Permission, Principal

LOGIN_COOKIE = "flightreel_login"
MAX_ANONYMOUS_BODY = 16 << 10


class Gate:
    def __init__(self, app: ASGIApp, collector: Collector) -> None:
        self._app, self._collector = app, collector

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        try:
            origins.check(self._collector.settings, scope["method"], connection.headers)
        except Problem as problem:
            await problem_response(problem.status, str(problem))(scope, receive, send)
            return
        if not self._collector.settings.sign_in:
            scope[VISIT] = _LocalVisit()
            await self._app(scope, receive, send)
            return
        visit = scope[VISIT] = Visit(self._collector, connection, receive, send)
        if export_route(scope) and not scope["query_string"]:
            # It asks its rule before it reads the body, and neither waits nor streams.
            await self._app(scope, receive, send)
        else:
            await visit.run(self._app)


class _LocalVisit:
    who = LOCAL_USER

    async def admit(self, permission: Permission) -> Principal:
        return LOCAL_USER


class Visit:
    """One request under sign-in. A read, a long poll or a stream ends when its caller's access does.

    A write that has begun is finished and answered, since it may already have taken effect.
    """

    def __init__(
        self, collector: Collector, connection: HTTPConnection, receive: Receive, send: Send
    ) -> None:
        self.who: Principal | None = None
        self._collector, self._scope = collector, connection.scope
        self._next_message, self._pass_on = receive, send
        self._key = identity.key_in(connection.headers.get("authorization"))
        login = None if self._key else connection.cookies.get(LOGIN_COOKIE)
        self._digest = self._key or (login and tokens.digest(tokens.Kind.LOGIN, login))
        self._watch: asyncio.Task[None] | None = None
        self._ending: Problem | None = None
        self._received = 0
        self._answering = self._in_event_stream = False

    @cached_property
    def _request(self) -> anyio.CancelScope:
        return anyio.CancelScope()

    async def run(self, app: ASGIApp) -> None:
        try:
            with self._request:
                await app(self._scope, self._receive, self._send)
        finally:
            if self._watch:
                self._watch.cancel()
        if self._ending and not self._answering:
            refusal = problem_response(self._ending.status, str(self._ending))
            await refusal(self._scope, self._next_message, self._pass_on)
        elif self._ending and self._in_event_stream:
            # Any other body is left broken off, so that a part of it cannot pass for the whole.
            await self._pass_on({"type": "http.response.body"})

    async def admit(self, permission: Permission) -> Principal:
        if permission is Permission.PUBLIC:
            return ANONYMOUS
        if self.who is None and self._digest:
            self.who = await identity.holder(self._collector, self._digest)
        who = identity.require(self.who, permission, key_given=self._key is not None)
        query = self._scope["query_string"]
        if self._scope["method"] in origins.READS or (query and b"wait" in parse_qs(query)):
            self._keep_watching()
        return who

    async def _receive(self) -> Message:
        """FastAPI reads and parses a body before it asks the route's rule, so this asks first."""
        try:
            if self.who is None and (route := self._scope.get("route")):
                rule = rule_of(route.dependant)
                await self.admit(rule.permission if rule else Permission.ADMINISTER)
            message = await self._next_message()
            self._received += len(message.get("body", b""))
            if self.who is None and self._received > MAX_ANONYMOUS_BODY:
                raise TooLarge(f"This request may have at most {MAX_ANONYMOUS_BODY:,} bytes.")
        except Problem as problem:
            # Any other exception would be reported as a malformed body.
            raise HTTPException(problem.status, str(problem)) from problem
        return message

    async def _send(self, message: Message) -> None:
        is_head, has_more = message["type"] == "http.response.start", message.get("more_body", False)
        if has_more:
            self._keep_watching()
        if self._watch and self._digest and (is_head or has_more):
            await self._verify(self._digest)
        if self._ending:
            return
        if is_head:
            media_type = Headers(raw=message["headers"]).get("content-type", "")
            self._answering, self._in_event_stream = True, media_type.startswith("text/event-stream")
        elif not has_more:
            self._in_event_stream = False
        await self._pass_on(message)

    def _keep_watching(self) -> None:
        if self._watch is None and self.who and self._digest:
            self._watch = asyncio.create_task(self._follow(self._digest))

    async def _follow(self, digest: str) -> None:
        await asyncio.sleep(identity.TRUSTED_SECONDS)  # Most requests are over by then.
        async with aclosing(self._collector.changes.watch(identity.WITHDRAWALS)) as changes:
            async for changed in changes:
                if changed:
                    await asyncio.sleep(identity.TRUSTED_SECONDS)  # until nothing older is remembered
                    await self._verify(digest)

    async def _verify(self, digest: str) -> None:
        try:
            if await identity.holder(self._collector, digest) == self.who:
                return
            self._ending = Unauthenticated("Your access changed or ended during this request.")
        except Unavailable as outage:
            self._ending = outage
        self._request.cancel()
