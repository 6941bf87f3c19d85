"""The Chat Completions and Responses APIs, of OpenAI and of the servers that imitate it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from flightreel.calls.chat import Pieces, Usage, read_tool_call
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.models import Data, ModelExchange, json_object, new_id
from flightreel.integrations.http.plain import HttpCall

_JOINED = frozenset(
    {"content", "text", "refusal", "arguments", "input", "transcript", "data"}
    | {"reasoning", "reasoning_content", "thinking", "summary", "signature"}
)
"""The fields that arrive in pieces. Some servers send any other again in every chunk."""
_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)/")


class _OpenAI(ModelExchange):
    provider = "openai"

    def usage(self, counts: Data) -> Usage:
        asked = counts.get("prompt_tokens_details") or counts.get("input_tokens_details") or {}
        said = counts.get("completion_tokens_details") or counts.get("output_tokens_details") or {}
        return Usage(
            counts.get("prompt_tokens", counts.get("input_tokens")),
            counts.get("completion_tokens", counts.get("output_tokens")),
            cache_read=asked.get("cached_tokens") or counts.get("prompt_cache_hit_tokens"),  # DeepSeek's
            cache_write=asked.get("cache_write_tokens") or counts.get("cache_creation_input_tokens"),
            reasoning=said.get("reasoning_tokens"),
            audio_input=asked.get("audio_tokens"),
            audio_output=said.get("audio_tokens"),
        )


class ChatCompletions(_OpenAI):
    api = "chat"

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

    def to_chunk(self, event: Data) -> bytes:
        return super().to_chunk(event) if event else b"data: [DONE]\n\n"

    def to_events(self, whole: Data) -> Iterator[Data]:
        head: Data = whole | {"object": "chat.completion.chunk", "choices": [], "usage": None}
        for choice in whole["choices"]:
            delta = dict(choice["message"])
            calls = delta.pop("tool_calls", None) or ()
            index, finish = choice["index"], choice["finish_reason"]
            yield head | {"choices": [{"index": index, "delta": {"role": delta.pop("role")}}]}
            if isinstance(delta.get("content"), str):
                *texts, delta["content"] = self._pieces.cut(delta["content"])
                for text in texts:
                    yield head | {"choices": [{"index": index, "delta": {"content": text}}]}
            yield head | {"choices": [{"index": index, "delta": delta, "logprobs": choice.get("logprobs")}]}
            for at, call in enumerate(calls):
                yield head | {"choices": [{"index": index, "delta": {"tool_calls": [call | {"index": at}]}}]}
            yield head | {"choices": [{"index": index, "delta": {}, "finish_reason": finish}]}
        if (self._transport.get("stream_options") or {}).get("include_usage") and whole.get("usage"):
            yield head | {"usage": whole["usage"]}
        yield {}

    def to_message(self, whole: Data) -> Data:
        return {"role": "assistant", **whole["choices"][0].pop("message"), "response": whole}

    def to_whole(self, message: Data) -> Data:
        about = message.pop("response", None) or {}
        if message.get("tool_calls"):
            message["tool_calls"] = [
                call if _is_native(call) else _chat_call(call) for call in message["tool_calls"]
            ]
        first, *others = about.get("choices") or [{}]
        finish = first.get("finish_reason") or ("tool_calls" if message.get("tool_calls") else "stop")
        choice = {"index": 0, **first, "finish_reason": finish, "message": {"content": None, **message}}
        made = {"id": new_id("chatcmpl-"), "object": "chat.completion", "created": 0, "model": self.name}
        return made | about | {"choices": [choice, *others]}

    def is_finished(self, message: Data) -> bool:
        return bool(message["response"]["choices"][0].get("finish_reason"))


class Completions(_OpenAI):
    """The older API without chat. Its `prompt` is recorded as one message."""

    api = "completions"

    def to_input(self, body: Data) -> Data:
        return {"messages": [{"role": "user", "content": body.pop("prompt")}], **body}

    def to_body(self, request: Data) -> Data:
        [message] = request["messages"]
        return {name: value for name, value in request.items() if name != "messages"} | {
            "prompt": message["content"]
        }

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = {}
        for event in events:
            _merge(whole, event)
        return whole

    def to_events(self, whole: Data) -> Iterator[Data]:
        yield whole

    def to_message(self, whole: Data) -> Data:
        return {"role": "assistant", "content": whole["choices"][0].pop("text"), "response": whole}

    def to_whole(self, message: Data) -> Data:
        about = message.get("response") or {}
        first, *others = about.get("choices") or [{"index": 0, "finish_reason": "stop"}]
        made = {"id": new_id("cmpl-"), "object": "text_completion", "created": 0, "model": self.name}
        return made | about | {"choices": [first | {"text": message["content"]}, *others]}

    is_finished = ChatCompletions.is_finished


class Responses(_OpenAI):
    """`input` is recorded as `messages`, and `output` as the message's `content`."""

    api = "responses"

    def summary(self, part: Data) -> Data:
        return part.get("response") or part

    def to_input(self, body: Data) -> Data:
        given = body.pop("input", [])
        return {"messages": [{"role": "user", "content": given}] if isinstance(given, str) else given, **body}

    def to_body(self, request: Data) -> Data:
        return {"input" if name == "messages" else name: value for name, value in request.items()}

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = [event["response"] for event in events if "response" in event][-1]
        if not whole.get("output"):  # the application stopped reading, or the server does not repeat it
            done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
            texts = (event["delta"] for event in events if event["type"] == "response.output_text.delta")
            whole["output"] = done or [_text_item("".join(texts))]
        return whole

    def to_events(self, whole: Data) -> Iterator[Data]:
        return response_events(whole, self._pieces)

    def to_message(self, whole: Data) -> Data:
        for echoed in ("instructions", "tools"):  # the input has them
            whole.pop(echoed, None)
        return {"role": "assistant", "content": whole.pop("output"), "response": whole}

    def to_whole(self, message: Data) -> Data:
        content = message.get("content") or []
        output = [_text_item(content)] if isinstance(content, str) else list(content)
        for call in map(_chat_call, message.get("tool_calls") or ()):
            output.append(
                {"type": "function_call", "id": new_id("fc_"), "call_id": call["id"], **call["function"]}
            )
        made = {"id": new_id("resp_"), "object": "response", "created_at": 0, "model": self.name}
        echoed = {"instructions": self.request.get("instructions"), "tools": self.request.get("tools", [])}
        return made | {"status": "completed"} | echoed | (message.get("response") or {}) | {"output": output}

    def is_finished(self, message: Data) -> bool:
        return bool(message["response"].get("status") != "in_progress")


