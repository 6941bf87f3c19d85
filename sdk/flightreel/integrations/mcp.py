"""MCP clients, at the session's requests, whichever transport carries them.

A transport's own subprocess and HTTP requests are left aside. They cannot tell a handshake from a
payment, and they run in tasks that belong to whoever opened the session, not to the caller.
"""

import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import Any
from weakref import WeakKeyDictionary

from mcp.client.session import ClientSession

from flightreel import calls, values
from flightreel.core import faults
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook
from flightreel.recording import current_step
from flightreel.recording.trace_context import headers_for
from flightreel.replay.mode import Mode

Message = dict[str, Any]

_TRANSPORTS = ("mcp.client.stdio.", "mcp.client.sse.", "mcp.client.streamable_http.")
_CALL, _LIST = "tools/call", "tools/list"
_CONNECTING = ("initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe")
_READS = (
    *(_LIST, "resources/list", "resources/templates/list", "resources/read"),
    *("prompts/list", "prompts/get", "completion/complete", "tasks/list", "tasks/get", "tasks/result"),
)


class McpToolError(Exception):
    """An MCP tool answered with an error."""


@dataclass
class _Server:
    """What a session has learnt of its other end."""

    name: str | None = None
    read_only: set[str] = field(default_factory=set)

    def learn(self, method: str, result: Message) -> None:
        if method == "initialize":
            self.name = result["serverInfo"]["name"]
        elif method == _LIST:
            for tool in result["tools"]:
                hinted = (tool.get("annotations") or {}).get("readOnlyHint") is True
                (self.read_only.add if hinted else self.read_only.discard)(tool["name"])


_servers: WeakKeyDictionary[Any, _Server] = WeakKeyDictionary()


class _Request(calls.Call):
    """A tool's request is its arguments, and any other's is its parameters."""

    def __init__(self, message: Message, server: _Server) -> None:
        method, self._params = message["method"], message.get("params") or {}
        self._is_tool = method == _CALL
        shown = {name: value for name, value in self._params.items() if name != "_meta"}
        name = shown.pop("name") if self._is_tool else f"mcp {method}"
        request = shown.pop("arguments", {}) if self._is_tool else shown
        super().__init__(
            Kind.TOOL,
            name,
            request,
            read_only=name in server.read_only if self._is_tool else method in _READS,
            state={"server": server.name} | (shown if self._is_tool else {}),
        )

    def params(self, request: Message) -> Message:
        return self._params | ({"arguments": request} if self._is_tool else request)

    def failure(self, result: Message) -> Exception | None:
        return McpToolError(result.get("content")) if result.get("isError") else None

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("its arguments are an object")
        return super().to_request(edit)

    def from_answer(self, answer: Json) -> Any:
        """A result as it is recorded; or, for a tool, its return value."""
        value = values.untagged(answer)
        if self._is_tool and not (isinstance(value, dict) and isinstance(value.get("content"), list)):
            text = value if isinstance(value, str) else json.dumps(value)
            structured = value if isinstance(value, dict) else {"result": value}
            return {"content": [{"type": "text", "text": text}], "structuredContent": structured}
        if not isinstance(value, dict):
            raise ValueError("its result is an object")
        return value


def _is_own_step(message: Message) -> bool:
    method, step = message["method"], current_step()
    if method in _CONNECTING or not calls.is_intercepted(Kind.TOOL):
        return False
    if step is None or step.ended:
        return method not in _READS  # the graph cannot even be built without its tools
    active = step.call
    if active is None or step.kind is not Kind.TOOL:
        return True
    if method == _LIST:
        return False  # a session looks up the schema of the tool that it has just called
    # A framework's tool that stands for this one, perhaps under a prefix, has been decided on already.
    stands_for_it = method == _CALL and step.name.endswith(message["params"]["name"])
    return not stands_for_it or (this_process.replay is not None and active.mode is Mode.NODE)


def _send_linked(
    send: Callable[[Message], Awaitable[Message]], server: _Server, message: Message
) -> Awaitable[Message]:
    """MCP carries trace context in a request's `_meta`, which is neither recorded nor matched."""
    if ours := headers_for(server.name):
        params = message.get("params") or {}
        message = message | {"params": params | {"_meta": ours | (params.get("_meta") or {})}}
    return send(message)


async def _exchange(session: Any, message: Message, send: Callable[[Message], Awaitable[Message]]) -> Message:
    server = _servers.setdefault(session, _Server())
    server.name = server.name or getattr(getattr(session, "server_info", None), "name", None)
    send = partial(_send_linked, send, server)
    call = calls.describe(_Request, message, server) if _is_own_step(message) else None
    if call is None:
        result = await send(message)
    else:
        asked = call.request
        result = await calls.arun(
            call, lambda now: send(message if now is asked else message | {"params": call.params(now)})
        )
    with faults.guard("reading an MCP server's answer"):
        server.learn(message["method"], result)
    return result


async def _request_raw(send: Any, session: Any, /, *args: Any, **kwargs: Any) -> Any:
    """From mcp 2.4 there is a hook where requests and results are JSON."""
    message, *rest = args
    return await _exchange(session, message, lambda now: send(session, now, *rest, **kwargs))


async def _send_request(send: Any, session: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Before that they are models."""

    async def typed(request: Any, result_type: Any, *rest: Any, **options: Any) -> Any:
        message, received = _dumped(request), None
        answer: Message | None = None

        async def send_typed(now: Message) -> Message:
            nonlocal answer, received
            sent = request if now is message else request.model_validate(now)
            received = await send(session, sent, result_type, *rest, **options)
            answer = _dumped(received)
            return answer

        result = await _exchange(session, message, send_typed)
        if result is answer:
            return received
        return (
            result_type.model_validate
            if hasattr(result_type, "model_validate")
            else result_type.validate_python
        )(result)

    return await typed(*args, **kwargs)


def _dumped(model: Any) -> Message:
    dumped: Message = model.model_dump(by_alias=True, mode="json", exclude_none=True)
    return dumped


def hooks() -> list[Hook]:
    calls.transports.extend(_TRANSPORTS)
    if [int(part) for part in version("mcp").split(".")[:2]] >= [2, 4]:
        return [Hook(ClientSession, "_request_raw", _request_raw)]
    return [Hook(ClientSession, "send_request", _send_request)]
