"""Ollama's own API. A reply streams, one JSON object to a line, unless the request says otherwise."""

import re
from collections.abc import Iterator
from contextlib import suppress

from flightreel import values
from flightreel.calls.chat import tool_calls_of
from flightreel.core.spanformat import Json
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.models import BarePrompt, Data, ModelExchange, json_object
from flightreel.integrations.http.plain import HttpCall
from flightreel.integrations.http.reply import Reply
from flightreel.wire import bodies, streams
from flightreel.wire.apis import ollama
from flightreel.wire.apis.base import UNREADABLE

_CONTEXT = re.compile(rb'("context": ?\[)[\d, ]+')
_FIELDS = frozenset(
    {"model", "stream", "options", "format", "keep_alive", "think", "logprobs", "top_logprobs"}
    | {"messages", "tools", "truncate", "shift"}
    | {"prompt", "suffix", "system", "template", "context", "raw", "images", "width", "height", "steps"}
)
"""Many applications have an `/api/chat` of their own, which may act. Theirs take other fields."""


class Chat(ModelExchange):
    api = ollama.Chat()
    provider = "ollama"
    stream_type = streams.LINES

    def to_events(self, whole: Data) -> Iterator[Data]:
        yield {name: whole[name] for name in ("model", "message")} | {"done": False}
        yield whole | {"message": {"role": "assistant", "content": ""}}

    def to_chunk(self, event: Data) -> bytes:
        return bodies.dump_json(event) + b"\n"

    def to_whole(self, message: Data) -> Data:
        about = message.pop("response", None) or {}
        if calls := tool_calls_of(message):
            message["tool_calls"] = [
                {"function": {"name": call.name, "arguments": call.args}} for call in calls
            ]
        message["content"] = message.get("content") or ""
        return {"model": self.name, "done_reason": "stop"} | about | {"message": message, "done": True}

    def is_finished(self, message: Data) -> bool:
        return bool(message["response"].get("done"))


class Generate(BarePrompt, Chat):
    api = ollama.Generate()

    def read(self, reply: Reply) -> Data:
        return super().read(self._without_spelled_secrets(reply))

    def whole_record(self, reply: Reply) -> Json:
        return super().whole_record(self._without_spelled_secrets(reply))

    def _without_spelled_secrets(self, reply: Reply) -> Reply:
        """`context` is the prompt and the reply as the numbers of their tokens, which anyone can look up."""
        if _CONTEXT.search(reply.body):
            said: Data = {}
            with suppress(*UNREADABLE):
                said = self.api.whole(reply)
            if values.lossy_paths(values.encode([self.request, said.get("response"), said.get("thinking")])):
                reply.keep_instead(_CONTEXT.sub(rb"\1", reply.body))
        return reply

    def to_events(self, whole: Data) -> Iterator[Data]:
        yield whole

    def to_whole(self, message: Data) -> Data:
        whole = super().to_whole(message)
        said = whole.pop("message")
        return (
            whole
            | {"response": said["content"]}
            | ({"thinking": said["thinking"]} if "thinking" in said else {})
        )


def recognise(sent: OutgoingRequest, path: str) -> Exchange | None:
    if not path.endswith(("/api/chat", "/api/generate", "/api/show")):
        return None
    body = json_object(sent)
    if "model" not in body or not body.keys() <= _FIELDS:
        return None
    streamed = body.get("stream") is not False
    if path.endswith("/chat"):
        return Chat(sent, body, streams=streamed) if isinstance(body.get("messages"), list) else None
    if path.endswith("/generate"):
        return Generate(sent, body, streams=streamed) if "prompt" in body else None
    return HttpCall(sent, read_only=True)
