"""Tells one way of embedding text from another, since an equal search by another model is another search."""

from typing import Any

_SETTINGS = ("model", "model_name", "model_id", "deployment", "dimensions", "size")


def embedder_of(embedder: Any) -> dict[str, Any]:
    fields = getattr(embedder, "__dict__", {})
    settings = {name: fields[name] for name in _SETTINGS if type(fields.get(name)) in (str, int)}
    return {"class": type(embedder).__name__, **settings}
