"""A scripted model on loopback. It speaks OpenAI's three APIs, Anthropic's, Gemini's and Bedrock's."""

import json
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support import converse, gemini


def tool_call(name, /, **arguments):
    """A reply that calls one tool."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": _new_id("call_"), "type": "function", "function": function}]}


class ModelServer:
    """`script` takes a request's JSON. It returns text, a message such as `tool_call(...)`, or a status."""

    def __init__(self, script):
        self.script = script
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/v1"
        self.env = {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": self.origin,
            "ANTHROPIC_API_KEY": "scripted",
        }
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = self.path.partition("?")[0].rpartition("/")[2]
        if api.startswith("converse"):
            request = converse.as_chat(self.path.split("/")[-2], request)
        elif "enerateContent" in api:
            request = gemini.as_chat(api.partition(":")[0], request)
        self.server.model.requests.append(request)
        if api == "embeddings":
            vector = {"object": "embedding", "index": 0, "embedding": [0.25, 0.5]}
            return self._send({"object": "list", "data": [vector], "model": request["model"]})
        reply = self.server.model.script(request)
        if isinstance(reply, int):
            return self._send({"error": {"type": "scripted", "message": "Scripted failure."}}, reply)
        message = {"role": "assistant", "content": None} | (
            {"content": reply} if isinstance(reply, str) else reply
        )
        if api.startswith("converse"):
            whole, frames = converse.reply(message, _pieces)
            return self._send(whole if api == "converse" else frames)
        if "enerateContent" in api:
            whole, chunks = gemini.reply(message, _pieces)
            return self._send(chunks if ":stream" in api else whole)
        whole, events = {"responses": _response, "messages": _anthropic}.get(api, _completion)(
            request, message
        )
        if not request.get("stream"):
            return self._send(whole)
        lines = [
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events
        ]
        return self._send("".join(lines) + ("data: [DONE]\n\n" if api == "completions" else ""))

    def _send(self, content, status=200):
        kind = {str: "text/event-stream", bytes: "application/vnd.amazon.eventstream"}.get(type(content))
        body = content if kind else json.dumps(content)
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        self.send_header("Content-Type", kind or "application/json")
        self.send_header("Content-Length", str(len(body)))
        with suppress(ConnectionError):  # a cancelled replay hangs up
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _completion(request, message):
    head = {"id": _new_id("chatcmpl-"), "created": 1, "model": request["model"]}
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    finish = "tool_calls" if message.get("tool_calls") else "stop"
    choice = {"index": 0, "message": message, "finish_reason": finish}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(message["content"]))]
    for at, call in enumerate(message.get("tool_calls", [])):
        deltas.append(
            {"tool_calls": [call | {"index": at, "function": call["function"] | {"arguments": ""}}]}
        )
        for piece in _pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": at, "function": {"arguments": piece}}]})
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks += [
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {"choices": [], "usage": usage},
    ]
    whole = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return whole, [head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks]


def _response(request, message):
    usage = {
        "input_tokens": 10,
        "output_tokens": 5,
        "total_tokens": 15,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": _new_id("resp_"), "object": "response", "created_at": 1, "model": request["model"]}
    head |= {"tools": request.get("tools", []), "tool_choice": "auto", "parallel_tool_calls": True}
    items, events = [], [("created", {"response": head | {"status": "in_progress", "output": []}})]
    if text := message["content"]:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {
            "type": "message",
            "id": _new_id("msg_"),
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }
        at = {"output_index": 0, "content_index": 0, "item_id": item["id"]}
        events.append(("output_item.added", {"output_index": 0, "item": item | {"content": []}}))
        events.append(("content_part.added", at | {"part": part | {"text": ""}}))
        events += [("output_text.delta", at | {"delta": piece, "logprobs": []}) for piece in _pieces(text)]
        events.append(("output_item.done", {"output_index": 0, "item": item}))
        items.append(item)
    for call in message.get("tool_calls", []):
        item = {"type": "function_call", "id": _new_id("fc_"), "call_id": call["id"], **call["function"]}
        events += [
            (f"output_item.{stage}", {"output_index": len(items), "item": item})
            for stage in ("added", "done")
        ]
        items.append(item)
    whole = head | {"status": "completed", "output": items, "usage": usage}
    events.append(("completed", {"response": whole}))
    return whole, [
        {"type": f"response.{kind}", "sequence_number": n} | rest for n, (kind, rest) in enumerate(events)
    ]


def _anthropic(request, message):
    blocks = []
    if text := message["content"]:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(text)]
        blocks.append(({"type": "text", "text": text}, {"text": ""}, deltas))
    for call in message.get("tool_calls", []):
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in _pieces(arguments)]
        block = {"type": "tool_use", "id": call["id"], "name": name, "input": json.loads(arguments)}
        blocks.append((block, {"input": {}}, deltas))
    ending = {"stop_reason": "tool_use" if message.get("tool_calls") else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": 10, "output_tokens": 5}
    head = {"id": _new_id("msg_"), "type": "message", "role": "assistant", "model": request["model"]}
    events = [
        {"type": "message_start", "message": head | {"content": [], "usage": usage | {"output_tokens": 1}}}
    ]
    for index, (block, empty, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return head | ending | {"content": [block for block, _, _ in blocks], "usage": usage}, events


def _pieces(text):
    return [text[at : at + 4] for at in range(0, len(text or ""), 4)]


def _new_id(prefix):
    return prefix + uuid.uuid4().hex[:24]
