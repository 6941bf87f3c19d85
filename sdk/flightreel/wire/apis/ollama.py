"""Replies of Ollama's own API."""

from flightreel.wire.apis.base import Api, Data
from flightreel.wire.usage import Usage


class Chat(Api):
    name = "ollama chat"

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = {}
        message: Data = {}
        for event in events:
            _extend(message, event.pop("message", {}))
            whole |= event
        return whole | {"message": message}

    def to_message(self, whole: Data) -> Data:
        return {"role": "assistant", **whole.pop("message"), "response": whole}

    def summary(self, part: Data) -> Data:
        return {"usage": part, "model": part.get("model")}

    def usage(self, counts: Data) -> Usage:
        return Usage(counts.get("prompt_eval_count"), counts.get("eval_count"))


class Generate(Chat):
    name = "ollama generate"

    def assemble(self, events: list[Data]) -> Data:
        whole: Data = {}
        for event in events:
            _extend(whole, event)
        return whole

    def to_message(self, whole: Data) -> Data:
        thinking = {"thinking": whole.pop("thinking")} if "thinking" in whole else {}
        return {"role": "assistant", "content": whole.pop("response"), **thinking, "response": whole}


def _extend(into: Data, piece: Data) -> None:
    for name, value in piece.items():
        joins = (
            name in ("content", "response", "thinking", "tool_calls") and into.get(name) and value is not None
        )
        into[name] = into[name] + value if joins else value
