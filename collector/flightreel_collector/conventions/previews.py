"""A short text that stands for an input or an output in a list."""

import json
from typing import Any

from flightreel import values
from flightreel_collector.conventions.attributes import label
from flightreel_collector.conventions.messages import last_said
from flightreel_collector.conventions.summary import MAX_PREVIEW

_ENCODER = json.JSONEncoder(ensure_ascii=False, default=repr)


def preview(value: Any, role: str = "user", limit: int = MAX_PREVIEW, *, one_line: bool = True) -> str:
    """What `role` last said if the value is a chat, or what a `Command` brings; else its start."""
    if isinstance(value, dict) and str(value.get("$type")).endswith(":Command"):
        value = value.get("update") if value.get("resume") is None else value["resume"]
    if value is None:
        return ""
    text = value if isinstance(value, str) else last_said(value, role) or _as_json(value)
    return label(" ".join(text[: 4 * limit].split()) if one_line else text, limit) or ""


def _as_json(value: Any) -> str:
    try:
        return _ENCODER.encode(values.untagged(value))
    except (RecursionError, TypeError, ValueError, LookupError):
        return ""  # foreign JSON can be deeper than ours, or only look tagged
