"""What every model adapter records and compares alike."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import orjson

from flightreel.core import spanformat
from flightreel.core.spanformat import Json

_EXIT_PIECES = "pieces"


class Pieces:
    """Where a stream's text was cut, so that a served one arrives as the recorded one did."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._sizes = deque(map(len, texts))

    @classmethod
    def recorded(cls, exit: dict[str, Json]) -> "Pieces":
        pieces = cls()
        pieces._sizes.extend(exit.get(_EXIT_PIECES, ()))
        return pieces

    def exit(self) -> dict[str, Any] | None:
        return {_EXIT_PIECES: list(self._sizes)} if self._sizes else None

    def cut(self, text: str) -> list[str]:
        """The next of the reply's texts. What the sizes do not cover, as after an edit, is one piece."""
        pieces, at = [], 0
        while self._sizes and at + self._sizes[0] <= len(text):
            size = self._sizes.popleft()
            pieces.append(text[at : at + size])
            at += size
        return pieces if pieces and at == len(text) else [*pieces, text[at:]]


def attributes(model: str, provider: str) -> dict[str, Any]:
    return {spanformat.MODEL: model, "gen_ai.provider.name": provider.removesuffix("-chat")}


def facts(*, prompt: Any, completion: Any, cached: Any, model: Any, reply_id: Any) -> dict[str, Any]:
    """`prompt` counts the cached tokens too. Whatever the provider left out is None."""
    found = {
        spanformat.PROMPT_TOKENS: prompt,
        spanformat.COMPLETION_TOKENS: completion,
        "gen_ai.usage.cache_read.input_tokens": cached or None,
        "gen_ai.response.model": model,
        "gen_ai.response.id": reply_id,
    }
    return {name: fact for name, fact in found.items() if isinstance(fact, int | str)}


def with_sorted_tools(request: Json) -> Json:
    """Lists that are built from sets change order between processes."""
    if not (isinstance(request, dict) and isinstance(request.get("tools"), list)):
        return request
    tools = sorted(request["tools"], key=lambda tool: orjson.dumps(tool, option=orjson.OPT_SORT_KEYS))
    return request | {"tools": tools}
