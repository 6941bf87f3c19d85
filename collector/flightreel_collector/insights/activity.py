"""Volume, errors and latency over time, for the runs that a list's filters match."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import case, func, select

from flightreel.core.spanformat import Status
from flightreel_collector.collector import Collector
from flightreel_collector.insights.periods import gathered, percentile_ms, period_of
from flightreel_collector.runs.filters import FAILED, RECOVERED, RunFilters
from flightreel_collector.runs.matching import conditions
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.tables import runs

_FAILED, _RECOVERED = 1, 2


class Bucket(BaseModel):
    start: datetime
    end: datetime
    runs: int = 0
    failed: int = 0
    """Runs that failed, or whose process died."""
    recovered: int = 0
    """Runs that are ok although a step failed."""
    p50_ms: float | None = None
    """Of the runs that have ended."""
    p95_ms: float | None = None


class Activity(BaseModel):
    total: Bucket
    buckets: list[Bucket]
    """Equally long, oldest first, the empty ones included."""


def activity(collector: Collector, filters: RunFilters, buckets: int = 48) -> Activity:
    with collector.db.read() as connection:
        matching = conditions(collector, connection, filters)
        period = period_of(connection, filters, matching, buckets)
        has_ended = runs.c.status.not_in([Status.RUNNING, Status.UNFINISHED])
        each = select(
            period.bucket_of(runs.c.start_ns).label("bucket"),
            case((RECOVERED, _RECOVERED), (FAILED, _FAILED)).label("outcome"),
            case((has_ended, runs.c.duration_ns)).label("duration_ns"),
        )
        # The offset keeps the subquery apart. Merged, the grouping would fetch every run's whole row.
        bucket, outcome, duration_ns = each.where(*matching).offset(0).subquery().c
        counts = (func.count().filter(outcome == which) for which in (_FAILED, _RECOVERED))
        rows = rows_of(
            connection, select(bucket, func.count(), *counts, gathered(duration_ns)).group_by(bucket)
        )

    series = [Bucket(start=period.edge(at), end=period.edge(at + 1)) for at in range(buckets)]
    total = Bucket(start=period.edge(0), end=period.edge(buckets))
    everything: list[float] = []
    for at, count, failed, recovered, text in rows:
        if not 0 <= at < buckets:
            continue  # arrived after the range was chosen
        durations = sorted(map(float, text.split(","))) if text else []  # which sort faster than long ints
        everything += durations
        for part in (series[at], total):
            part.runs += count
            part.failed += failed
            part.recovered += recovered
        _set_latency(series[at], durations)
    _set_latency(total, sorted(everything))
    return Activity(total=total, buckets=series)


def _set_latency(bucket: Bucket, durations: list[float]) -> None:
    bucket.p50_ms, bucket.p95_ms = percentile_ms(durations, 0.5), percentile_ms(durations, 0.95)
