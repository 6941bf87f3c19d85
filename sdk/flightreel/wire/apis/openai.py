"""Replies of the Chat Completions, Completions and Responses APIs."""

from typing import Any

from flightreel.wire.apis.base import Api, Data, new_id
from flightreel.wire.usage import Usage

_JOINED = frozenset(
    {"content", "text", "refusal", "arguments", "input", "transcript", "data"}
    | {"reasoning", "reasoning_content", "thinking", "summary", "signature"}
)
"""The fields that arrive in pieces. Some servers send any other again in every chunk."""


class _OpenAI(Api):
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
    name = "chat"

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

    def to_message(self, whole: Data) -> Data:
        return {"role": "assistant", **whole["choices"][0].pop("message"), "response": whole}


class Completions(_OpenAI):
    name = "completions"

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = {}
        for event in events:
            _merge(whole, event)
        return whole

    def to_message(self, whole: Data) -> Data:
        return {"role": "assistant", "content": whole["choices"][0].pop("text"), "response": whole}


class Responses(_OpenAI):
    name = "responses"

    def summary(self, part: Data) -> Data:
        return part.get("response") or part

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = [event["response"] for event in events if "response" in event][-1]
        if not whole.get("output"):  # the application stopped reading, or the server does not repeat it
            done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
            texts = (event["delta"] for event in events if event["type"] == "response.output_text.delta")
            whole["output"] = done or [text_item("".join(texts))]
        return whole

    def to_message(self, whole: Data) -> Data:
        for echoed in ("instructions", "tools"):  # the input has them
            whole.pop(echoed, None)
        return {"role": "assistant", "content": whole.pop("output"), "response": whole}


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


def text_item(text: str) -> Data:
    part = {"type": "output_text", "text": text, "annotations": []}
    return {
        "type": "message",
        "id": new_id("msg_"),
        "role": "assistant",
        "status": "completed",
        "content": [part],
    }
