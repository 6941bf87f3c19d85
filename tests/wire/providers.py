"""A server on loopback that speaks every provider's API, and sends its replies as a `Script` says."""

import base64
import binascii
import gzip
import json
import struct
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.model_server import _anthropic, _completion, _pieces, _response, tool_call

SSE, AMAZON = "text/event-stream", "application/vnd.amazon.eventstream"
TOKEN = b'{"access_token":"ya29.made-up-1234","expires_in":3599,"expires_on":"4102444800"}'


@dataclass
class Script:
    text: str = "On its way."
    calls_tool: bool = False
    compressed: bool = False
    breaks_off: bool = False
    cut_every: int = 0
    """Bytes to a chunk. With 0, an event is a chunk."""
    ascii_only: bool = True
    refusals: list = field(default_factory=list)
    """The statuses of the first answers."""
    retry_after: str = "0.01"
    cookie: str = ""


class Providers:
    def __init__(self):
        self.script, self.requests = Script(), []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.providers = self
        self._server.handle_error = lambda *_: None  # a client that hangs up early
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        providers, path = self.server.providers, self.path.partition("?")[0]
        script, raw = providers.script, self.rfile.read(int(self.headers["Content-Length"] or 0))
        request = json.loads(raw) if raw.startswith(b"{") else {}
        providers.requests.append((path, request, self.headers))
        if path.startswith("/after/"):
            time.sleep(float(path.split("/")[2]))
        if path == "/token":
            return self._send(200, "application/json", [TOKEN])
        if script.refusals:
            error = b'{"error":{"message":"Slow down."},"message":"Slow down."}'
            return self._send(script.refusals.pop(0), "application/json", [error])
        message = {"role": "assistant", "content": script.text}
        message |= tool_call("refund", order="A-17", note=script.text) if script.calls_tool else {}
        kind, events = _reply(path, {"model": "m"} | request, message)
        return self._send(200, kind, [_framed(kind, event, script) for event in events])

    do_GET = do_PUT = do_POST

    def _send(self, status, kind, chunks):
        script, whole = self.server.providers.script, kind == "application/json"
        self.send_response(status, "Fine" if status == 200 else None)
        lines = [("Content-Type", kind), ("Link", "<a>, <b>"), ("X-Request-ID", "req_1"), ("Link", "<c>")]
        lines += [("x-ratelimit-remaining-tokens", "149984"), ("Connection", "close")]
        lines += [("Retry-After", script.retry_after)] * (status == 429)
        lines += [("Set-Cookie", script.cookie)] * bool(script.cookie)
        if script.compressed and "gzip" in self.headers.get("Accept-Encoding", ""):
            chunks = [gzip.compress(b"".join(chunks), 5)]
            lines.append(("Content-Encoding", "gzip"))
        body = b"".join(chunks)
        if script.cut_every:
            chunks = [body[at : at + script.cut_every] for at in range(0, len(body), script.cut_every)]
        lines.append(("Content-Length", str(len(body))) if whole else ("Transfer-Encoding", "chunked"))
        for line in lines:
            self.send_header(*line)
        self.end_headers()
        breaks_off = script.breaks_off and status == 200
        if breaks_off:
            chunks = chunks[: len(chunks) * 2 // 3] or [body[: len(body) // 2]]
        for chunk in chunks:
            self.wfile.write(chunk if whole else b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if not (whole or breaks_off):
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def _reply(path, request, message):
    """The content type, and the events or the one whole reply."""
    streams, kind = bool(request.get("stream")) or "stream" in path.lower(), SSE
    if "converse" in path:
        (whole, events), kind = _converse(message), AMAZON
    elif "/invoke" in path:
        whole, events = _anthropic(request, message)
        events, kind = (
            [{"chunk": {"bytes": base64.b64encode(json.dumps(e).encode()).decode()}} for e in events],
            AMAZON,
        )
    elif "enerateContent" in path:
        whole, events = _gemini(message)
    elif path == "/api/chat":
        (whole, events), kind = _ollama(message), "application/x-ndjson"
    elif path == "/api/generate":
        whole, events = _ollama(message)
        whole, *events = ({"response": each.pop("message")["content"]} | each for each in (whole, *events))
        whole["context"] = events[-1]["context"] = [9707, 31337, 11]
        kind = "application/x-ndjson"
    elif path == "/v1/completions":
        whole, events = _older_completion(message["content"])
    elif path.endswith(("/messages", "Predict")):
        whole, events = _anthropic(request, message)
    elif path.endswith("/responses"):
        whole, events = _response(request, message)
    elif path.endswith("/completions"):
        whole, events = _completion(request, message)
        events[1:1] = [events[0] | {"choices": [{"index": 0, "delta": {"reasoning_content": "Hm."}}]}]
        events.append("[DONE]")
    else:
        whole, events = (
            {"said": message["content"]},
            [{"piece": each} for each in _pieces(message["content"])],
        )
    return (kind, events) if streams else ("application/json", [whole])


def _framed(kind, event, script):
    if kind == AMAZON:
        [(name, data)] = event.items()
        return _amazon_message(name, json.dumps(data).encode())
    data = event if isinstance(event, str) else json.dumps(event, ensure_ascii=script.ascii_only)
    if kind == SSE:
        name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
        return f"{name}data: {data}\n\n".encode()
    return f"{data}\n".encode()


def _amazon_message(name, payload):
    named = {":event-type": name, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(f"!B{len(key)}sBH{len(value)}s", len(key), key.encode(), 7, len(value), value.encode())
        for key, value in named.items()
    )
    prelude = struct.pack("!II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + struct.pack("!I", binascii.crc32(prelude)) + headers + payload
    return message + struct.pack("!I", binascii.crc32(message))


def _calls(message):
    return [
        (each["id"], each["function"]["name"], each["function"]["arguments"])
        for each in message.get("tool_calls", [])
    ]


def _converse(message):
    blocks, events = [{"text": message["content"]}], [{"messageStart": {"role": "assistant"}}]
    events += [
        {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"text": t}}}
        for t in _pieces(message["content"])
    ]
    events.append({"contentBlockStop": {"contentBlockIndex": 0}})
    for call_id, name, arguments in _calls(message):
        at, named = {"contentBlockIndex": 1}, {"toolUseId": call_id, "name": name}
        blocks.append({"toolUse": named | {"input": json.loads(arguments)}})
        events.append({"contentBlockStart": at | {"start": {"toolUse": named}}})
        events += [
            {"contentBlockDelta": at | {"delta": {"toolUse": {"input": t}}}} for t in _pieces(arguments)
        ]
        events.append({"contentBlockStop": at})
    stop = {"stopReason": "tool_use" if _calls(message) else "end_turn"}
    usage = {
        "inputTokens": 3,
        "outputTokens": 5,
        "totalTokens": 15,
        "cacheReadInputTokens": 4,
        "cacheWriteInputTokens": 3,
    }
    counted = {"usage": usage, "metrics": {"latencyMs": 1}}
    whole = {"output": {"message": {"role": "assistant", "content": blocks}}, **stop, **counted}
    return whole, [*events, {"messageStop": stop}, {"metadata": counted}]


def _older_completion(text):
    def reply(text, finish=None, **more):
        choice = {"index": 0, "text": text, "logprobs": None, "finish_reason": finish}
        return {
            "id": "cmpl-1",
            "object": "text_completion",
            "created": 1,
            "model": "m",
            "choices": [choice],
        } | more

    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    return reply(text, "stop", usage=usage), [
        *map(reply, _pieces(text)),
        reply("", "stop", usage=usage),
        "[DONE]",
    ]


def _gemini(message):
    def reply(parts, **ending):
        usage = {
            "promptTokenCount": 10,
            "candidatesTokenCount": 3,
            "thoughtsTokenCount": 2,
            "totalTokenCount": 15,
        }
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "m", "responseId": "r1"}

    calls = [
        {"functionCall": {"name": name, "args": json.loads(arguments)}, "thoughtSignature": "c2lnbmVk"}
        for _, name, arguments in _calls(message)
    ]
    events = [reply([{"text": text}]) for text in _pieces(message["content"])]
    whole = reply([{"text": message["content"]}, *calls], finishReason="STOP")
    return whole, [*events, reply(calls or [{"text": ""}], finishReason="STOP")]


def _ollama(message):
    def reply(at, content, **more):
        said = {"role": "assistant", "content": content, **more}
        return {"model": "m", "created_at": f"2026-01-02T03:04:05.{at:06}Z", "message": said, "done": False}

    calls = [
        {"function": {"name": name, "arguments": json.loads(arguments)}}
        for _, name, arguments in _calls(message)
    ]
    called = {"tool_calls": calls} if calls else {}
    done = {"done": True, "done_reason": "stop", "prompt_eval_count": 10, "eval_count": 5}
    events = [reply(at, text) for at, text in enumerate(_pieces(message["content"]))]
    return reply(0, message["content"], **called) | done, [
        *events,
        reply(98, "", **called),
        reply(99, "") | done,
    ]
