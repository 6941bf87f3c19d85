"""Sums of the model calls of the runs that meet some conditions, before they are priced."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import reduce
from operator import add, eq
from typing import Any

import orjson
from sqlalchemy import (
    BigInteger,
    ColumnClause,
    ColumnElement,
    Connection,
    Double,
    TextClause,
    case,
    cast,
    column,
    func,
    literal,
    or_,
    select,
)
from sqlalchemy.sql import visitors

from flightreel.core.spanformat import Status
from flightreel_collector.insights.costs import BILLED, Call, Rates
from flightreel_collector.insights.groups import Conditions
from flightreel_collector.insights.periods import Period
from flightreel_collector.runs.filters import IS_OPEN, RUN_STATUS
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.columns import MAX_NS, SameLabel
from flightreel_collector.storage.tables import USAGE_AMOUNTS, USAGE_LABELS, runs, steps, usage
from flightreel_collector.storage.usage import DAY_NS, Tariff, amounts_of, tariff_of

Priced = Mapping[tuple[str, int], Rates | None]
"""By tariff and day."""

_COPIES: dict[Any, ColumnElement[Any]] = {
    RUN_STATUS: usage.c.status,  # only `running` reads otherwise than it is stored
    **{runs.c[name]: usage.c[name] for name in USAGE_LABELS},
}


def _total(amounts: ColumnElement[Any]) -> ColumnElement[int]:
    return func.coalesce(cast(func.sum(amounts), BigInteger), 0)


_SERIES = usage.c["tariff", "name", "day"]
_TOTALS = [_total(usage.c[name]) for name in USAGE_AMOUNTS]


class EndedRuns:
    def __init__(self, connection: Connection, matching: Conditions) -> None:
        self._connection, self._on_sqlite = connection, connection.dialect.name == "sqlite"
        # SQLite would prefer the index of the run's id to those that spare it sorting.
        own, key = (usage.c.serial, runs.c.serial) if self._on_sqlite else (usage.c.run_id, runs.c.id)
        moved = (_on_usage(each, _COPIES | {key: own}) for each in matching)
        self._matching = [each for each in moved if each is not None]
        if len(self._matching) < len(matching):
            self._matching.append(own.in_(select(key).where(*matching)))

    def by_time(self, period: Period) -> Iterable[Sequence[Any]]:
        """Rows of a bucket, a tariff, a graph, a day and the amounts."""
        if self._on_sqlite:
            return self._by_seeking(period)
        query = select(period.bucket_of(usage.c.start_ns).label("bucket"), *_SERIES, *_TOTALS)
        return rows_of(self._connection, query.where(*self._matching).group_by("bucket", *_SERIES))

    def _by_seeking(self, period: Period) -> Iterator[Sequence[Any]]:
        """Sorting would take SQLite thrice as long as summing each bucket's stretch of the index."""
        start = usage.c.start_ns
        first, last = (period.bucket_of(end) for end in (func.min(start), func.max(start)))
        found = select(*_SERIES, first.label("first"), last.label("last")).group_by(*_SERIES)
        series = found.where(start.between(period.start_ns, min(period.end_ns - 1, MAX_NS))).subquery()
        bucket = column("value", BigInteger)
        numbers = func.json_each(str(list(range(period.buckets)))).table_valued(bucket)
        begins = numbers.c.value * period.bucket_ns + period.start_ns
        same = (own.is_not_distinct_from(series.c[own.name]) for own in _SERIES)
        stretch = *same, start >= begins, start < begins + period.bucket_ns
        sums = select(func.json_array(*_TOTALS)).where(*stretch, *self._matching).scalar_subquery()
        query = select(numbers.c.value, *series.c[*(own.name for own in _SERIES)], sums.concat(""))  # as text
        reached = numbers.c.value.between(series.c.first, series.c.last)
        for *key, text in rows_of(self._connection, query.join_from(series, numbers, reached, isouter=True)):
            amounts = orjson.loads(text)
            if amounts[0]:
                yield *key, *amounts

    def by_user(
        self, priced: Priced, limit: int, also: Collection[str | None]
    ) -> tuple[list[Sequence[Any]], int]:
        """The dearest users and the `also` ones, and how many there are in all.

        A row has a user, the cost, the calls, those of them without a price, and the tokens in and out.
        """
        user, calls = usage.c.user_id, _total(usage.c.calls).label("all_calls")
        cost, unpriced = (
            func.sum(_cost(priced)).label("cost"),
            func.sum(usage.c.calls).filter(_paying(None, priced)),
        )
        tokens = map(_total, usage.c["prompt_tokens", "completion_tokens"])
        query = select(user, cost, calls, cast(func.coalesce(unpriced, 0), BigInteger), *tokens)
        query = query.add_columns(func.count().over()).where(*self._matching).group_by(user)
        if also:
            query = query.order_by(func.coalesce(user, "").not_in([each or "" for each in also]))
        rows = rows_of(
            self._connection, query.order_by(cost.desc(), calls.desc(), user).limit(limit + len(also))
        )
        return [row[:-1] for row in rows], rows[0][-1] if rows else 0


def open_calls(connection: Connection, matching: Conditions, period: Period) -> Iterator[Sequence[Any]]:
    """Those of the runs that are `running`: a user, and then a row as `EndedRuns.by_time` has."""
    query = select(runs.c.user_id, period.bucket_of(runs.c.start_ns), runs.c.name, *steps.c[Call._fields])
    query = query.join_from(runs, steps, steps.c.run_id == runs.c.id)
    query = query.where(IS_OPEN, runs.c.status == Status.RUNNING, *matching, *BILLED)
    for user, bucket, graph, *columns in rows_of(connection, query):
        call = Call(*columns)
        yield user, bucket, tariff_of(call), graph, call.start_ns // DAY_NS, *amounts_of(call)


def _on_usage(condition: ColumnElement[bool], copies: Mapping[Any, Any]) -> ColumnElement[bool] | None:
    """A condition on runs, put to the copies of their columns. None if it needs one that has no copy."""
    if isinstance(condition, TextClause):
        return None
    if isinstance(condition, SameLabel):  # no index here holds hashes
        condition = eq(*condition.clauses)
    copy_of: Any = copies.get
    moved = visitors.replacement_traverse(condition, {}, copy_of)
    left = (part for part in visitors.iterate(moved) if isinstance(part, ColumnClause))
    return None if any(part.table is runs for part in left) else moved


def _cost(priced: Priced) -> ColumnElement[float]:
    """Of one row. The cases are tried in order, and most prompts are short."""
    shortest_first = sorted(priced, key=lambda key: Tariff.read(key[0]).size)
    terms = {
        rates: [
            usage.c[name] * literal(rate, Double)
            for name, rate in zip(USAGE_AMOUNTS, rates, strict=True)
            if rate
        ]
        for rates in dict.fromkeys(priced[key] for key in shortest_first)
        if rates and any(rates)
    }
    prices = [(_paying(rates, priced), reduce(add, parts)) for rates, parts in terms.items()]
    return case(*prices, else_=0.0) if prices else literal(0.0, Double)


def _paying(rates: Rates | None, priced: Priced) -> ColumnElement[bool]:
    """The rows that have these rates. Days are named only for a tariff whose price has changed."""
    days, changed = defaultdict(list), set()
    for (tariff, day), own in priced.items():
        if own == rates:
            days[tariff].append(day)
        else:
            changed.add(tariff)
    dated = ((usage.c.tariff == tariff) & usage.c.day.in_(days[tariff]) for tariff in changed & days.keys())
    return or_(usage.c.tariff.in_(sorted(days.keys() - changed)), *dated)
