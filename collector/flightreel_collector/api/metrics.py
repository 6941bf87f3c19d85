"""Prometheus metrics."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Response
from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from sqlalchemy import ColumnElement, Table, func, select

from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger.queue import UNSTARTED
from flightreel_collector.errors import Unavailable
from flightreel_collector.observability.metrics import counted
from flightreel_collector.runs.filters import WAITING_PAUSE
from flightreel_collector.storage.debugger_tables import pauses, replays, runners

router = APIRouter(tags=["health"])


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(collector: CollectorDep, who: Viewer) -> Response:
    """In Prometheus's text format, summed over this server's workers."""
    return Response(generate_latest(_Scrape(collector)), media_type="text/plain; version=0.0.4")


@dataclass
class _Scrape:
    collector: Collector

    def collect(self) -> Iterator[Metric]:
        yield from counted(self.collector.settings.workers)
        try:
            shared = _from_database(self.collector)
        except Unavailable:
            shared = []
        yield GaugeMetricFamily("flightreel_database_up", "1 if the database answers.", int(bool(shared)))
        yield from shared


def _from_database(collector: Collector) -> list[Metric]:
    """The same on every server."""
    with collector.db.read() as connection:

        def gauge(name: str, meaning: str, table: Table, condition: ColumnElement[bool]) -> Metric:
            count = connection.scalar(select(func.count()).select_from(table).where(condition))
            return GaugeMetricFamily(f"flightreel_{name}", meaning, count)

        return [
            gauge("runners", "Runners connected.", runners, runners.c.alive_until > time.time()),
            gauge("replays_queued", "Replays not started yet.", replays, replays.c.status.in_(UNSTARTED)),
            gauge("replays_running", "Replays that a runner has.", replays, replays.c.status == "running"),
            gauge("pauses_waiting", "Pauses that wait for a person.", pauses, WAITING_PAUSE),
        ]
