"""Cost over time, and by model, graph and user, for the runs that a list's filters match."""

from collections import defaultdict
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import BigInteger, case, func, literal, select

from flightreel_collector.collector import Collector
from flightreel_collector.insights.costs import BILLED, DAY_NS, PROMPT_BAND, SHORT_PROMPT, Call, Pricing
from flightreel_collector.insights.periods import period_of
from flightreel_collector.insights.prices import own_prices
from flightreel_collector.runs import search
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.storage.tables import runs, steps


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
        pricing, matching = Pricing(own_prices(connection)), search.conditions(collector, connection, filters)
        period = period_of(connection, filters, matching, buckets)
        prompt = steps.c.prompt_tokens
        # Within such a group every token of one kind has one price, so the database can add them up.
        alike = (
            period.bucket_of(runs.c.start_ns).label("bucket"),
            (steps.c.start_ns // literal(DAY_NS, BigInteger)).label("day"),
            case((prompt > SHORT_PROMPT, (prompt - 1) // PROMPT_BAND), else_=0).label("band"),
        )
        named = *runs.c["name", "user_id"], *steps.c["model", "provider", "host", "extra_usage"]
        cached = case((steps.c.cached_tokens > prompt, prompt), else_=steps.c.cached_tokens)
        rows = connection.execute(
            select(
                *alike,
                *named,
                func.count().label("calls"),
                func.max(prompt).label("longest"),
                func.sum(prompt).label("prompt"),
                func.sum(steps.c.completion_tokens).label("completion"),
                func.sum(cached).label("cached"),
            )
            .join_from(runs, steps, steps.c.run_id == runs.c.id)
            .where(*matching, *BILLED)
            .group_by("bucket", "day", "band", *named)
        ).all()

    series = [SpentIn(start=period.edge(at), end=period.edge(at + 1)) for at in range(buckets)]
    total = SpentIn(start=period.edge(0), end=period.edge(buckets))
    sums: dict[tuple[str, object], list[float]] = defaultdict(lambda: [0] * len(Spent.model_fields))
    unpriced = set()
    for bucket, day, _, graph, user, model, provider, host, extra, calls, longest, *counts in rows:
        if not 0 <= bucket < buckets:
            continue  # arrived after the range was chosen
        used, made, reused = map(int, counts)
        cost = pricing.cost(
            Call(model, used, made, reused, day * DAY_NS, provider, host, extra), calls, longest
        )
        if cost is None:
            unpriced.add(model or "unknown")
        amounts = cost or 0, calls, calls * (cost is None), used, made
        for place in ("total", None), ("bucket", bucket), ("model", model), ("graph", graph), ("user", user):
            sums[place] = [before + amount for before, amount in zip(sums[place], amounts, strict=True)]

    def figures(kind: str, name: object) -> dict[str, float]:
        return dict(zip(Spent.model_fields, sums[kind, name], strict=True))

    others = {}

    def dearest(kind: str) -> list[SpentBy]:
        names = [name for each, name in sums if each == kind]
        names.sort(key=lambda name: (-sums[kind, name][0], -sums[kind, name][1], str(name)))
        if rest := [sums[kind, name] for name in names[limit:]]:
            summed = dict(zip(Spent.model_fields, map(sum, zip(*rest, strict=True)), strict=True))
            others[kind] = SpentBy.model_validate({"name": f"{len(rest):,} more", **summed})
        return [SpentBy.model_validate({"name": name, **figures(kind, name)}) for name in names[:limit]]

    return Spending(
        total=total.model_copy(update=figures("total", None)),
        buckets=[each.model_copy(update=figures("bucket", at)) for at, each in enumerate(series)],
        models=dearest("model"),
        graphs=dearest("graph"),
        users=dearest("user"),
        others=others,
        unpriced_models=sorted(unpriced),
    )
