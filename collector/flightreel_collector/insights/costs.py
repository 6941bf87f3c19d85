"""What model calls cost, at the team's own prices or else at that day's list price."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, select

from flightreel.core.spanformat import Kind
from flightreel.schema.runs import Step
from flightreel_collector.collector import Collector
from flightreel_collector.insights import list_prices
from flightreel_collector.insights.prices import Price, own_prices
from flightreel_collector.storage.tables import runs, steps

DAY_NS = 86_400 * 10**9
# Long prompts cost more per token. Providers draw those lines at round numbers from here on.
SHORT_PROMPT, PROMPT_BAND = 32_000, 4_000

BILLED = (
    steps.c.kind == Kind.MODEL.value,
    ~steps.c.duplicate,
    (steps.c.prompt_tokens > 0) | (steps.c.completion_tokens > 0),
)


class Call(NamedTuple):
    """The columns of a model step that its cost depends on."""

    model: str | None
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int
    start_ns: int
    provider: str | None = None
    host: str | None = None
    extra_usage: Mapping[str, int] | str | None = None
    """As JSON text, where it comes straight from its column."""

    @classmethod
    def of(cls, step: Step) -> "Call":
        return cls._make(getattr(step, name) for name in cls._fields)


class Pricing:
    def __init__(self, own: Iterable[Price] = ()) -> None:
        self._own = sorted(own, key=lambda price: (price.model.endswith("*"), -len(price.model)))

    @classmethod
    def of(cls, collector: Collector) -> "Pricing":
        with collector.db.read() as connection:
            return cls(own_prices(connection))

    def cost(self, call: Call, times: int = 1, longest_prompt: int | None = None) -> float | None:
        """US dollars. None if the model, its price or its usage is unknown.

        The token counts may be sums over several `times`, of calls that are priced alike.
        """
        model, prompt, completion, cached, start_ns, provider, host, extra = call
        if not model or not (prompt or completion):
            return None
        extra = (orjson.loads(extra) if isinstance(extra, str) else extra) or {}
        if own := self._own_price(model):
            read, written = (
                own.input if rate is None else rate for rate in (own.cache_read, own.cache_write)
            )
            rates = list_prices.Rates(own.input / 1e6, read / 1e6, own.output / 1e6)
            more = extra.get("cache_write_tokens", 0) * (written - own.input) / 1e6
        elif list_prices.is_free(model, provider, host):
            return 0
        else:
            size = max(SHORT_PROMPT, -(-(longest_prompt or prompt) // PROMPT_BAND) * PROMPT_BAND)
            if not (found := list_prices.listed(model, provider, host, size, start_ns // DAY_NS)):
                return None
            listing, rates = found
            more = sum(amount * list_prices.surcharge(listing, unit) for unit, amount in extra.items())
        cached = min(cached, prompt)
        plain = (prompt - cached) * rates.prompt + cached * rates.cached + completion * rates.completion
        return plain + times * more

    def _own_price(self, model: str) -> Price | None:
        for price in self._own:
            if model.startswith(price.model[:-1]) if price.model.endswith("*") else model == price.model:
                return price
        return None


def run_costs(
    connection: Connection, *which: ColumnElement[bool]
) -> tuple[dict[str, float], dict[str, set[str]]]:
    """By id: what these runs' priced calls cost, and the models in them that have no price."""
    pricing = Pricing(own_prices(connection))
    calls = select(*steps.c["run_id", *Call._fields]).where(*BILLED)
    costs: dict[str, float] = {}
    unpriced: dict[str, set[str]] = {}
    for run_id, *call in connection.execute(calls.where(steps.c.run_id.in_(select(runs.c.id).where(*which)))):
        if (price := pricing.cost(Call(*call))) is not None:
            costs[run_id] = costs.get(run_id, 0) + price
        else:
            unpriced.setdefault(run_id, set()).add(call[0] or "unknown")
    return costs, unpriced
