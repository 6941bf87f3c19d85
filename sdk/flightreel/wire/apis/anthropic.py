"""Replies of Anthropic's Messages API."""

import json
from contextlib import suppress

from flightreel.wire.apis.base import Api, Data
from flightreel.wire.usage import Usage


class Messages(Api):
    name = "messages"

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

    def to_message(self, whole: Data) -> Data:
        return {"role": whole["role"], "content": whole.pop("content"), "response": whole}

    def summary(self, part: Data) -> Data:
        return part.get("message") or part

    def usage(self, counts: Data) -> Usage:
        fresh = counts.get("input_tokens")
        read, written = (
            counts.get("cache_read_input_tokens") or 0,
            counts.get("cache_creation_input_tokens") or 0,
        )
        return Usage(
            None if fresh is None else fresh + read + written,
            counts.get("output_tokens"),
            cache_read=read,
            cache_write=written,
            cache_write_1h=(counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"),
            reasoning=(counts.get("output_tokens_details") or {}).get("thinking_tokens"),
            web_searches=(counts.get("server_tool_use") or {}).get("web_search_requests"),
        )


def _extend(block: Data, delta: Data) -> None:
    for name, value in delta.items():
        if name == "citation":
            block["citations"] = [*(block.get("citations") or ()), value]
        elif name != "type" and isinstance(value, str):
            block[name] = (block.get(name) or "") + value
