"""Each score over time, for the runs that a list's filters match."""

from collections import Counter
from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import func, select

from flightreel_collector.collector import Collector
from flightreel_collector.insights.periods import period_of
from flightreel_collector.runs import search
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.score_tests import BadScores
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


def score_series(
    collector: Collector, filters: RunFilters, buckets: int = 48, limit: int = 50
) -> list[ScoreSeries]:
    """The most often given first."""
    with collector.db.read() as connection:
        bad, matching = BadScores(connection), search.conditions(collector, connection, filters)
        period = period_of(connection, filters, matching, buckets)
        both = scores.join(runs, runs.c.id == scores.c.run_id)
        figures = func.count(), func.count().filter(bad.condition()), func.avg(scores.c.number)
        by_name = select(scores.c.name, *figures).select_from(both).where(*matching).group_by(scores.c.name)
        totals = connection.execute(by_name.order_by(func.count().desc(), scores.c.name).limit(limit)).all()
        by_name = by_name.where(scores.c.name.in_([row.name for row in totals]))
        bucket = period.bucket_of(runs.c.start_ns).label("bucket")
        timed = connection.execute(by_name.add_columns(bucket).group_by("bucket")).all()
        labelled = connection.execute(by_name.add_columns(scores.c.label).group_by(scores.c.label)).all()

    labels: dict[str, Counter[str]] = {row.name: Counter() for row in totals}
    for name, count, _, _, label in labelled:
        if label is not None:
            labels[name][label] = count
    found = {
        name: ScoreSeries(
            name=name,
            bad_if=bad.rule(name),
            total=ScoreBucket(
                start=period.edge(0), end=period.edge(buckets), scores=count, bad=low, mean=mean
            ),
            labels=dict(labels[name].most_common(_MOST_LABELS)),
            buckets=[ScoreBucket(start=period.edge(at), end=period.edge(at + 1)) for at in range(buckets)],
        )
        for name, count, low, mean in totals
    }
    for name, count, low, mean, at in timed:
        if 0 <= at < buckets:
            each = found[name].buckets[at]
            each.scores, each.bad, each.mean = count, low, mean
    return list(found.values())
