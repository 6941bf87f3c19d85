"""Times as the tables of run data keep them: nanoseconds since the epoch."""

from datetime import UTC, datetime, timedelta

from flightreel_collector.storage.columns import MAX_NS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_nanoseconds(when: datetime) -> int:
    elapsed = (when if when.tzinfo else when.replace(tzinfo=UTC)) - _EPOCH
    return min(max(elapsed // timedelta(microseconds=1) * 1000, 0), MAX_NS)


def from_nanoseconds(time_ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=time_ns // 1000)
