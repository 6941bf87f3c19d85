"""The time range of a chart, cut into equal buckets, and the percentiles shown for them."""

import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import accumulate, pairwise
from math import ceil
from typing import Any

import orjson
from sqlalchemy import BigInteger, ColumnElement, Connection, Function, Text, cast, func, literal, select

from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.storage.tables import runs
from flightreel_collector.storage.times import from_nanoseconds, to_nanoseconds

_SECOND = 10**9


@dataclass(frozen=True)
class Period:
    start_ns: int
    bucket_ns: int
    buckets: int

    @classmethod
    def of(cls, filters: RunFilters, first_ns: int | None, last_ns: int | None, buckets: int) -> "Period":
        """The filters' range. An open end is set by the first run, or by the last or the present."""
        now = time.time_ns()
        if filters.until:
            end = to_nanoseconds(filters.until)
        else:
            end = 1 + (max(last_ns or 0, now) if filters.since or last_ns is None else last_ns)
        start = (
            to_nanoseconds(filters.since)
            if filters.since
            else end - 3600 * _SECOND
            if first_ns is None
            else first_ns
        )
        start = max(start, 0) // _SECOND * _SECOND
        seconds = max(end - start - 1, 0) // (buckets * _SECOND) + 1
        return cls(start, seconds * _SECOND, buckets)

    @property
    def end_ns(self) -> int:
        return self.start_ns + self.buckets * self.bucket_ns

    def counts(self, times_ns: Sequence[int]) -> list[int]:
        """Of sorted times, for each bucket. Those outside count in the nearest."""
        inner = (bisect_left(times_ns, self.start_ns + at * self.bucket_ns) for at in range(1, self.buckets))
        return [end - start for start, end in pairwise((0, *inner, len(times_ns)))]

    def bucket_of(self, column: ColumnElement[int]) -> ColumnElement[int]:
        return (column - self.start_ns) // literal(self.bucket_ns, BigInteger)

    def edge(self, index: int) -> datetime:
        return from_nanoseconds(self.start_ns + index * self.bucket_ns)


def period_of(
    connection: Connection, filters: RunFilters, matching: Sequence[ColumnElement[bool]], buckets: int
) -> Period:
    """That of the runs which meet these conditions."""
    first = last = None
    if not (filters.since and filters.until):
        starts = select(runs.c.start_ns).where(*matching).limit(1)
        last = connection.scalar(starts.order_by(runs.c.start_ns.desc()))
        first = None if filters.since else connection.scalar(starts.order_by(runs.c.start_ns))
    return Period.of(filters, first, last, buckets)


def gathered(column: ColumnElement[Any]) -> Function[str]:
    """A group's integers as one text, which is several times faster to fetch than a row for each."""
    return func.aggregate_strings(cast(column, Text), ",")


def integers(text: str | None) -> list[int]:
    """What `gathered` returned, sorted."""
    return sorted(orjson.loads(f"[{text or ''}]"))


def percentile_ms(
    durations_ns: Sequence[float], share: float, weights: Sequence[float] | None = None
) -> float | None:
    """By nearest rank among sorted durations, so it is always one that occurred."""
    if not durations_ns:
        return None
    if weights is None:
        return durations_ns[ceil(round(share * len(durations_ns), 6)) - 1] / 1e6
    reached = list(accumulate(weights))
    return durations_ns[bisect_left(reached, round(share * reached[-1], 6), hi=len(reached) - 1)] / 1e6
