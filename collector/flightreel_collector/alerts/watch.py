"""What every collector does now and then: sorts new failures, raises alerts and sends them."""

import json
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

from sqlalchemy import Connection, select, update

from flightreel_collector.alerts import events, outbox
from flightreel_collector.alerts.events import Occurrence
from flightreel_collector.alerts.rules import LOCK, Alert, to_alert
from flightreel_collector.background import repeating
from flightreel_collector.collector import Collector
from flightreel_collector.insights import triage
from flightreel_collector.storage import scores
from flightreel_collector.storage.feedback_tables import alerts, deliveries
from flightreel_collector.storage.rows import id_of, new_id

_TICK_SECONDS = 2
_SHARE_OF_TIME = 0.02
_LIMITS = ("failure_rate", "cost")
_log = logging.getLogger(__name__)


@asynccontextmanager
async def watching(collector: Collector) -> AsyncIterator[None]:
    chores = [
        _Paced(partial(raise_alerts, collector), 0),
        _Paced(partial(scores.tidy, collector.db), 10),
        # A collector may have died between storing a run and giving it its scores.
        _Paced(partial(scores.tidy, collector.db, scores.EARLY_DAYS * 86_400), 3600),
        _Paced(partial(triage.notice_deaths, collector), 60),
        _Paced(partial(outbox.forget_old, collector), 3600),
    ]
    senders: dict[str, threading.Thread] = {}

    def tick() -> bool:
        more = triage.catch_up(collector)
        for chore in chores:
            chore()
        return more

    def send() -> None:
        """A thread for each destination, so that one that hangs delays no other."""
        for alert_id, waiting in outbox.due(collector).items():
            if alert_id not in senders or not senders[alert_id].is_alive():
                senders[alert_id] = threading.Thread(target=_send, args=(collector, waiting), daemon=True)
                senders[alert_id].start()

    async with repeating(_TICK_SECONDS, tick), repeating(_TICK_SECONDS, send):
        yield


class _Paced:
    """A chore whose queries grow with the traffic runs the less often, the longer it takes."""

    def __init__(self, chore: Callable[[], None], seconds: float) -> None:
        self._chore, self._seconds, self._due = chore, seconds, 0.0

    def __call__(self) -> None:
        if (began := time.monotonic()) >= self._due:
            try:
                self._chore()
            finally:
                self._due = began + max(self._seconds, min((time.monotonic() - began) / _SHARE_OF_TIME, 60))


def _send(collector: Collector, delivery_ids: list[str]) -> None:
    for delivery_id in delivery_ids:
        try:
            outbox.attempt(collector, delivery_id)
        except Exception:
            _log.exception("Sending an alert failed, and will be tried again.")


def raise_alerts(collector: Collector) -> None:
    with collector.db.read() as connection:
        rows = connection.execute(select(alerts)).all()
    for row in rows:
        alert = to_alert(row)
        found = list(events.waits(collector, alert)) if "pause" in alert.on else []
        limits = {name: events.excess(collector, alert, name) for name in _LIMITS if name in alert.on}
        exceeded = {name: Occurrence(name, event, True) for name, event in limits.items() if event}
        firing = set(json.loads(row.firing))
        found += [occurrence for name, occurrence in exceeded.items() if name not in firing]
        with collector.db.read() as connection:
            if {"new_failure", "regression"} & set(alert.on):
                found += events.failures(connection, alert)
            if "score" in alert.on:
                found += events.bad_scores(connection, alert)
            found = _untold(connection, alert, found)
        if not found and firing <= exceeded.keys():
            continue
        with collector.db.write_alone(LOCK) as connection:
            # Another collector may have been here since, or the alert may be gone.
            if connection.scalar(select(alerts.c.firing).where(alerts.c.id == alert.id)) != row.firing:
                continue
            firing &= exceeded.keys()
            for occurrence in _untold(connection, alert, found):
                subject, event, recurs = occurrence
                delivery_id = new_id() if recurs else id_of(alert.id, subject)
                outbox.add(connection, delivery_id, alert.id, subject, event)
                firing |= exceeded.keys() & {subject}
            connection.execute(
                update(alerts).where(alerts.c.id == alert.id).values(firing=json.dumps(sorted(firing)))
            )


def _untold(connection: Connection, alert: Alert, found: list[Occurrence]) -> list[Occurrence]:
    by_id: dict[str, Occurrence] = {}
    for each in found:
        by_id.setdefault(id_of(alert.id, each.subject), each)
    told = (
        set(connection.scalars(select(deliveries.c.id).where(deliveries.c.id.in_(by_id)))) if by_id else set()
    )
    quiet_since = time.time() - 60 * alert.window_minutes
    return [
        each
        for delivery_id, each in by_id.items()
        if (
            events.last_told(connection, alert, each.subject) < quiet_since
            if each.recurs
            else delivery_id not in told
        )
    ]
