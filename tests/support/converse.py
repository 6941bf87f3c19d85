"""Bedrock's Converse API for the model server, whose scripts read and write OpenAI's chat format."""

import itertools
import json
import struct
import zlib

_latencies = itertools.count(1)


def as_chat(model, request):
    messages = [
        {"role": "system", "content": block["text"]} for block in request.get("system", ()) if "text" in block
    ]
    for message in request["messages"]:
        for block in message["content"]:
            if result := block.get("toolResult"):
                messages.append({"role": "tool", "content": result["content"]})
            else:
                messages.append({"role": message["role"], "content": [block]})
    return {"model": model, "messages": messages, "tools": request.get("toolConfig")}


def reply(message, pieces):
    """The whole reply, and the bytes of its stream."""
    blocks, events = [], [("messageStart", {"role": "assistant"})]

    def add(block, deltas, start=None):
        at = {"contentBlockIndex": len(blocks)}
        blocks.append(block)
        events.extend([("contentBlockStart", at | {"start": start})] if start else [])
        events.extend(("contentBlockDelta", at | {"delta": delta}) for delta in deltas)
        events.append(("contentBlockStop", at))

    if text := message["content"]:
        add({"text": text}, [{"text": piece} for piece in pieces(text)])
    for call in message.get("tool_calls", []):
        use, arguments = (
            {"toolUseId": call["id"], "name": call["function"]["name"]},
            call["function"]["arguments"],
        )
        deltas = [{"toolUse": {"input": piece}} for piece in pieces(arguments)]
        add({"toolUse": use | {"input": json.loads(arguments)}}, deltas, {"toolUse": use})
    stop = {"stopReason": "tool_use" if message.get("tool_calls") else "end_turn"}
    spent = {
        "usage": {"inputTokens": 10, "outputTokens": 5, "totalTokens": 15},
        "metrics": {"latencyMs": next(_latencies)},
    }
    events += [("messageStop", stop), ("metadata", spent)]
    whole = {"output": {"message": {"role": "assistant", "content": blocks}}} | stop | spent
    return whole, b"".join(_frame(*event) for event in events)


def _frame(kind, data):
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f">B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in named.items()
    )
    body = json.dumps(data).encode()
    return _checked(
        _checked(struct.pack(">II", len(headers) + len(body) + 16, len(headers))) + headers + body
    )


def _checked(data):
    return data + struct.pack(">I", zlib.crc32(data))
