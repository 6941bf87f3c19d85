"""Replies of Amazon Bedrock's runtime."""

import json
from contextlib import suppress
from typing import Any

from flightreel.wire.apis.base import Api, Data
from flightreel.wire.response import Response
from flightreel.wire.usage import Usage


class Converse(Api):
    name = "converse"

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = {}
        blocks: dict[int, Data] = {}
        for event in events:
            [(kind, data)] = event.items()
            if kind in ("messageStop", "metadata"):
                whole |= data
            elif kind in ("contentBlockStart", "contentBlockDelta"):
                _extend(
                    blocks.setdefault(data["contentBlockIndex"], {}),
                    data.get("start") or data.get("delta", {}),
                )
        for block in blocks.values():
            if call := block.get("toolUse"):
                with suppress(ValueError):  # it was cut off
                    call["input"] = json.loads(call.get("input") or "{}")
            if "redactedContent" not in block.get("reasoningContent", {"redactedContent": ""}):
                block["reasoningContent"] = {"reasoningText": block["reasoningContent"]}
        return {"output": {"message": {"role": "assistant", "content": list(blocks.values())}}} | whole

    def to_message(self, whole: Data) -> Data:
        return {**whole.pop("output")["message"], "role": "assistant", "response": whole}

    def summary(self, part: Data) -> Data:
        return part.get("metadata") or part

    def usage(self, counts: Data) -> Usage:
        fresh = counts.get("inputTokens")
        read, written = counts.get("cacheReadInputTokens") or 0, counts.get("cacheWriteInputTokens") or 0
        for_an_hour = (
            each["inputTokens"] for each in counts.get("cacheDetails") or () if each["ttl"] == "1h"
        )
        return Usage(
            None if fresh is None else fresh + read + written,
            counts.get("outputTokens"),
            cache_read=read,
            cache_write=written,
            cache_write_1h=sum(for_an_hour),
        )


class Invoke(Api):
    """Whatever the body, Bedrock counts the tokens: in headers, or in the last event of a stream."""

    name = "invoke"

    def summary(self, part: Data) -> Data:
        return {"usage": part.get("amazon-bedrock-invocationMetrics")}

    def usage(self, counts: Data) -> Usage:
        return Usage(counts.get("inputTokenCount"), counts.get("outputTokenCount"))

    def counted(self, reply: Response) -> dict[str, Any]:
        told = [reply.headers.get(f"x-amzn-bedrock-{side}-token-count", "") for side in ("input", "output")]
        asked, said = (int(count) if count.isdecimal() else None for count in told)
        return super().counted(reply) | Usage(asked, said).facts()


def _extend(into: Data, delta: Data) -> None:
    for name, value in delta.items():
        if name == "citation":
            into.setdefault("citations", []).append(value)
        elif isinstance(value, dict):
            _extend(into.setdefault(name, {}), value)
        else:
            into[name] = into[name] + value if name in into else value
