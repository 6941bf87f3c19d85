"""Numbers and times as people read them."""

from collections.abc import Callable
from datetime import UTC, datetime

from flightreel_collector.storage.times import from_nanoseconds


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "–"
    if milliseconds < 9.95:
        return f"{milliseconds:.1f} ms"
    if milliseconds < 999.5:
        return f"{milliseconds:.0f} ms"
    if milliseconds < 59_950:
        return f"{milliseconds / 1000:.1f} s"
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if minutes < 60:
        return f"{minutes} min {seconds} s".removesuffix(" 0 s")
    return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")


def number(amount: float) -> str:
    return f"{amount:,.0f}"


def compact(amount: float) -> str:
    for unit, suffix in ((1e9, "B"), (1e6, "M")):
        if amount >= unit:
            return f"{amount / unit:.1f}{suffix}"
    return f"{amount / 1e3:.1f}k" if amount >= 10_000 else number(amount)


def plural(amount: int, noun: str, several: str | None = None) -> str:
    return f"{amount:,} {noun if amount == 1 else several or noun + 's'}"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{share * 100:.1f}".removesuffix(".0") + "%"


def money(dollars: float | None) -> str:
    """An unknown cost is a dash, and a tiny one is never rounded to zero."""
    if dollars is None:
        return "–"
    if 0 < dollars < 0.001:
        return f"${dollars:.6f}" if dollars >= 0.000001 else "<$0.000001"
    return f"${dollars:,.2f}" if dollars >= 1 else f"${dollars:.4f}"


def size(length: int) -> str:
    if length < 1000:
        return f"{length} B"
    return f"{length / 1e3:.1f} KB" if length < 1e6 else f"{length / 1e6:.1f} MB"


def moment(when: datetime | int) -> datetime:
    """A time in UTC, from a datetime or from nanoseconds since the epoch."""
    if isinstance(when, int):
        return from_nanoseconds(when)
    return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


FILTERS: dict[str, Callable[..., object]] = {
    function.__name__: function
    for function in (duration, number, compact, plural, percent, money, size, moment, shorten)
}
