"""Each score over time, for the runs that a list's filters match."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import func, select

from flightreel_collector.collector import Collector
from flightreel_collector.insights.periods import Period, period_of
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.matching import conditions
from flightreel_collector.runs.score_tests import BadScores
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.tables import runs, scores

_MOST_LABELS = 10


class ScoreBucket(BaseModel):
    start: datetime
    end: datetime
    scores: int = 0
    bad: int = 0
    mean: float | None = None
    """Of the numbers, and of the truths as 0 and 1."""


class ScoreSeries(BaseModel):
    name: str
    bad_if: str
    """Such as `<0.5`. After the name, it is the `score` filter for the bad ones."""
    total: ScoreBucket
    labels: dict[str, int]
    """The commonest labels and truths."""
    buckets: list[ScoreBucket]
    """Equally long, oldest first, by when each run started."""


class _Part(NamedTuple):
    scores: int
    bad: int
    numbers: int
    mean: float | None


def score_series(
    collector: Collector, filters: RunFilters, buckets: int = 48, limit: int = 50
) -> list[ScoreSeries]:
    """The most often given first."""
    with collector.db.read() as connection:
        bad = BadScores(connection)
        matching = conditions(collector, connection, filters, runs.c.scores.is_not(None))
        period = period_of(connection, filters, matching, buckets)
        alike = scores.c.name, period.bucket_of(runs.c.start_ns).label("bucket"), scores.c.label
        counts = func.count(), func.count().filter(bad.condition()), func.count(scores.c.number)
        query = select(*alike, *counts, func.avg(scores.c.number)).join(runs, runs.c.id == scores.c.run_id)
        rows = rows_of(connection, query.where(*matching).group_by(scores.c.name, "bucket", scores.c.label))

    parts: dict[str, dict[int, list[_Part]]] = defaultdict(lambda: defaultdict(list))
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for name, at, label, *figures in rows:
        parts[name][at].append(part := _Part(*figures))
        if label is not None:
            labels[name][label] += part.scores
    totals = {name: _bucket(period, 0, buckets, [*chain(*own.values())]) for name, own in parts.items()}
    return [
        ScoreSeries(
            name=name,
            bad_if=bad.rule(name),
            total=totals[name],
            labels=dict(labels[name].most_common(_MOST_LABELS)),
            buckets=[_bucket(period, at, at + 1, parts[name][at]) for at in range(buckets)],
        )
        for name in sorted(totals, key=lambda name: (-totals[name].scores, name))[:limit]
    ]


def _bucket(period: Period, first: int, end: int, parts: list[_Part]) -> ScoreBucket:
    numbers = sum(part.numbers for part in parts)
    return ScoreBucket(
        start=period.edge(first),
        end=period.edge(end),
        scores=sum(part.scores for part in parts),
        bad=sum(part.bad for part in parts),
        mean=sum(part.numbers / numbers * (part.mean or 0) for part in parts) if numbers else None,
    )
