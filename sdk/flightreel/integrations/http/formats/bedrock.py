"""Amazon Bedrock's runtime: Converse, and InvokeModel with each maker's own body."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from flightreel.calls.chat import Usage, tool_calls_of
from flightreel.integrations.http import aws_events
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.formats.anthropic import Messages
from flightreel.integrations.http.formats.unread import Unread
from flightreel.integrations.http.models import Data, ModelExchange, json_object
from flightreel.integrations.http.plain import HttpCall
from flightreel.integrations.http.reply import Reply

_PATH = re.compile(r"/model/(.+)/(converse|converse-stream|invoke|invoke-with-response-stream|count-tokens)$")
_PROVIDER = "aws.bedrock"


class Converse(ModelExchange):
    api = "converse"
    provider = _PROVIDER
    stream_type = aws_events.CONTENT_TYPE

    def to_input(self, body: Data) -> Data:
        return {"messages": [], **body}  # a managed prompt has none

    def to_body(self, request: Data) -> Data:
        body = request | {
            "messages": [each | {"content": _blocks(each["content"])} for each in request["messages"]]
        }
        return body | {"system": _blocks(body["system"])} if "system" in body else body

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

    def to_events(self, whole: Data) -> Iterator[Data]:
        yield {"messageStart": {"role": "assistant"}}
        for index, block in enumerate(whole["output"]["message"]["content"]):
            at, deltas = {"contentBlockIndex": index}, [block]
            if call := block.get("toolUse"):
                start = {name: value for name, value in call.items() if name != "input"}
                yield {"contentBlockStart": at | {"start": {"toolUse": start}}}
                deltas = [{"toolUse": {"input": json.dumps(call["input"])}}]
            elif thought := block.get("reasoningContent"):
                deltas = [
                    {"reasoningContent": dict([item])}
                    for item in thought.get("reasoningText", thought).items()
                ]
            yield from ({"contentBlockDelta": at | {"delta": delta}} for delta in deltas)
            yield {"contentBlockStop": at}
        yield {"messageStop": {"stopReason": whole["stopReason"]}}
        yield {"metadata": {name: whole[name] for name in ("usage", "metrics")}}

    def to_chunk(self, event: Data) -> bytes:
        [(kind, data)] = event.items()
        return aws_events.event(kind, data)

    def to_message(self, whole: Data) -> Data:
        return {**whole.pop("output")["message"], "role": "assistant", "response": whole}

    def to_whole(self, message: Data) -> Data:
        blocks = _blocks(message.get("content") or [])
        for call in tool_calls_of(message, "tooluse_"):
            blocks.append({"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.args}})
        made = {
            "stopReason": "tool_use" if any("toolUse" in block for block in blocks) else "end_turn",
            "usage": {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0},
            "metrics": {"latencyMs": 0},
        }
        output = {"message": {"role": "assistant", "content": blocks}}
        return made | (message.get("response") or {}) | {"output": output}

    def is_finished(self, message: Data) -> bool:
        return "stopReason" in message["response"]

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


class Claude(Messages):
    provider = _PROVIDER
    stream_type = aws_events.CONTENT_TYPE

    def to_chunk(self, event: Data) -> bytes:
        return aws_events.event("chunk", event, wrapped=True)


class Invoke(Unread):
    """Whatever the body, Bedrock counts the tokens: in headers, or in the last event of a stream."""

    api = "invoke"
    provider = _PROVIDER

    def summary(self, part: Data) -> Data:
        return {"usage": part.get("amazon-bedrock-invocationMetrics")}

    def usage(self, counts: Data) -> Usage:
        return Usage(counts.get("inputTokenCount"), counts.get("outputTokenCount"))

    def counted(self, reply: Reply) -> dict[str, Any]:
        told = [reply.headers.get(f"x-amzn-bedrock-{side}-token-count", "") for side in ("input", "output")]
        asked, said = (int(count) if count.isdecimal() else None for count in told)
        return super().counted(reply) | Usage(asked, said).facts()


def _blocks(content: str | list[Data]) -> list[Data]:
    return [{"text": content}] if isinstance(content, str) else list(content)


def _extend(into: Data, delta: Data) -> None:
    for name, value in delta.items():
        if name == "citation":
            into.setdefault("citations", []).append(value)
        elif isinstance(value, dict):
            _extend(into.setdefault(name, {}), value)
        else:
            into[name] = into[name] + value if name in into else value


def recognise(sent: OutgoingRequest, path: str) -> Exchange | None:
    if "/model/" not in path or not (found := _PATH.search(path)):
        return None
    model, operation = unquote(found[1]), found[2]
    if operation == "count-tokens" or "embed" in model or "rerank" in model:
        return HttpCall(sent, read_only=True)
    body, streams = json_object(sent), operation.endswith("stream")
    if operation.startswith("converse"):
        return Converse(sent, body, model=model, streams=streams) if body else None
    if "anthropic_version" in body and isinstance(body.get("messages"), list):
        return Claude(sent, body, model=model, streams=streams)
    is_bedrock = "bedrock" in f"{sent.url} {sent.headers.get('authorization')}"
    return Invoke(sent, body, model=model, streams=streams) if body and is_bedrock else None
