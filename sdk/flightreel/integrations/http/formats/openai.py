"""The Chat Completions and Responses APIs, as the `openai` client speaks them."""

import json
import uuid
from collections.abc import Iterator
from typing import Any

from flightreel.calls.chat import Pieces
from flightreel.integrations.http.exchange import Exchange, HttpCall, OutgoingRequest
from flightreel.integrations.http.models import Data, ModelExchange, json_object, sdk_path

_REPEATED = ("role", "id", "type", "index", "finish_reason")
"""What some servers send again in every chunk."""


class _OpenAI(ModelExchange):
    provider = "openai"

    def tokens(self, usage: Data) -> tuple[Any, Any, Any]:
        details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
        return (
            usage.get("prompt_tokens", usage.get("input_tokens")),
            usage.get("completion_tokens", usage.get("output_tokens")),
            details.get("cached_tokens"),
        )


class ChatCompletions(_OpenAI):
    def assemble(self, events: list[Data]) -> Data:
        whole: Data = {}
        merged: Data = {"choices": []}
        for event in events:
            _merge(merged, {"choices": event.pop("choices", None) or []})
            whole.update((name, value) for name, value in event.items() if value)
        for choice in merged["choices"]:
            message = choice["message"] = {"role": "assistant", "content": None, **choice.pop("delta", {})}
            for call in message.get("tool_calls") or ():
                call.pop("index", None)
        whole.pop("obfuscation", None)
        return whole | merged | {"object": "chat.completion"}

    def text_in(self, event: Data) -> str | None:
        text = ((event.get("choices") or [{}])[0].get("delta") or {}).get("content")
        return text if isinstance(text, str) else None

    def to_events(self, whole: Data) -> Iterator[Data]:
        head: Data = whole | {"object": "chat.completion.chunk", "choices": [], "usage": None}
        for choice in whole["choices"]:
            delta = dict(choice["message"])
            if calls := delta.get("tool_calls"):
                delta["tool_calls"] = [call | {"index": index} for index, call in enumerate(calls)]
            index, finish = choice["index"], choice["finish_reason"]
            yield head | {"choices": [{"index": index, "delta": {"role": delta.pop("role")}}]}
            if isinstance(delta.get("content"), str):
                *texts, delta["content"] = self._pieces.cut(delta["content"])
                for text in texts:
                    yield head | {"choices": [{"index": index, "delta": {"content": text}}]}
            yield head | {"choices": [{"index": index, "delta": delta, "logprobs": choice.get("logprobs")}]}
            yield head | {"choices": [{"index": index, "delta": {}, "finish_reason": finish}]}
        if (self._transport.get("stream_options") or {}).get("include_usage") and whole.get("usage"):
            yield head | {"usage": whole["usage"]}

    def to_message(self, whole: Data) -> Data:
        return {"role": "assistant", **whole["choices"][0].pop("message"), "response": whole}

    def to_whole(self, message: Data) -> Data:
        about = message.pop("response", None) or {}
        if message.get("tool_calls"):
            message["tool_calls"] = [
                call if "type" in call else _chat_call(call) for call in message["tool_calls"]
            ]
        first, *others = about.get("choices") or [{}]
        finish = first.get("finish_reason") or ("tool_calls" if message.get("tool_calls") else "stop")
        choice = {"index": 0, **first, "finish_reason": finish, "message": {"content": None, **message}}
        made = {"id": _new_id("chatcmpl-"), "object": "chat.completion", "created": 0, "model": self.name}
        return made | about | {"choices": [choice, *others]}

    def is_finished(self, message: Data) -> bool:
        return bool(message["response"]["choices"][0].get("finish_reason"))


