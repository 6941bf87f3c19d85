"""A scripted OpenAI-compatible model on loopback."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def tool_call(name, **arguments):
    """A reply that calls one tool."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}]}


class ModelServer:
    """`script` takes a request's JSON and returns text, or a message such as `tool_call(...)`."""

    def __init__(self, script):
        self.script = script
        self.requests = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.env = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "scripted"}
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.model.requests.append(request)
        reply = self.server.model.script(request)
        message = {"role": "assistant", "content": None} | (
            {"content": reply} if isinstance(reply, str) else reply
        )
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": request["model"]}
        usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
        finish = "tool_calls" if message.get("tool_calls") else "stop"
        if not request.get("stream"):
            choice = {"index": 0, "message": message, "finish_reason": finish}
            body = head | {"object": "chat.completion", "choices": [choice], "usage": usage}
            return self._send("application/json", json.dumps(body))
        text = message["content"] or ""
        deltas = [{"role": "assistant"}, *({"content": text[at : at + 4]} for at in range(0, len(text), 4))]
        deltas += [
            {"tool_calls": [call | {"index": at}]} for at, call in enumerate(message.get("tool_calls", []))
        ]
        chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        chunks += [
            {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
            {"choices": [], "usage": usage},
        ]
        events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
        return self._send("text/event-stream", "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))

    def _send(self, content_type, text):
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
