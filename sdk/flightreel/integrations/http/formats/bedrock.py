"""Amazon Bedrock's runtime: Converse, and InvokeModel with each maker's own body."""

import json
import re
from collections.abc import Iterator
from urllib.parse import unquote

from flightreel.calls.chat import tool_calls_of
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.formats.anthropic import Messages
from flightreel.integrations.http.formats.unread import Unread
from flightreel.integrations.http.models import Data, ModelExchange, json_object
from flightreel.integrations.http.plain import HttpCall
from flightreel.wire import aws_events
from flightreel.wire.apis import bedrock

_PATH = re.compile(r"/model/(.+)/(converse|converse-stream|invoke|invoke-with-response-stream|count-tokens)$")
_PROVIDER = "aws.bedrock"


class Converse(ModelExchange):
    api = bedrock.Converse()
    provider = _PROVIDER
    stream_type = aws_events.CONTENT_TYPE

    def to_input(self, body: Data) -> Data:
        return {"messages": [], **body}  # a managed prompt has none

    def to_body(self, request: Data) -> Data:
        body = request | {
            "messages": [each | {"content": _blocks(each["content"])} for each in request["messages"]]
        }
        return body | {"system": _blocks(body["system"])} if "system" in body else body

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


class Claude(Messages):
    provider = _PROVIDER
    stream_type = aws_events.CONTENT_TYPE

    def to_chunk(self, event: Data) -> bytes:
        return aws_events.event("chunk", event, wrapped=True)


class Invoke(Unread):
    api = bedrock.Invoke()
    provider = _PROVIDER


def _blocks(content: str | list[Data]) -> list[Data]:
    return [{"text": content}] if isinstance(content, str) else list(content)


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
