"""Token counts inside a provider's own response."""

from typing import Any

from flightreel_collector.conventions.attributes import count, dig, first, mapping
from flightreel_collector.conventions.summary import Summary


def read_usage(usage: Any, summary: Summary) -> None:
    """Takes the `usage` object of OpenAI, Anthropic or LangChain."""
    usage = mapping(usage)
    # Anthropic alone leaves cached tokens out of its input count.
    cached = count(usage.get("cache_read_input_tokens"))
    apart = cached + count(usage.get("cache_creation_input_tokens")) if "input_tokens" in usage else 0
    summary.prompt_tokens = count(count(first(usage, "prompt_tokens", "input_tokens")) + apart)
    summary.completion_tokens = count(first(usage, "completion_tokens", "output_tokens"))
    details = first(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details")
    summary.cached_tokens = cached or count(dig(details, "cached_tokens") or dig(details, "cache_read"))
    # LangChain gives the writes as one count, or by how long they are kept.
    lasting = usage.get("cache_creation") or details
    hour = count(dig(lasting, "ephemeral_1h_input_tokens"))
    written = count(usage.get("cache_creation_input_tokens") or dig(details, "cache_creation"))
    summary.add_usage(
        "cache_write_tokens", written or hour + count(dig(lasting, "ephemeral_5m_input_tokens"))
    )
    summary.add_usage("cache_write_1h_tokens", hour)


def response_id(response: Any) -> Any:
    """The provider's id in its own response, or in LangChain's wrapping of it."""
    message = dig(response, "generations", 0, 0, "message", "kwargs")
    return dig(response, "id") or dig(message, "response_metadata", "id") or dig(response, "llm_output", "id")
