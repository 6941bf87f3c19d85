"""Replies of Google's `generateContent` and Interactions APIs."""

from flightreel.wire.apis.base import Api, Data
from flightreel.wire.usage import Usage


class GenerateContent(Api):
    name = "generateContent"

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

    def to_message(self, whole: Data) -> Data:
        first = whole["candidates"][0] if "promptFeedback" not in whole or whole.get("candidates") else {}
        return {"role": "assistant", "content": first.pop("content", {}).get("parts", []), "response": whole}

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


class Interaction(Api):
    name = "interactions"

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


def _add(parts: list[Data], part: Data) -> None:
    last = parts[-1] if parts else {}
    if "text" in part and "text" in last and part.get("thought") == last.get("thought"):
        last |= part | {"text": last["text"] + part["text"]}
    else:
        parts.append(part)


def _audio(details: list[Data] | None) -> int:
    return sum(each.get("tokenCount", 0) for each in details or () if each.get("modality") == "AUDIO")
