"""What model calls cost, by the prices that ship with `genai-prices`. Nothing is fetched."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from flightreel.core.spanformat import Kind
from flightreel_collector.storage.tables import runs, steps

_DAY_NS = 86_400 * 10**9
# Long prompts cost more per token. Providers draw those lines at round numbers from here on.
_SHORT_PROMPT, _PROMPT_BAND = 32_000, 4_000


class _Rates(NamedTuple):
    prompt: float
    cached: float
    completion: float


def cost(
    model: str | None,
    prompt_tokens: int,
    completion_tokens: int,
    cached_tokens: int = 0,
    at_ns: int | None = None,
) -> float | None:
    """One call, in US dollars at that day's list price. None if the model or its usage is unknown."""
    if not model or not (prompt_tokens or completion_tokens):
        return None
    size = max(_SHORT_PROMPT, -(-prompt_tokens // _PROMPT_BAND) * _PROMPT_BAND)
    rates = _rates(model, size, (time.time_ns() if at_ns is None else at_ns) // _DAY_NS)
    if rates is None:
        return None
    cached = min(cached_tokens, prompt_tokens)
    return (
        (prompt_tokens - cached) * rates.prompt + cached * rates.cached + completion_tokens * rates.completion
    )


def run_costs(connection: Connection, *which: ColumnElement[bool]) -> tuple[dict[str, float], list[str]]:
    """By id, for those of these runs that have a priced call; and the models that have no price."""
    calls = select(
        *steps.c["run_id", "model", "prompt_tokens", "completion_tokens", "cached_tokens", "start_ns"]
    )
    calls = calls.where(steps.c.kind == Kind.MODEL.value, ~steps.c.duplicate)
    costs: dict[str, float] = {}
    unpriced = set()
    for run_id, *call in connection.execute(calls.where(steps.c.run_id.in_(select(runs.c.id).where(*which)))):
        if (price := cost(*call)) is not None:
            costs[run_id] = costs.get(run_id, 0) + price
        elif call[1] or call[2]:
            unpriced.add(call[0] or "unknown")
    return costs, sorted(unpriced)


@lru_cache(maxsize=4096)
def _rates(model: str, size: int, day: int) -> _Rates | None:
    """Per token, for a prompt of `size`. Pricing each call with the library would be too slow for a page."""
    from genai_prices import Usage, calc_price  # slow to import

    noon = datetime.fromtimestamp((day + 0.5) * 86_400, UTC)
    for name, provider in _readings(model):
        try:
            fresh, cached = (
                calc_price(
                    Usage(input_tokens=size, cache_read_tokens=read, output_tokens=size),
                    name,
                    provider_id=provider,
                    genai_request_timestamp=noon,
                )
                for read in (0, size)
            )
        except (LookupError, ValueError):
            continue
        if not fresh.total_price:
            return None  # listed without a price per token
        prices = fresh.input_price, cached.input_price, fresh.output_price
        return _Rates(*(float(price / size) for price in prices))
    return None


def _readings(model: str) -> Iterator[tuple[str, str | None]]:
    """The name as it stands, then as `provider/model` or `provider:model`, then as a Bedrock id."""
    yield model.removeprefix("models/"), None
    for separator in "/:":
        provider, found, name = model.partition(separator)
        if found:
            yield name, provider
    if "." in model and ":" in model:
        yield model, "aws"
