"""The Chat Completions and Responses APIs, of OpenAI and of the servers that imitate it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from flightreel.calls.chat import Pieces, read_tool_call
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.models import BarePrompt, Data, ModelExchange, json_object
from flightreel.integrations.http.plain import HttpCall
from flightreel.wire.apis import openai
from flightreel.wire.apis.base import new_id

_DEPLOYMENT = re.compile(r"/openai/deployments/([^/]+)/")


class _OpenAI(ModelExchange):
    provider = "openai"


class ChatCompletions(_OpenAI):
    api = openai.ChatCompletions()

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


class Completions(BarePrompt, _OpenAI):
    api = openai.Completions()

    def to_events(self, whole: Data) -> Iterator[Data]:
        yield whole

    def to_whole(self, message: Data) -> Data:
        about = message.get("response") or {}
        first, *others = about.get("choices") or [{"index": 0, "finish_reason": "stop"}]
        made = {"id": new_id("cmpl-"), "object": "text_completion", "created": 0, "model": self.name}
        return made | about | {"choices": [first | {"text": message["content"]}, *others]}

    is_finished = ChatCompletions.is_finished


class Responses(_OpenAI):
    """`input` is recorded as `messages`, and `output` as the message's `content`."""

    api = openai.Responses()

    def to_input(self, body: Data) -> Data:
        given = body.pop("input", [])
        return {"messages": [{"role": "user", "content": given}] if isinstance(given, str) else given, **body}

    def to_body(self, request: Data) -> Data:
        return {"input" if name == "messages" else name: value for name, value in request.items()}

    def to_events(self, whole: Data) -> Iterator[Data]:
        return response_events(whole, self._pieces)

    def to_whole(self, message: Data) -> Data:
        content = message.get("content") or []
        output = [openai.text_item(content)] if isinstance(content, str) else list(content)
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


def _is_native(call: Any) -> bool:
    """Such a one is served as it is, even if the model wrote broken arguments."""
    return isinstance(call, dict) and "id" in call and isinstance(call.get(call.get("type")), dict)


def _chat_call(written: Any) -> Data:
    call = read_tool_call(written)
    function = {"name": call.name, "arguments": json.dumps(call.args)}
    return {"id": call.id, "type": "function", "function": function}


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