def response_events(whole: Data, pieces: Pieces) -> Iterator[Data]:
    for number, (kind, fields) in enumerate(_response_events(whole, pieces)):
        yield {"type": f"response.{kind}", "sequence_number": number, **fields}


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
    for name, value in delta.items():
        old = into.get(name)
        if old is None:
            into[name] = value
        elif isinstance(old, list) and isinstance(value, list):
            for item in value:
                if same := _continued(old, item):
                    _merge(same, item)
                else:
                    old.append(item)
        elif isinstance(old, dict) and isinstance(value, dict):
            _merge(old, value)
        elif name in _JOINED and isinstance(old, str) and isinstance(value, str):
            into[name] = old + value
        elif value:
            into[name] = value


def _continued(items: list[Any], item: Any) -> Data | None:
    """The latest item of the same index, unless this has another id: Gemini numbers all its calls 0."""
    if not isinstance(item, dict) or item.get("index") is None:
        return None
    for each in reversed(items):
        if each.get("index") == item["index"]:
            differs = any(
                item.get(key) and each.get(key) not in (None, "", item[key]) for key in ("id", "type")
            )
            return None if differs else each
    return None


def _is_native(call: Any) -> bool:
    """Such a one is served as it is, even if the model wrote broken arguments."""
    return isinstance(call, dict) and "id" in call and isinstance(call.get(call.get("type")), dict)


def _chat_call(written: Any) -> Data:
    call = read_tool_call(written)
    function = {"name": call.name, "arguments": json.dumps(call.args)}
    return {"id": call.id, "type": "function", "function": function}


def _text_item(text: str) -> Data:
    part = {"type": "output_text", "text": text, "annotations": []}
    return {
        "type": "message",
        "id": new_id("msg_"),
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }


def recognise(sent: OutgoingRequest, path: str) -> Exchange | None:
    if path.endswith(("/v1/moderations", "/responses/input_tokens")):
        return HttpCall(sent, read_only=True)
    if not path.endswith(("/completions", "/responses")):
        return None
    body, deployment = json_object(sent), _DEPLOYMENT.search(path)
    azure: Any = {"model": deployment[1], "provider": "azure.ai.openai"} if deployment else {}
    if path.endswith("/responses"):
        stored_prompt = isinstance(body.get("prompt"), dict) and "id" in body["prompt"]
        continues = body.keys() & {"input", "previous_response_id", "conversation", "instructions"}
        return Responses(sent, body, **azure) if stored_prompt or (continues and "model" in body) else None
    if path.endswith("/chat/completions"):
        return ChatCompletions(sent, body, **azure) if isinstance(body.get("messages"), list) else None
    return Completions(sent, body, **azure) if "prompt" in body and (azure or "model" in body) else None
