"""The Messages API, as the `anthropic` client speaks it."""

import json
import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from flightreel.integrations.http.exchange import Exchange, HttpCall, OutgoingRequest
from flightreel.integrations.http.models import Data, ModelExchange, json_object, sdk_path

_TEXT_FIELDS = ("text", "thinking", "signature")


class Messages(ModelExchange):
    provider = "anthropic"

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = {}
        arguments: dict[int, str] = {}
        for event in events:
            match event["type"]:
                case "message_start":
                    whole = event["message"]
                case "content_block_start":
                    whole["content"].append(event["content_block"])
                case "content_block_delta":
                    index, delta = event["index"], event["delta"]
                    arguments[index] = arguments.get(index, "") + delta.pop("partial_json", "")
                    _extend(whole["content"][index], delta)
                case "message_delta":
                    whole |= event["delta"]
                    whole["usage"] |= {name: count for name, count in event["usage"].items() if count}
        for index, text in arguments.items():
            with suppress(ValueError):  # no tool call, or one that was cut off
                whole["content"][index]["input"] = json.loads(text)
        return whole

    def text_in(self, event: Data) -> str | None:
        return event["delta"].get("text") if event["type"] == "content_block_delta" else None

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

    def to_message(self, whole: Data) -> Data:
        return {"role": whole["role"], "content": whole.pop("content"), "response": whole}

    def to_whole(self, message: Data) -> Data:
        content = message.get("content") or []
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
        for call in message.get("tool_calls") or ():
            call_id = call.get("id") or f"toolu_{uuid.uuid4().hex}"
            blocks.append(
                {"type": "tool_use", "id": call_id, "name": call["name"], "input": call.get("args", {})}
            )
        made = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": self.name,
            "stop_reason": "tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn",
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }
        return made | (message.get("response") or {}) | {"content": blocks}

    def is_finished(self, message: Data) -> bool:
        return bool(message["response"].get("stop_reason"))

    def tokens(self, usage: Data) -> tuple[Any, Any, Any]:
        fresh, cached = usage.get("input_tokens"), usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        return None if fresh is None else fresh + cached + written, usage.get("output_tokens"), cached


def _extend(block: Data, delta: Data) -> None:
    for name, value in delta.items():
        if name == "citation":
            block["citations"] = [*(block.get("citations") or ()), value]
        elif name != "type" and isinstance(value, str):
            block[name] = (block.get(name) or "") + value


def recognise(sent: OutgoingRequest) -> Exchange | None:
    path = sdk_path(sent)
    if path.endswith("/messages/count_tokens"):
        return HttpCall(sent, read_only=True)
    body = json_object(sent) if path.endswith(("/messages", "/invoke", ":rawPredict")) else {}
    return Messages(sent, body) if isinstance(body.get("messages"), list) and "max_tokens" in body else None