class Responses(_OpenAI):
    """`input` is recorded as `messages`, and `output` as the message's `content`."""

    def to_input(self, body: Data) -> Data:
        given = body.pop("input", [])
        return {"messages": [{"role": "user", "content": given}] if isinstance(given, str) else given, **body}

    def to_body(self, request: Data) -> Data:
        return {"input" if name == "messages" else name: value for name, value in request.items()}

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = [event["response"] for event in events if "response" in event][-1]
        if not whole.get("output"):  # the application stopped reading
            whole["output"] = [_text_item("".join(filter(None, map(self.text_in, events))))]
        return whole

    def text_in(self, event: Data) -> str | None:
        return event["delta"] if event["type"] == "response.output_text.delta" else None

    def to_events(self, whole: Data) -> Iterator[Data]:
        for number, (kind, fields) in enumerate(_response_events(whole, self._pieces)):
            yield {"type": f"response.{kind}", "sequence_number": number, **fields}

    def to_message(self, whole: Data) -> Data:
        for echoed in ("instructions", "tools"):  # the input has them
            whole.pop(echoed, None)
        return {"role": "assistant", "content": whole.pop("output"), "response": whole}

    def to_whole(self, message: Data) -> Data:
        content = message.get("content") or []
        output = [_text_item(content)] if isinstance(content, str) else list(content)
        for call in message.get("tool_calls") or ():
            named = {"id": _new_id("fc_"), "call_id": call.get("id") or _new_id("call_")}
            output.append({"type": "function_call", **named, **_chat_call(call)["function"]})
        made = {"id": _new_id("resp_"), "object": "response", "created_at": 0, "model": self.name}
        echoed = {"instructions": self.request.get("instructions"), "tools": self.request.get("tools", [])}
        return made | {"status": "completed"} | echoed | (message.get("response") or {}) | {"output": output}

    def is_finished(self, message: Data) -> bool:
        return bool(message["response"].get("status") != "in_progress")


def _response_events(whole: Data, pieces: Pieces) -> Iterator[tuple[str, Data]]:
    yield "created", {"response": whole | {"status": "in_progress", "output": []}}
    for index, item in enumerate(whole["output"]):
        at = {"output_index": index, "item_id": item.get("id")}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
        yield "output_item.added", {"output_index": index, "item": item | empty}
        if item["type"] == "function_call":
            yield "function_call_arguments.delta", at | {"delta": item["arguments"]}
            yield "function_call_arguments.done", at | {"arguments": item["arguments"], "name": item["name"]}
        for place, part in enumerate(item["content"] if item["type"] == "message" else ()):
            at["content_index"] = place
            field = "text" if part["type"] == "output_text" else "refusal"
            yield "content_part.added", at | {"part": part | {field: ""}}
            for text in pieces.cut(part[field]):
                yield f"{part['type']}.delta", at | {"delta": text, "logprobs": []}
            yield f"{part['type']}.done", at | {field: part[field], "logprobs": []}
            yield "content_part.done", at | {"part": part}
        yield "output_item.done", {"output_index": index, "item": item}
    yield whole["status"] if whole["status"] in ("failed", "incomplete") else "completed", {"response": whole}


def _merge(into: Data, delta: Data) -> None:
    """Texts are joined, and the items of lists are paired by their `index`."""
    for name, value in delta.items():
        old = into.get(name)
        if isinstance(value, list):
            items = into[name] = old or []
            for item in value:
                index = item.get("index") if isinstance(item, dict) else None
                same = (
                    None if index is None else next((each for each in items if each["index"] == index), None)
                )
                if same is None:
                    items.append(item)
                else:
                    _merge(same, item)
        elif isinstance(old, dict) and isinstance(value, dict):
            _merge(old, value)
        elif isinstance(old, str) and isinstance(value, str) and name not in _REPEATED:
            into[name] = old + value
        elif value or old is None:
            into[name] = value


def _chat_call(call: Data) -> Data:
    """From `{"name": ..., "args": {...}}`."""
    function = {"name": call["name"], "arguments": json.dumps(call.get("args", {}))}
    return {"id": call.get("id") or _new_id("call_"), "type": "function", "function": function}


def _text_item(text: str) -> Data:
    part = {"type": "output_text", "text": text, "annotations": []}
    return {
        "type": "message",
        "id": _new_id("msg_"),
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }


def _new_id(prefix: str) -> str:
    return prefix + uuid.uuid4().hex


def recognise(sent: OutgoingRequest) -> Exchange | None:
    path = sdk_path(sent)
    if path.endswith(("/moderations", "/responses/input_tokens")):
        return HttpCall(sent, read_only=True)
    if path.endswith("/responses") and (body := json_object(sent)).keys() & {"model", "prompt"}:
        return Responses(sent, body)
    if path.endswith("/chat/completions") and isinstance((body := json_object(sent)).get("messages"), list):
        return ChatCompletions(sent, body)
    return None
