"""Model calls, recognised by their wire format, whichever client makes them.

A reply is served as it came, so the client parses it as it did. It is rebuilt from its readable form only
for an answer, an edit, a recording from 0.1, or a call that streams where the recorded one did not.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any, ClassVar
from urllib.parse import urlsplit

from flightreel import values
from flightreel.calls import chat
from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind
from flightreel.integrations.http.exchange import Exchange, HttpError, OutgoingRequest
from flightreel.integrations.http.reply import Reply
from flightreel.values.verbatim import is_verbatim
from flightreel.wire import bodies, drafts, records, streams
from flightreel.wire.apis.base import Api
from flightreel.wire.apis.base import Data as Data
from flightreel.wire.records import FIELDS

_TRANSPORT = ("stream", "stream_options")
_SELLERS = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    ".openai.azure.com": "azure.ai.openai",
    ".cognitiveservices.azure.com": "azure.ai.openai",
    ".ai.azure.com": "azure.ai.inference",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "aiplatform.googleapis.com": "gcp.vertex_ai",
    "api.deepseek.com": "deepseek",
    "openrouter.ai": "openrouter",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral_ai",
    "api.x.ai": "x_ai",
    "api.perplexity.ai": "perplexity",
    "api.together.xyz": "together",
    "api.fireworks.ai": "fireworks",
    "api.cerebras.ai": "cerebras",
}
_CHOOSING_HEADERS = (
    "anthropic-beta",
    "x-amzn-bedrock-guardrailidentifier",
    "x-amzn-bedrock-guardrailversion",
)


class ModelExchange(Exchange):
    """The output is the reply's message, with the rest of the provider's object under `response`.

    A subclass speaks one API. A request that the provider refused is kept as plain HTTP.
    """

    body_limit = 64 * 2**20
    api: ClassVar[Api]
    provider: ClassVar[str]
    stream_type = streams.SERVER_SENT
    _pieces = chat.Pieces()  # empty, so that no call changes it

    def __init__(
        self,
        sent: OutgoingRequest,
        body: Data,
        *,
        model: str | None = None,
        streams: bool | None = None,
        provider: str | None = None,
    ) -> None:
        """The options are for what the path tells, where the body does not."""
        self._transport = {name: body.pop(name) for name in _TRANSPORT if name in body}
        self.streams = bool(self._transport.get("stream")) if streams is None else streams
        self.in_path = None if "model" in body else model
        request = self.to_input({"model": model, **body} if self.in_path else body)
        name = str(request.get("model", self.provider))
        host, seller = _seller(sent.url.partition("?")[0])
        self.seller = {chat.PROVIDER: seller or provider or self.provider, chat.SERVER: host}
        super().__init__(sent, Kind.MODEL, name, request, attributes={spanformat.MODEL: name, **self.seller})

    def to_input(self, body: Data) -> Data:
        """It has the conversation under `messages`."""
        return body

    def to_body(self, request: Data) -> Data:
        return request

    def to_events(self, whole: Data) -> Iterable[Data]:
        raise NotImplementedError

    def to_chunk(self, event: Data) -> bytes:
        name = f"event: {event['type']}\n".encode() if "type" in event else b""
        return b"%sdata: %s\n\n" % (name, bodies.dump_json(event))

    def to_whole(self, message: Data) -> Data:
        """Fills in whatever a message that a person wrote lacks."""
        raise NotImplementedError

    def is_finished(self, message: Data) -> bool:
        raise NotImplementedError

    def header_marks(self) -> list[str]:
        headers = self.sent.headers
        return [f"{name} {headers[name]}" for name in _CHOOSING_HEADERS if name in headers]

    def mismatch(self, entry: dict[str, Json]) -> str:
        return super().mismatch(entry) if self._wire else ""

    def rewritten(self, request: Any) -> OutgoingRequest:
        if not isinstance(request["messages"], list):
            raise ValueError("messages must be a list")
        if self.in_path:
            if request.get("model", self.in_path) != self.in_path:
                raise ValueError("model is part of the address here, so change it in the code")
            request = {name: value for name, value in request.items() if name != "model"}
        body = bodies.dump_json(self.to_body(request) | self._transport)
        return OutgoingRequest(self.sent.method, self.sent.url, self.sent.headers, body)

    def to_request(self, edit: Json) -> Any:
        return super().to_request(values.encode(self.request) | edit if isinstance(edit, dict) else edit)

    def fields(self, reply: Reply) -> Data:
        return records.fields_of(reply, of_model=True)

    def draft(self, result: Reply) -> Json:
        return drafts.of(self.api, result, self.sent.headers) if result.is_stream == self.streams else None

    def read(self, reply: Reply) -> Data:
        harmless = reply.is_harmless_json()  # before the parsed reply is taken apart
        if (message := self.api.message(reply)) is None:
            return super().read(reply)  # worth keeping as it came
        if harmless or is_verbatim(message):
            self._verbatim = message
        else:  # put together, it may give away a secret that is only text in the response
            values.encode(message)
        return message

    def beside_output(self, reply: Reply) -> Json:
        return self.whole_record(reply) if "role" in reply.output else super().beside_output(reply)

    def repeat(self, exit: dict[str, Json]) -> None:
        super().repeat(exit)
        self._pieces = chat.Pieces.recorded(exit)

    def facts(self, result: Reply) -> dict[str, Any]:
        return self.api.facts(result, self.to_output(result))

    def failure(self, result: Reply) -> Exception | None:
        return super().failure(result) or (
            HttpError("The stream ended in an error.") if result.ended_in_error else None
        )

    def comparable(self, request: Json) -> Json:
        return chat.with_sorted_tools(request)

    def can_serve(self, output: Json) -> bool:
        if "role" not in output:
            return super().can_serve(output)
        return self.streams or self.is_finished(values.untagged(output))

    def doubt(self, output: Json) -> str:
        if "role" not in output:
            return super().doubt(output)
        return super().doubt({"partly_read": not self.is_finished(values.untagged(output))})

    def served(self, output: Json) -> Reply:
        if "role" not in output:
            return super().served(output)
        if self._wire and FIELDS in self._wire:
            reply = self.reply_from(self._wire)
            if reply.is_stream == self.streams or self._wire.get("streams") == self.streams:
                return reply
        return self._rebuilt(values.decode(output))

    def whole_record(self, reply: Reply) -> Json:
        record = super().whole_record(reply)
        # A server may answer a request for a stream in one piece, or under another content type.
        return record if reply.is_stream == self.streams else record | {"streams": self.streams}

    def _rebuilt(self, message: Data) -> Reply:
        whole = self.to_whole(message)
        if not self.streams:
            return Reply.of(200, {"content-type": "application/json"}, bodies.dump_json(whole))
        return Reply.of(200, {"content-type": self.stream_type}, *map(self.to_chunk, self.to_events(whole)))

    def from_answer(self, answer: Json) -> Reply:
        """From a recorded reply, or one as a person writes it."""
        if isinstance(answer, dict) and answer.get("status") in range(400, 600):
            return super().from_answer(answer)
        if chat.is_message(answer):
            return self._rebuilt({"role": "assistant", **values.decode(answer)})
        if isinstance(answer, dict) and answer.get("status") == 200 and "headers" in answer:
            return super().from_answer(answer)
        return self._rebuilt({"role": "assistant", "content": chat.as_text(answer)})

    def rejected(self, reason: str) -> Reply:
        """An exception would read as a network fault, and the client would try again."""
        error = {"error": {"type": "rejected", "message": reason}, "message": reason}
        return super().from_answer({"status": 403, "json": error})


class BarePrompt(ModelExchange):
    """An API without chat. Its `prompt` is recorded as one message."""

    def to_input(self, body: Data) -> Data:
        return {"messages": [{"role": "user", "content": body.pop("prompt")}], **body}

    def to_body(self, request: Data) -> Data:
        [message] = request["messages"]
        return {name: value for name, value in request.items() if name != "messages"} | {
            "prompt": message["content"]
        }


@functools.lru_cache(maxsize=256)
def _seller(address: str) -> tuple[str, str | None]:
    """The host, and who runs it."""
    host = urlsplit(address).hostname or ""
    if host.startswith("bedrock") and host.endswith((".amazonaws.com", ".api.aws")):
        return host, "aws.bedrock"
    return host, next((seller for ending, seller in _SELLERS.items() if host.endswith(ending)), None)


def json_object(sent: OutgoingRequest) -> Data:
    try:
        body = bodies.load_json(sent.body or b"")
    except (ValueError, RecursionError):
        return {}
    return body if isinstance(body, dict) else {}
