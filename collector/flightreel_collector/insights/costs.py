"""What model calls cost, at the team's own prices or else at that day's list price."""

from collections.abc import Iterable, Mapping
from operator import mul
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from flightreel.core.spanformat import Kind
from flightreel.schema.runs import Step
from flightreel_collector.collector import Collector
from flightreel_collector.insights import list_prices
from flightreel_collector.insights.prices import Price, own_prices
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.tables import USAGE_AMOUNTS, runs, steps
from flightreel_collector.storage.usage import DAY_NS, Tariff, amounts_of, tariff_of

Rates = tuple[float, ...]
"""US dollars for one of each of `USAGE_AMOUNTS`. For a part, such as cached tokens, what it adds."""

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
        self.asked: dict[tuple[str, int], Rates | None] = {}
        """The rates of each tariff and day that `rates` was asked for."""

    @classmethod
    def of(cls, collector: Collector) -> "Pricing":
        with collector.db.read() as connection:
            return cls(own_prices(connection))

    def cost(self, call: Call) -> float | None:
        """US dollars. None if the model, its price or its usage is unknown."""
        if not (call.prompt_tokens or call.completion_tokens):
            return None
        rates = self.rates(tariff_of(call), call.start_ns // DAY_NS)
        return None if rates is None else sum(map(mul, rates, amounts_of(call)))

    def rates(self, tariff: str, day: int) -> Rates | None:
        if (tariff, day) not in self.asked:
            known = self._by_unit(Tariff.read(tariff), day)
            self.asked[tariff, day] = (
                None if known is None else tuple(known.get(unit, 0) for unit in USAGE_AMOUNTS)
            )
        return self.asked[tariff, day]

    def _by_unit(self, tariff: Tariff, day: int) -> Mapping[str, float] | None:
        size, provider, host, model = tariff
        if not model:
            return None
        if own := self._own_price(model):
            parts = {"cached_tokens": own.cache_read, "cache_write_tokens": own.cache_write}
            rates = {unit: rate - own.input for unit, rate in parts.items() if rate is not None}
            rates |= {"prompt_tokens": own.input, "completion_tokens": own.output}
            return {unit: rate / 1e6 for unit, rate in rates.items()}
        if list_prices.is_free(model, provider, host):
            return {}
        return list_prices.listed(model, provider, host, size, day)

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
    for run_id, *call in rows_of(
        connection, calls.where(steps.c.run_id.in_(select(runs.c.id).where(*which)))
    ):
        if (price := pricing.cost(Call(*call))) is not None:
            costs[run_id] = costs.get(run_id, 0) + price
        else:
            unpriced.setdefault(run_id, set()).add(call[0] or "unknown")
    return costs, unpriced
