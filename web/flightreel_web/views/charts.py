"""The bars of the charts of runs, costs and scores, and of a failure's trend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from flightreel_collector.insights.activity import Activity, Bucket
from flightreel_collector.insights.scores import ScoreBucket, ScoreSeries
from flightreel_collector.insights.spending import Spending, Spent, SpentIn
from flightreel_web.views.formats import compact, duration, money, number, percent, plural

_SMALLEST_BAR = 5
"""Of 100, so that one failure among thousands of runs still shows."""

Figures = TypeVar("Figures", bound=Bucket | ScoreBucket | SpentIn)


@dataclass(frozen=True)
class Column:
    start: datetime
    end: datetime
    figure: str
    aside: str
    bars: list[tuple[str, int]]
    """Empty where it has no runs to lead to."""


@dataclass(frozen=True)
class Chart:
    title: str
    figure: str
    aside: str
    columns: list[Column]
    focusable: bool
    """Charts side by side lead to the same ranges, so the keyboard stops in only one."""
    narrowing: dict[str, str]
    """The filters that select what it counts."""


def height(amount: float, highest: float) -> int:
    return max(_SMALLEST_BAR, round(100 * amount / highest)) if amount > 0 else 0


def heights(amounts: Sequence[float]) -> list[int]:
    return [height(amount, max(amounts)) for amount in amounts]


def _chart(
    title: str,
    series: Sequence[Figures],
    words: Callable[[Figures], tuple[str, str]],
    layers: Callable[[Figures], dict[str, float]],
    counted: Callable[[Figures], int],
    focusable: bool = False,
    **narrowing: str,
) -> Chart:
    """`series` is the total, then the buckets. `layers` gives amounts by CSS class, from back to front."""
    total, *buckets = series
    highest = max(max(layers(bucket).values()) for bucket in buckets)
    columns = [
        Column(
            bucket.start,
            bucket.end,
            *words(bucket),
            [(style, height(n, highest)) for style, n in layers(bucket).items() if counted(bucket)],
        )
        for bucket in buckets
    ]
    return Chart(title, *words(total), columns, focusable, narrowing)


def charts_of(activity: Activity) -> list[Chart]:
    series = [activity.total, *activity.buckets]
    return [
        _chart(
            "Runs",
            series,
            lambda b: (number(b.runs), ""),
            lambda b: {"strong": b.runs},
            lambda b: b.runs,
            True,
        ),
        _chart(
            "Errors",
            series,
            _errors,
            lambda b: {"warn": b.failed + b.recovered, "failed": b.failed},
            lambda b: b.failed + b.recovered,
            trouble="failed_or_recovered",
        ),
        _chart(
            "Latency",
            series,
            _latency,
            lambda b: {"faint": b.p95_ms or 0, "strong": b.p50_ms or 0},
            lambda b: b.runs,
        ),
    ]


def cost_charts(spending: Spending) -> list[Chart]:
    series = [spending.total, *spending.buckets]
    return [
        _chart(
            "Cost",
            series,
            lambda b: (spent(b), plural(b.calls, "call")),
            lambda b: {"strong": b.cost},
            lambda b: b.calls,
            True,
        ),
        _chart(
            "Tokens",
            series,
            lambda b: (
                compact(b.prompt_tokens + b.completion_tokens),
                f"{compact(b.completion_tokens)} of them out",
            ),
            lambda b: {"faint": b.prompt_tokens + b.completion_tokens, "strong": b.completion_tokens},
            lambda b: b.calls,
        ),
    ]


def score_charts(score: ScoreSeries) -> list[Chart]:
    series, bad = [score.total, *score.buckets], score.name + score.bad_if
    charts = [
        _chart(
            "Given",
            series,
            lambda b: (number(b.scores), ""),
            lambda b: {"strong": b.scores},
            lambda b: b.scores,
            True,
            score=score.name,
        ),
        _chart(
            "Bad",
            series,
            lambda b: (number(b.bad), f"{percent(b.bad / max(b.scores, 1))} of scores"),
            lambda b: {"warn": b.bad},
            lambda b: b.bad,
            score=bad,
        ),
    ]
    if score.total.mean is None:
        return charts
    floor = min(0, *(b.mean or 0 for b in score.buckets))
    mean = _chart(
        "Mean",
        series,
        lambda b: ("–" if b.mean is None else f"{b.mean:,.2f}", ""),
        lambda b: {"strong": 0 if b.mean is None else b.mean - floor},
        lambda b: b.scores,
        score=score.name,
    )
    return [*charts, mean]


def spent(figures: Spent) -> str:
    """A partial sum must not pass for the whole."""
    if figures.unpriced_calls == figures.calls:
        return money(None)
    return "at least " * bool(figures.unpriced_calls) + money(figures.cost)


def _errors(bucket: Bucket) -> tuple[str, str]:
    recovered = f" · {number(bucket.recovered)} recovered" if bucket.recovered else ""
    return number(bucket.failed), f"{percent(bucket.failed / max(bucket.runs, 1))} of runs{recovered}"


def _latency(bucket: Bucket) -> tuple[str, str]:
    return duration(bucket.p50_ms), f"p50 · {duration(bucket.p95_ms)} p95"
