"""An HTTP request as a call, whichever library makes it."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from flightreel import calls, values
from flightreel.calls import causes
from flightreel.calls.call import patched
from flightreel.core.spanformat import Json, Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.http import aws, responses
from flightreel.integrations.http.reply import Reply
from flightreel.values import verbatim
from flightreel.wire import bodies, records
from flightreel.wire.records import EXIT_WIRE, FIELDS, FRAMING, STREAM
from flightreel.wire.response import MAX_BODY, REASONS

if TYPE_CHECKING:
    from flightreel.calls.turns import Turn

_ENTRY_HEADERS = "headers"


class HttpError(Exception):
    """The server answered with a status of 400 or above."""


@dataclass(slots=True)
class OutgoingRequest:
    """A request as a library is about to send it."""

    method: str
    url: str
    headers: Mapping[str, Any]
    """Looked up in lower case. Their values are never recorded."""
    body: bytes | None
    """None if it comes from a file or an iterator, which must not be advanced."""
    header_changes: dict[str, str | None] | None = None
    """What the adapter is to set before it sends the request. None removes a header."""

    def change_headers(self, headers: Any) -> None:
        """In a library's own mapping, which ignores case."""
        for name, value in (self.header_changes or {}).items():
            if value is not None:
                headers[name] = value
            elif name in headers:
                del headers[name]


