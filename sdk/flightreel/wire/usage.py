"""A model call's tokens, as its step's attributes."""

from typing import Any, NamedTuple

from flightreel.core import spanformat

_PARTS = tuple(
    f"gen_ai.usage.{name}"
    for name in (
        *("cache_read.input_tokens", "cache_creation.input_tokens", "cache_creation_1h.input_tokens"),
        *("reasoning.output_tokens", "audio.input_tokens", "audio.output_tokens", "web_search_requests"),
    )
)


class Usage(NamedTuple):
    """Tokens. The first two are totals, of which the others are parts. What a provider left out is None."""

    prompt: Any
    completion: Any
    cache_read: Any = None
    cache_write: Any = None
    cache_write_1h: Any = None
    reasoning: Any = None
    audio_input: Any = None
    audio_output: Any = None
    web_searches: Any = None

    def facts(self, model: Any = None, reply_id: Any = None) -> dict[str, Any]:
        found = {name: count for name, count in zip(_PARTS, self[2:], strict=True) if count}
        found[spanformat.PROMPT_TOKENS], found[spanformat.COMPLETION_TOKENS] = self[:2]
        found["gen_ai.response.model"], found["gen_ai.response.id"] = model, reply_id
        return {name: fact for name, fact in found.items() if isinstance(fact, int | str)}
