"""Cost over time, and by model, graph and user, for the runs that a list's filters match."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from operator import mul, sub
from typing import Any

from pydantic import BaseModel

from flightreel_collector.collector import Collector
from flightreel_collector.insights.costs import Pricing
from flightreel_collector.insights.periods import period_of
from flightreel_collector.insights.prices import own_prices
from flightreel_collector.insights.usage_sums import EndedRuns, open_calls
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.matching import conditions
from flightreel_collector.storage.usage import Tariff

_Figures = Sequence[float]
"""The fields of `Spent`, in order."""
_Parts = dict[Any, list[_Figures]]


class Spent(BaseModel):
    cost: float = 0
    """US dollars, for the calls that have a price."""
    calls: int = 0
    unpriced_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0


class SpentIn(Spent):
    start: datetime
    end: datetime


class SpentBy(Spent):
    name: str | None = None


class Spending(BaseModel):
    total: SpentIn
    buckets: list[SpentIn]
    """Equally long, oldest first, by when each run started."""
    models: list[SpentBy]
    """The dearest first, as are the graphs and the users."""
    graphs: list[SpentBy]
    users: list[SpentBy]
    others: dict[str, SpentBy]
    """By `model`, `graph` or `user`: the sum of what `limit` left off that list."""
    unpriced_models: list[str]


def spending(collector: Collector, filters: RunFilters, buckets: int = 48, limit: int = 20) -> Spending:
    with collector.db.read() as connection:
        pricing, matching = Pricing(own_prices(connection)), conditions(collector, connection, filters)
        period = period_of(connection, filters, matching, buckets)
        ended = EndedRuns(connection, matching)
        times, models, graphs, users = (defaultdict[Any, list[_Figures]](list) for _ in range(4))
        unpriced = set()

        def add(bucket: int, tariff: str, graph: str, day: int, *amounts: int) -> _Figures:
            rates, model = pricing.rates(tariff, day), Tariff.read(tariff).model or None
            if rates is None:
                unpriced.add(model or "unknown")
            calls, prompt, completion = amounts[:3]
            figures = sum(map(mul, rates or (), amounts)), calls, 0 if rates else calls, prompt, completion
            # A run that arrived after the range was chosen counts in the nearest bucket.
            for parts in times[min(max(bucket, 0), buckets - 1)], models[model], graphs[graph]:
                parts.append(figures)
            return figures

        for row in ended.by_time(period):
            add(*row)
        for user, *row in open_calls(connection, matching, period):
            users[user].append(add(*row))
        # No other user can be among the dearest: open runs only add to theirs.
        dearest, user_count = ended.by_user(pricing.asked, limit, users.keys())
        user_count += len(users.keys() - {row[0] for row in dearest})
        for user, *figures in dearest:
            users[user].append(figures)

    total = _sum(each for parts in graphs.values() for each in parts)
    others = {}

    def listed(kind: str, parts: _Parts, count: int) -> list[SpentBy]:
        sums = {name: _sum(own) for name, own in parts.items()}
        names = sorted(sums, key=lambda name: (-sums[name][0], -sums[name][1], name or ""))[:limit]
        if count > limit:
            left = [max(each, 0) for each in map(sub, total, _sum(map(sums.__getitem__, names)))]
            others[kind] = SpentBy(name=f"{count - limit:,} more", **_fields(left))
        return [SpentBy(name=name, **_fields(sums[name])) for name in names]

    return Spending(
        total=SpentIn(start=period.edge(0), end=period.edge(buckets), **_fields(total)),
        buckets=[
            SpentIn(start=period.edge(at), end=period.edge(at + 1), **_fields(_sum(times[at])))
            for at in range(buckets)
        ],
        models=listed("model", models, len(models)),
        graphs=listed("graph", graphs, len(graphs)),
        users=listed("user", users, user_count),
        others=others,
        unpriced_models=sorted(unpriced),
    )


def _sum(parts: Iterable[_Figures]) -> _Figures:
    return [sum(column) for column in zip(*parts, strict=True)] or [0] * len(Spent.model_fields)


def _fields(figures: _Figures) -> dict[str, Any]:
    return dict(zip(Spent.model_fields, figures, strict=True))
