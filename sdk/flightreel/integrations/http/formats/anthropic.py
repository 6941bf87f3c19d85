"""Anthropic's Messages API, also on Vertex AI."""

import json
import re
from collections.abc import Iterator

from flightreel.calls.chat import tool_calls_of
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.models import Data, ModelExchange, json_object
from flightreel.integrations.http.plain import HttpCall
from flightreel.wire.apis import anthropic
from flightreel.wire.apis.base import new_id

_TEXT_FIELDS = ("text", "thinking", "signature")
_ON_VERTEX = re.compile(r"/publishers/anthropic/models/([^/:]+):(streamR|r)awPredict$")


class Messages(ModelExchange):
    api = anthropic.Messages()
    provider = "anthropic"

    def to_events(self, whole: Data) -> Iterator[Data]:
        yield {"type": "message_start", "message": whole | {"content": [], "stop_reason": None}}
        for index, block in enumerate(whole["content"]):
            start = dict(block)
            deltas = []
            for field in _TEXT_FIELDS:
                if isinstance(block.get(field), str):
                    start[field] = ""
                    texts = self._pieces.cut(block[field]) if field == "text" else [block[field]]
                    deltas += [{"type": f"{field}_delta", field: text} for text in texts]
            if "input" in block:
                start["input"] = {}
                deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = {name: whole.get(name) for name in ("stop_reason", "stop_sequence")}
        yield {"type": "message_delta", "delta": ending, "usage": whole["usage"]}
        yield {"type": "message_stop"}

    def to_whole(self, message: Data) -> Data:
        content = message.get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
        for call in tool_calls_of(message, "toolu_"):
            blocks.append({"type": "tool_use", "id": call.id, "name": call.name, "input": call.args})
        made = {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": self.name,
            "stop_reason": "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn",
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }
        return made | (message.get("response") or {}) | {"content": blocks}

    def is_finished(self, message: Data) -> bool:
        return bool(message["response"].get("stop_reason"))


def recognise(sent: OutgoingRequest, path: str) -> Exchange | None:
    if path.endswith(("/messages/count_tokens", "/count-tokens:rawPredict")):
        return HttpCall(sent, read_only=True)
    vertex = _ON_VERTEX.search(path) if path.endswith("Predict") else None
    body = json_object(sent) if vertex or path.endswith("/messages") else {}
    if not (isinstance(body.get("messages"), list) and "max_tokens" in body):
        return None
    return Messages(sent, body, model=vertex[1], provider="gcp.vertex_ai") if vertex else Messages(sent, body)
