"""Google's `generateContent`, of the Gemini API and of Vertex AI."""

import re
from collections.abc import Iterator

from flightreel.calls.chat import Usage, tool_calls_of
from flightreel.integrations.http.exchange import Exchange, OutgoingRequest
from flightreel.integrations.http.formats.unread import Unread
from flightreel.integrations.http.models import Data, ModelExchange, json_object
from flightreel.integrations.http.plain import HttpCall

_PATH = re.compile(r"/([^/:]+)(?::|%3A)(generateContent|streamGenerateContent|countTokens|computeTokens)$")
_EMBEDDING_ON_VERTEX = re.compile(r"/models/[^/]*embedding[^/]*:predict$")
_NAMES = {"contents": "messages", "systemInstruction": "system", "system_instruction": "system"}


class GenerateContent(ModelExchange):
    """`contents` are recorded as `messages`, and `systemInstruction` as `system`."""

    api = "generateContent"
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

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = {}
        candidates: dict[int, Data] = {}
        for event in events:
            for piece in event.pop("candidates", ()):
                candidate = candidates.setdefault(
                    piece.get("index", 0), {"content": {"role": "model", "parts": []}}
                )
                for part in piece.pop("content", {}).get("parts", ()):
                    _add(candidate["content"]["parts"], part)
                candidate |= piece
            whole |= event
        return whole | {"candidates": list(candidates.values())} if candidates else whole

    def to_events(self, whole: Data) -> Iterator[Data]:
        yield whole

    def to_message(self, whole: Data) -> Data:
        first = whole["candidates"][0] if "promptFeedback" not in whole or whole.get("candidates") else {}
        return {"role": "assistant", "content": first.pop("content", {}).get("parts", []), "response": whole}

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

    def summary(self, part: Data) -> Data:
        return {
            "usage": part.get("usageMetadata"),
            "model": part.get("modelVersion"),
            "id": part.get("responseId"),
        }

    def usage(self, counts: Data) -> Usage:
        if not counts:
            return Usage(None, None)
        thoughts = counts.get("thoughtsTokenCount", 0)
        return Usage(
            counts.get("promptTokenCount", 0) + counts.get("toolUsePromptTokenCount", 0),
            counts.get("candidatesTokenCount", 0) + thoughts,
            cache_read=counts.get("cachedContentTokenCount"),
            reasoning=thoughts,
            audio_input=_audio(counts.get("promptTokensDetails")),
            audio_output=_audio(counts.get("candidatesTokensDetails")),
        )


class Interaction(Unread):
    api = "interactions"
    provider = "gcp.gemini"

    def summary(self, part: Data) -> Data:
        return part.get("interaction") or part

    def usage(self, counts: Data) -> Usage:
        said, thoughts = counts.get("total_output_tokens"), counts.get("total_thought_tokens") or 0
        return Usage(
            counts.get("total_input_tokens"),
            None if said is None else said + thoughts,
            cache_read=counts.get("total_cached_tokens"),
            reasoning=thoughts,
        )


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


def _add(parts: list[Data], part: Data) -> None:
    last = parts[-1] if parts else {}
    if "text" in part and "text" in last and part.get("thought") == last.get("thought"):
        last |= part | {"text": last["text"] + part["text"]}
    else:
        parts.append(part)


def _audio(details: list[Data] | None) -> int:
    return sum(each.get("tokenCount", 0) for each in details or () if each.get("modality") == "AUDIO")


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
