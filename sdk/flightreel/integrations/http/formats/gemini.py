"""Google's `generateContent`, of the Gemini API and of Vertex AI."""

import re
from collections.abc import Iterator

from flightreel.calls.chat import tool_calls_of
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.formats.unread import Unread
from flightreel.integrations.http.models import Data, ModelExchange, json_object
from flightreel.integrations.http.plain import HttpCall
from flightreel.wire.apis import gemini

_PATH = re.compile(r"/([^/:]+)(?::|%3A)(generateContent|streamGenerateContent|countTokens|computeTokens)$")
_EMBEDDING_ON_VERTEX = re.compile(r"/models/[^/]*embedding[^/]*:predict$")
_NAMES = {"contents": "messages", "systemInstruction": "system", "system_instruction": "system"}


class GenerateContent(ModelExchange):
    """`contents` are recorded as `messages`, and `systemInstruction` as `system`."""

    api = gemini.GenerateContent()
    provider = "gcp.gemini"

    def to_input(self, body: Data) -> Data:
        request = {_NAMES.get(name, name): value for name, value in body.items()}
        if isinstance(request.get("system"), dict):
            request["system"] = request["system"].get("parts")
        return request

    def to_body(self, request: Data) -> Data:
        body = {name: value for name, value in request.items() if name not in ("messages", "system")}
        if system := request.get("system"):
            body["systemInstruction"] = {"parts": _parts(system)}
        return body | {"contents": list(map(_content, request["messages"]))}

    def to_events(self, whole: Data) -> Iterator[Data]:
        yield whole

    def to_whole(self, message: Data) -> Data:
        about, parts = message.get("response") or {}, _parts(message.get("content") or [])
        parts += [{"functionCall": {"name": call.name, "args": call.args}} for call in tool_calls_of(message)]
        if about and not parts and not about.get("candidates"):
            return about  # the prompt was blocked
        first, *others = about.get("candidates") or [{}]
        candidate = {"finishReason": "STOP", **first, "content": {"role": "model", "parts": parts}}
        return {"modelVersion": self.name} | about | {"candidates": [candidate, *others]}

    def is_finished(self, message: Data) -> bool:
        candidates = message["response"].get("candidates")
        return not candidates or "finishReason" in candidates[0] or not self.streams


class Interaction(Unread):
    api = gemini.Interaction()
    provider = "gcp.gemini"


def _parts(content: str | list[Data]) -> list[Data]:
    return [{"text": content}] if isinstance(content, str) else list(content)


def _content(message: Data) -> Data:
    """A person may write `content` and `assistant`, as for any other model."""
    if "content" not in message:
        return message
    return {
        "role": "model" if message["role"] == "assistant" else message["role"],
        "parts": _parts(message["content"]),
    }


def recognise(sent: OutgoingRequest, path: str) -> Exchange | None:
    if path.endswith("/interactions"):  # one that names an agent may act, so it is not a model call
        body = json_object(sent)
        return Interaction(sent, body) if body.keys() >= {"model", "input"} else None
    if path.endswith(":predict") and _EMBEDDING_ON_VERTEX.search(path):
        return HttpCall(sent, read_only=True)
    if not (path.endswith(("Content", "Tokens")) and (found := _PATH.search(path))):
        return None
    if found[2].endswith("Tokens"):
        return HttpCall(sent, read_only=True)
    if not isinstance((body := json_object(sent)).get("contents"), list):
        return None
    provider = "gcp.vertex_ai" if "/publishers/" in path or "/locations/" in path else None
    # Without `alt=sse`, a stream is one JSON array, which is read and served whole.
    return GenerateContent(sent, body, model=found[1], streams=found[2][0] == "s", provider=provider)