class Exchange(calls.Call):
    """The result is a `Reply`."""

    body_limit: float = MAX_BODY
    _verbatim: Any = None
    _reply: Reply | None = None
    """The one whose output was taken last, which is the one that is recorded."""
    _wire: Any = None
    """In a replay, what the recorded call kept beside its output."""
    _error: Exception | None = None
    _turn: Turn | None = None

    def __init__(self, sent: OutgoingRequest, kind: Kind, name: str, request: Any, **options: Any) -> None:
        super().__init__(kind, name, request, **options)
        self.sent = sent
        self._asked = request
        if marks := self.header_marks():
            self.entry = {_ENTRY_HEADERS: marks}

    def header_marks(self) -> list[str]:
        """One for each header that may choose the answer, starting with its name."""
        raise NotImplementedError

    def mismatch(self, entry: dict[str, Json]) -> str:
        then, now = entry.get(_ENTRY_HEADERS, []), self.header_marks()
        if changed := sorted({mark.partition(" ")[0] for mark in set(then) ^ set(now)}):
            return f"The recorded response was served, though these headers differ: {', '.join(changed)}."
        return ""

    def outgoing(self) -> OutgoingRequest | None:
        """What to send instead, if anything. Changes of headers are neither recorded nor matched."""
        edited = self.request is not self._asked
        if not (edited or this_process.replay):
            return None
        sent = self.rewritten(self.request) if edited else self.sent
        changes = without_masked_cookies(sent)
        if sent.body is not self.sent.body and sent.body is not None:
            changes |= {"content-length": str(len(sent.body)), "transfer-encoding": None}
        changes |= aws.signed_again(sent, changes)
        return replace(sent, header_changes=changes) if edited or changes else None

    def rewritten(self, request: Any) -> OutgoingRequest:
        raise NotImplementedError

    def to_request(self, edit: Json) -> Any:
        if not isinstance(edit, dict):
            raise ValueError("the request is an object")
        request = patched(self.request, edit)
        self.rewritten(request)
        return request

    def to_record(self, value: Any) -> Any:
        return values.Encoded(value) if value is self._verbatim else verbatim.if_verbatim(value)

    def to_output(self, result: Reply) -> Any:
        self._reply = result
        if result.output is None:
            result.output = self.read(result)
        return result.output

    def read(self, reply: Reply) -> dict[str, Any]:
        output, harmless = records.with_layout(self.fields(reply), reply)
        self._verbatim = output if harmless else None
        return output

    def fields(self, reply: Reply) -> dict[str, Any]:
        return records.fields_of(reply)

    def exit(self) -> dict[str, Any] | None:
        if (reply := self._reply) is None:
            return None
        return {EXIT_WIRE: values.Encoded(self.beside_output(reply)), **causes.recorded(reply.error)}

    def beside_output(self, reply: Reply) -> Json:
        return {FRAMING: records.framing_of(reply, STREAM in reply.output, self.sent.headers)}

    def whole_record(self, reply: Reply) -> Json:
        """The fields and the framing, encoded, where the step's output is something else."""
        if reply.is_harmless_json():
            headers = values.encode(records.headers_of(reply))
            encoded = fields = {"status": reply.status, "headers": headers, **bodies.styled(reply.body)}
        else:
            fields, harmless = records.with_layout(self.fields(reply), reply)
            encoded = fields if harmless else values.encode(fields)
        return {FIELDS: encoded, FRAMING: records.framing_of(reply, STREAM in fields, self.sent.headers)}

    def facts(self, result: Reply) -> dict[str, Any]:
        return {"http.response.status_code": result.status}

    def failure(self, result: Reply) -> Exception | None:
        if isinstance(result.error, Exception):
            return result.error
        if result.was_cancelled:
            from concurrent.futures import CancelledError

            return CancelledError()
        return (
            HttpError(f"{result.status} {REASONS.get(result.status, '')}") if result.status >= 400 else None
        )

    def watch(self, reply: Reply, active: calls.ActiveCall) -> None:
        reply.limit = self.body_limit
        if reply.is_stream:
            reply.on_first_chunk = active.saw_chunk
            if reply.live and reply.size:  # it came together with the headers
                active.saw_chunk()

    def follow(self, result: Reply, active: calls.ActiveCall) -> bool:
        self.watch(result, active)
        return result.land_later(active)

    def drain(self, result: Reply) -> Reply:
        self._start_draining(result)()
        return result

    async def adrain(self, result: Reply) -> Reply:
        await self._start_draining(result)()
        return result

    def _start_draining(self, reply: Reply) -> Any:
        read_all, reply.read_all = reply.read_all, None
        reply.limit, reply.live = math.inf, False
        return read_all

    def unrecorded(self) -> Any:
        headers = {name: value for name, value in self.sent.headers.items() if name.lower() != "cookie"}
        with suppress(ValueError):
            scheme, _, credentials = str(self.sent.headers.get("authorization", "")).partition(" ")
            if scheme == "Basic":
                headers["authorization"] = base64.b64decode(credentials).decode()
        url = urlsplit(self.sent.url)
        return {"headers": headers, "url": unquote(url.netloc + url.path)}

    def can_serve(self, output: Json) -> bool:
        return not (isinstance(output, dict) and "cut" in output)

    def doubt(self, output: Json) -> str:
        broke_off = self._error or (self._wire and self._wire[FRAMING].get("cancelled"))
        if isinstance(output, dict) and output.get("partly_read") and not broke_off:
            return "The original run did not read this response to its end, so the rest is missing."
        return ""

    def repeat(self, exit: dict[str, Json]) -> None:
        self._wire = exit.get(EXIT_WIRE)

    def breaks_off(self, error: Exception) -> bool:
        self._error = error
        return True

    def takes_turn(self, turn: Turn) -> bool:
        self._turn = turn
        return True

    def to_result(self, output: Json) -> Reply:
        reply = self.served(output)
        reply.error, reply.turn = self._error, self._turn
        return reply

    def served(self, output: Json) -> Reply:
        return self.reply_from({FIELDS: output, **(self._wire or {})})

    def reply_from(self, record: dict[str, Json]) -> Reply:
        return responses.reply_from(values.decode(record[FIELDS]), record.get(FRAMING), self.sent.headers)

    def from_answer(self, answer: Json) -> Reply:
        """A response as it is recorded; or anything else, as the body of a 200."""
        is_whole = (
            isinstance(answer, dict)
            and answer.keys() <= records.KEYS
            and answer.get("status") in range(200, 600)
        )
        if not is_whole:
            answer = {"text" if isinstance(answer, str) else "json": answer}
        return self.reply_from({FIELDS: answer})


def without_masked_cookies(sent: OutgoingRequest) -> dict[str, str | None]:
    """A served response has set them. They would mean nothing to a server."""
    cookies = str(sent.headers.get("cookie", ""))
    if values.MASK not in cookies:
        return {}
    return {"cookie": "; ".join(each for each in cookies.split("; ") if values.MASK not in each) or None}


def as_bytes(body: object) -> bytes | None:
    """A library's request body, unless reading it would use it up."""
    if isinstance(body, str):
        return body.encode(errors="backslashreplace")
    if body is None or isinstance(body, bytes | bytearray | memoryview):
        return bytes(body or b"")
    if type(body) is io.BytesIO:
        return body.getvalue()[body.tell() :]
    return None
