"""Stands in for a model: an OpenAI-compatible endpoint whose replies follow fixed rules.

The rules read the prompt, so an edit upstream changes the replies as it would a real model's.
"""

import json
import re
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

NAME = "scripted-model"
_LONGEST_MESSAGE = 2000
_SECONDS_PER_TOKEN = 0.002

Message = dict[str, Any]

_DISHES = re.compile("pad thai|vegetable curry|dumplings|mango sticky rice|宫保鸡丁", re.IGNORECASE)
_NOTE = re.compile("(?:deliver to|请送到) ?(?:the )?(?P<place>[^,，.🍜]+).*", re.IGNORECASE)


def reply_to(messages: list[Message]) -> Message:
    prompt = messages[0]["content"]
    facts = json.loads(prompt[prompt.index("{") :]) if "{" in prompt else {}
    turn = max(at for at, message in enumerate(messages) if message["role"] == "user")
    said = str(messages[turn]["content"])
    if prompt.startswith("Note"):
        return _note_order(said, facts)
    return _take_order(said, facts, [m["content"] for m in messages[turn:] if m["role"] == "tool"])


def _note_order(said: str, saved_places: dict[str, str]) -> Message:
    dish, note = _DISHES.search(said), _NOTE.search(said)
    if not dish or not note:
        return {"content": "No order yet."}
    place = note["place"].strip()
    address = saved_places.get(place.lower().replace("公司", "office"), place)
    return _call("OrderDetails", dish=dish[0].lower(), address=address, delivery_note=note[0])


def _take_order(said: str, order: dict[str, str], results: list[str]) -> Message:
    dish, address = order.get("dish"), order.get("address")
    if "menu" in said.lower():
        return {"content": _menu(results[0])} if results else _call("search_menu", query="")
    if not _DISHES.search(said):
        return {"content": f"Your {dish} is on its way to {address}." if dish else "What would you like?"}
    steps = [
        _call("search_menu", query=dish),
        _call("quote_delivery", address=address),
        _call("place_order", dish=dish, address=address),
    ]
    if len(results) < len(steps):
        return steps[len(results)]
    if "order_id" not in results[-1]:
        return {"content": f"Sorry, I could not place the order: {results[-1]}"}
    if not said.isascii():
        return {"content": f"好的！您的{dish}将送到 {address}。"}
    return {"content": f"Done! Your {dish} is on its way to {address}."}


def _menu(result: str) -> str:
    """A person may have answered the call with anything."""
    dishes = re.findall(r'"([^"]+)": [\d.]+', result)
    return f"Today we have {', '.join(dishes) or result}."


def _call(name: str, **arguments: object) -> Message:
    function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
    call = {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
    return {"content": None, "tool_calls": [call]}


class _Completions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers["Content-Length"]))
        messages = json.loads(request)["messages"]
        if len(str(messages[-1]["content"])) > _LONGEST_MESSAGE:
            return self._send(400, {"error": {"message": "The prompt is too long.", "code": "too_long"}})
        message = {"role": "assistant", **reply_to(messages)}
        read, written = len(request) // 4, len(json.dumps(message)) // 4
        finish = "tool_calls" if "tool_calls" in message else "stop"
        completion = {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": NAME,
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
        }
        time.sleep(written * _SECONDS_PER_TOKEN)
        return self._send(200, completion)

    def _send(self, status: int, body: object) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are in the dashboard, not the terminal."""


@contextmanager
def serving() -> Iterator[dict[str, str]]:
    """Serve on loopback, and give the environment that points the agent here."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Completions) as server:
        server.socket.listen(64)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            yield {"DEMO_MODEL": NAME, "OPENAI_BASE_URL": url, "OPENAI_API_KEY": "scripted", "no_proxy": "*"}
        finally:
            server.shutdown()
