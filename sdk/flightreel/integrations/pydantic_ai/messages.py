"""Messages as they are recorded: what the model is told, without times, ids of runs or empty fields."""

from typing import Any

from pydantic_ai.messages import BinaryContent, ModelMessagesTypeAdapter

_KINDS = {"user": "request", "assistant": "response"}
_KEPT = ("model_name", "provider_name", "finish_reason", "provider_response_id")
_DIGESTED = "to be made again"
_DEFAULTS = {"outcome": "success"}


def plain(message: Any) -> dict[str, Any]:
    fields = vars(message)
    role = "user" if message.kind == "request" else "assistant"
    found = {"role": role, "parts": [_part(part) for part in message.parts]}
    if message.state != "complete":
        found["state"] = message.state
    if fields.get("history_digest"):  # it covers times and ids that are not recorded
        found["history_digest"] = _DIGESTED
    return found | {name: fields[name] for name in _KEPT if fields.get(name)}


def _part(part: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(part).items()
        if name == "content"
        or not (
            value is None
            or name == "timestamp"
            or name[0] == "_"
            or (name in _DEFAULTS and value == _DEFAULTS[name])
        )
    }


def plain_once(messages: list[Any], kept: dict[Any, Any]) -> list[dict[str, Any]]:
    """A message that is as it was last turn gives the same object, which is then not encoded again."""
    found = []
    for message in messages:
        fields = list(map(vars, message.parts))
        key = id(fields[0]) if fields else None
        known = kept.get(key)
        if known is None or known[0] != fields:
            known = kept[key] = list(map(dict, fields)), plain(message)
        found.append(known[1])
    return found


def live(messages: list[Any]) -> list[Any]:
    """Raises ValueError for what is not a conversation."""
    if not all(isinstance(message, dict) and message.get("role") in _KINDS for message in messages):
        raise ValueError("each message is an object whose `role` is `user` or `assistant`")
    found = ModelMessagesTypeAdapter.validate_python(list(map(_native, messages)))
    for message, given in zip(found, messages, strict=True):
        for part, fields in zip(message.parts, given.get("parts", ()), strict=False):
            if isinstance(fields, dict) and _holds_files(fields.get("content")):
                vars(part)["content"] = fields["content"]  # validation makes each another class
    return found


def digest_again(history: list[Any], recorded: list[Any]) -> None:
    """A request continues from a reply that the provider keeps only if its digest fits the history."""
    replies = [at for at, each in enumerate(history) if getattr(each, "history_digest", None) == _DIGESTED]
    if replies and plain(history[0]) == recorded[0]:  # today's code may write another system prompt
        from pydantic_ai.models._history_digest import history_hasher, with_history_digest

        for at in replies:
            history[at] = with_history_digest(history[at], history_hasher(history[:at], None))


def _holds_files(content: Any) -> bool:
    return any(
        isinstance(each, BinaryContent) for each in (content if isinstance(content, list) else [content])
    )


def _native(message: dict[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in message.items() if name not in ("role", "content")}
    if "parts" not in fields and "content" in message:
        kind = "user-prompt" if message["role"] == "user" else "text"
        fields["parts"] = [{"part_kind": kind, "content": message["content"]}]
    return fields | {"kind": _KINDS[message["role"]]}
