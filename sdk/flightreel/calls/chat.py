"""What every model adapter records and compares alike."""

from typing import Any

import orjson

from flightreel import spanformat
from flightreel.spanformat import Json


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
