"""Model calls made directly with the `openai` and `anthropic` clients, recognised on the wire.

Serving there lets the client do its own parsing, so every way of calling it behaves as usual.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from flightreel import values
from flightreel.calls import chat
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.http import bodies
from flightreel.integrations.http.exchange import Exchange, HttpError, OutgoingRequest
from flightreel.integrations.http.reply import Reply

Data = dict[str, Any]

_TRANSPORT = ("stream", "stream_options")
_EVENTS = "text/event-stream"


class ModelExchange(Exchange):
    """The output is the reply's message, with the rest of the provider's object under `response`.

    A subclass speaks one API. A request that the provider refused is kept as plain HTTP.
    """

    body_limit = 64 * 2**20
    provider: ClassVar[str]

    def __init__(self, sent: OutgoingRequest, body: Data) -> None:
        self._transport = {name: body.pop(name) for name in _TRANSPORT if name in body}
        name = str(body.get("model", self.provider))
        super().__init__(
            sent, Kind.MODEL, name, self.to_input(body), attributes=chat.attributes(name, self.provider)
        )
        self._streams = bool(self._transport.get("stream"))
        self._pieces = chat.Pieces()

    def to_input(self, body: Data) -> Data:
        return body

    def to_body(self, request: Data) -> Data:
        return request

    def assemble(self, events: list[Data]) -> Data:
        """The whole reply that a stream's events add up to."""
        raise NotImplementedError

    def text_in(self, event: Data) -> str | None:
        """The piece of the reply's text that this event brings."""
        raise NotImplementedError

    def to_events(self, whole: Data) -> Iterable[Data]:
        raise NotImplementedError

    def to_message(self, whole: Data) -> Data:
        raise NotImplementedError

    def to_whole(self, message: Data) -> Data:
        """Fills in whatever a message that a person wrote lacks."""
        raise NotImplementedError

    def is_finished(self, message: Data) -> bool:
        raise NotImplementedError

    def tokens(self, usage: Data) -> tuple[Any, Any, Any]:
        """Prompt, completion and cached tokens."""
        raise NotImplementedError

    def rewritten(self, request: Any) -> OutgoingRequest:
        if not isinstance(request["messages"], list):
            raise ValueError("messages must be a list")
        body = bodies.dump_json(self.to_body(request) | self._transport)
        return OutgoingRequest(self.sent.method, self.sent.url, self.sent.headers, body)

    def to_request(self, edit: Json) -> Any:
        return super().to_request(values.encode(self.request) | edit if isinstance(edit, dict) else edit)

    def read(self, reply: Reply) -> Data:
        try:
            if reply.status == 200 and not reply.overflowed:
                return self._read_message(reply)
        except (ValueError, LookupError, TypeError, AttributeError):
            pass  # not what the API promises, and so worth keeping as it came
        return super().read(reply)

    def _read_message(self, reply: Reply) -> Data:
        if not reply.content_type.startswith(_EVENTS):
            return self.to_message(json.loads(reply.body))
        events = list(_events(reply.body))
        if any(event.get("error") or event.get("type") == "error" for event in events):
            raise ValueError("the stream ended in an error")
        self._pieces = chat.Pieces(filter(None, map(self.text_in, events)))
        return self.to_message(self.assemble(events))

    def exit(self) -> dict[str, Any] | None:
        return self._pieces.exit()

    def repeat(self, exit: dict[str, Json]) -> None:
        self._pieces = chat.Pieces.recorded(exit)

    def facts(self, result: Reply) -> dict[str, Any]:
        about = self.to_output(result).get("response") or {}
        prompt, completion, cached = self.tokens(about.get("usage") or {})
        return chat.facts(
            prompt=prompt,
            completion=completion,
            cached=cached,
            model=about.get("model"),
            reply_id=about.get("id"),
        )

    def failure(self, result: Reply) -> Exception | None:
        if result.status == 200 and '"error"' in self.to_output(result).get("text", ""):
            return HttpError("The stream ended in an error.")
        return super().failure(result)

    def comparable(self, request: Json) -> Json:
        return chat.with_sorted_tools(request)

    def can_serve(self, output: Json) -> bool:
        if "role" not in output:
            return super().can_serve(output)
        return self._streams or self.is_finished(output)

    def doubt(self, output: Json) -> str:
        return super().doubt({"partly_read": not self.is_finished(output)} if "role" in output else output)

    def to_result(self, output: Json) -> Reply:
        if "role" not in output:
            return super().to_result(output)
        whole = self.to_whole(values.decode(output))
        if not self._streams:
            return Reply(200, [("content-type", "application/json")], bodies.dump_json(whole))
        return Reply(200, [("content-type", _EVENTS)], b"".join(map(_event_bytes, self.to_events(whole))))

    def from_answer(self, answer: Json) -> Reply:
        """From text, `{"content": ..., "tool_calls": [...]}`, or the structured output itself."""
        if isinstance(answer, dict) and answer.get("status") in range(400, 600):
            return super().from_answer(answer)
        if not (isinstance(answer, dict) and answer.keys() & {"content", "tool_calls"}):
            answer = {"content": answer if isinstance(answer, str) else json.dumps(answer)}
        return self.to_result({"role": "assistant", **answer})

    def rejected(self, reason: str) -> Reply:
        """An exception would read as a network fault, and the client would try again."""
        return super().from_answer(
            {"status": 403, "json": {"error": {"type": "rejected", "message": reason}}}
        )


def sdk_path(sent: OutgoingRequest) -> str:
    """The path of a request from the `openai` or `anthropic` client, which mark theirs alike. Else empty."""
    return sent.url.partition("?")[0] if "x-stainless-lang" in sent.headers else ""


def json_object(sent: OutgoingRequest) -> Data:
    body = bodies.to_fields(sent.body or b"", "").get("json")
    return body if isinstance(body, dict) else {}


def _events(body: bytes) -> Iterator[Data]:
    # The last line is empty, or was cut off when the application stopped reading.
    for line in body.split(b"\n")[:-1]:
        if line.startswith(b"data:") and b"{" in line:
            yield json.loads(line[5:])


def _event_bytes(event: Data) -> bytes:
    name = f"event: {event['type']}\n".encode() if "type" in event else b""
    return b"%sdata: %s\n\n" % (name, bodies.dump_json(event))
