"""Who sold a model call, and at what list price. The prices ship with `genai-prices`: nothing is fetched."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from ipaddress import ip_address
from typing import Any

from flightreel_collector.storage.usage import EXTRA_UNITS

_LOCAL_PROVIDER = re.compile(r"ollama|llama.?cpp|llamafile|vllm|sglang|lm.?studio|gpt4all|mlx|pipeline|local")
_FREE_NAME = re.compile(
    r":free$|^(ollama|ollama_chat|hosted_vllm|lm_studio)[/:]|:(latest|[\dx.]+b\b.*)$|\.gguf$"
)
_OPEN_WEIGHTS = re.compile(r"llama|mi[sx]tral|qwen|deepseek|gemma|gpt-oss|\bphi|glm|kimi")
_INTERNAL_HOST = re.compile(r"[^.]+|.*\.(localhost|local|internal|svc|lan)")
_SPELLINGS = {"azure": "azure", "gcp": "google", "x_ai": "x-ai", "fireworks": "fireworks", "groq": "groq"}
_SPELLINGS |= {"together": "together", "deepseek": "deepseek", "openrouter": "openrouter"}
# What else is counted where one of these is.
_WITHIN = {"cache_write_1h_tokens": ("cache_write_tokens",)}


@dataclass(frozen=True)
class _Listing:
    model: str
    seller: str | None
    size: int = 1
    """Of the prompt, since long ones cost more for each token."""
    edition: int = 0
    """Tells the model's price lists apart. The days on which one holds share their rates."""
    noon: datetime | None = field(default=None, compare=False)


def is_free(model: str, provider: str | None, host: str | None) -> bool:
    if _seller_at(host) and not model.endswith(":free"):
        return False
    if _FREE_NAME.search(model.lower()):
        return not model.startswith("ft:")
    return bool(_LOCAL_PROVIDER.search((provider or "").lower()))


def listed(model: str, provider: str, host: str, size: int, day: int) -> Mapping[str, float] | None:
    """US dollars for one of each unit. Pricing each call with the library would be too slow for a page."""
    if not (found := _found(model, provider, host)):
        return None
    (name, seller, info), noon = found, datetime.fromtimestamp((day + 0.5) * 86_400, UTC)
    return _rates(_Listing(name, seller, size, id(info.get_prices(noon)), noon))


@lru_cache(maxsize=4096)
def _found(model: str, provider: str, host: str) -> tuple[str, str | None, Any] | None:
    if _is_internal(host) and _OPEN_WEIGHTS.search(model.lower()):
        return None  # the team's own server, or its gateway to a seller that we cannot see
    for name, seller in _readings(model, provider, host):
        with suppress(LookupError, ValueError):
            return name, seller, _priced(_Listing(name, seller)).model
    return None


@lru_cache(maxsize=4096)
def _rates(listing: _Listing) -> Mapping[str, float] | None:
    fresh = _priced(listing)
    if not fresh.total_price:
        return None  # listed without a price per token
    return {
        "prompt_tokens": float(fresh.input_price / listing.size),
        "completion_tokens": float(fresh.output_price / listing.size),
        "cached_tokens": _surcharge(listing, "cache_read_tokens"),
        **{unit: _surcharge(listing, unit) for unit in EXTRA_UNITS},
    }


def _surcharge(listing: _Listing, unit: str) -> float:
    """What one of these, such as a token written to the cache, adds to the plain price."""
    around = dict.fromkeys(_WITHIN.get(unit, ()), listing.size)
    try:
        more = _priced(listing, **around, **{unit: listing.size}).total_price
        return float((more - _priced(listing, **around).total_price) / listing.size)
    except (ValueError, TypeError):  # an older library lacks some units
        return 0


def _priced(listing: _Listing, **usage: int) -> Any:
    from genai_prices import Usage, calc_price  # slow to import

    return calc_price(
        Usage(input_tokens=listing.size, output_tokens=listing.size, **usage),
        listing.model,
        provider_id=listing.seller,
        genai_request_timestamp=listing.noon,
    )


def _readings(model: str, provider: str | None, host: str | None) -> Iterator[tuple[str, str | None]]:
    model = model.removeprefix("models/")
    if model.startswith("arn:"):
        model = model.rpartition("/")[2]
    seller = _seller_at(host) or _seller_named(provider)
    if seller:
        yield model, seller
        # A client for OpenAI's protocol says "openai" whoever answers. Any other seller is meant.
        if _seller_at(host) or seller != "openai":
            yield model.partition("/")[2], seller
            return
    if re.match(r"(\w+\.)?(anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen)\.", model):
        yield model, "aws"
    for separator in "/:":
        prefix, found, name = model.partition(separator)
        if found and (named := _seller_named(prefix)):
            yield name, named
    yield model, None


@lru_cache(maxsize=1024)
def _seller_at(host: str | None) -> str | None:
    from genai_prices.data import providers

    if not host:
        return None
    return next((each.id for each in providers if re.match(each.api_pattern, f"https://{host}/")), None)


def _seller_named(provider: str | None) -> str | None:
    from genai_prices.data import providers
    from genai_prices.data_snapshot import find_provider_by_id

    name = (provider or "").lower()
    # Clouds resell models, and their clients have both names: `anthropic-bedrock`, `azure-openai`.
    name = "aws" if "bedrock" in name else "google" if "vertex" in name else name
    name = next((known for part, known in _SPELLINGS.items() if part in name), name)
    found = find_provider_by_id(providers, name) if name else None
    return found.id if found else None


def _is_internal(host: str | None) -> bool:
    try:
        return not ip_address((host or "").strip("[]")).is_global
    except ValueError:
        return bool(_INTERNAL_HOST.fullmatch(host or ""))
