"""The bars of the charts above the list of runs, and of a failure's trend."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from flightreel_collector.insights.activity import Activity, Bucket
from flightreel_web.views.formats import duration, number, percent

_SMALLEST_BAR = 5
"""Of 100, so that one failure among thousands of runs still shows."""

Words = Callable[[Bucket], tuple[str, str]]
Layers = Callable[[Bucket], dict[str, float]]
"""Amounts by CSS class, from the back to the front."""


@dataclass(frozen=True)
class Column:
    bucket: Bucket
    figure: str
    aside: str
    bars: list[tuple[str, int]]


@dataclass(frozen=True)
class Chart:
    title: str
    figure: str
    aside: str
    columns: list[Column]
    focusable: bool
    narrowing: dict[str, str]
    """The filters that select what it counts."""


def height(amount: float, highest: float) -> int:
    return max(_SMALLEST_BAR, round(100 * amount / highest)) if amount > 0 else 0


def heights(amounts: Sequence[float]) -> list[int]:
    return [height(amount, max(amounts)) for amount in amounts]


def charts_of(activity: Activity) -> list[Chart]:
    def chart(title: str, words: Words, layers: Layers, focusable: bool = False, **narrowing: str) -> Chart:
        highest = max(max(layers(bucket).values()) for bucket in activity.buckets)
        columns = [
            Column(
                bucket, *words(bucket), [(style, height(n, highest)) for style, n in layers(bucket).items()]
            )
            for bucket in activity.buckets
        ]
        return Chart(title, *words(activity.total), columns, focusable, narrowing)

    # The three charts lead to the same ranges, so the keyboard stops in only one.
    return [
        chart("Runs", lambda bucket: (number(bucket.runs), ""), lambda bucket: {"strong": bucket.runs}, True),
        chart(
            "Errors",
            _errors,
            lambda bucket: {"warn": bucket.failed + bucket.recovered, "failed": bucket.failed},
            trouble="failed_or_recovered",
        ),
        chart(
            "Latency", _latency, lambda bucket: {"faint": bucket.p95_ms or 0, "strong": bucket.p50_ms or 0}
        ),
    ]


def _errors(bucket: Bucket) -> tuple[str, str]:
    recovered = f" · {number(bucket.recovered)} recovered" if bucket.recovered else ""
    return number(bucket.failed), f"{percent(bucket.failed / max(bucket.runs, 1))} of runs{recovered}"


def _latency(bucket: Bucket) -> tuple[str, str]:
    return duration(bucket.p50_ms), f"p50 · {duration(bucket.p95_ms)} p95"
