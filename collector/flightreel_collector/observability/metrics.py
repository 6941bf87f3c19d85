"""What this process counts. Several workers keep their counts in files, and any of them adds those up."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, multiprocess
from sqlalchemy import Engine, event

_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)
# Not the library's global registry, which belongs to an application that embeds a collector.
_own = CollectorRegistry()

requests = Counter(
    "flightreel_http_requests", "Requests answered.", ["method", "route", "status"], registry=_own
)
response_seconds = Histogram(
    "flightreel_http_response_seconds",
    "Time until an answer began. A long poll's wait is part of it.",
    ["method", "route"],
    buckets=_SECONDS,
    registry=_own,
)
open_requests = Gauge(
    "flightreel_http_open_requests",
    "Requests under way, event streams and long polls included.",
    multiprocess_mode="livesum",
    registry=_own,
)
accepted_spans = Counter("flightreel_spans_accepted", "Spans acknowledged, repeats included.", registry=_own)
rejected_spans = Counter("flightreel_spans_rejected", "Spans refused in a partial success.", registry=_own)
busy_connections = Gauge(
    "flightreel_database_busy_connections",
    "Database connections in use.",
    multiprocess_mode="livesum",
    registry=_own,
)


def count_connections(engine: Engine) -> None:
    busy: set[object] = set()

    @event.listens_for(engine, "checkout")
    def taken(_connection: object, slot: object, _proxy: object) -> None:
        busy.add(slot)
        busy_connections.inc()

    @event.listens_for(engine, "checkin")
    def returned(_connection: object, slot: object) -> None:
        if slot in busy:  # One that failed to connect comes back without having been taken.
            busy.remove(slot)
            busy_connections.dec()


@contextmanager
def shared_by_workers() -> Iterator[None]:
    """Processes that start inside this block count together."""
    with TemporaryDirectory(prefix="flightreel-metrics-") as folder:
        os.environ[_FOLDER] = folder
        yield


def forget_dead_workers() -> None:
    """What a dead worker counted stays, but what it had open is open no more."""
    if os.name == "nt":  # There, signal 0 is Ctrl-C.
        return
    for file in Path(os.environ[_FOLDER]).glob("gauge_livesum_*.db"):
        pid = int(file.stem.rpartition("_")[2])
        try:
            os.kill(pid, 0)
        except OSError:
            with suppress(FileNotFoundError):  # Another new worker was faster.
                multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]


def counted(workers: int) -> Iterable[Metric]:
    if workers == 1:
        return _own.collect()
    merged: Iterable[Metric] = multiprocess.MultiProcessCollector(None).collect()  # type: ignore[no-untyped-call]
    return merged
