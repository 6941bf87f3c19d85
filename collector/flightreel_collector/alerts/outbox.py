"""Messages that wait, were sent or were given up. A collector claims each attempt, so only one makes it."""

import logging
import time
from datetime import datetime
from typing import Literal

import orjson
from pydantic import BaseModel
from sqlalchemy import Connection, delete, insert, select, update

from flightreel.schema.runs import Page
from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.alerts import destinations
from flightreel_collector.alerts.messages import TITLES, Event, as_code
from flightreel_collector.alerts.rules import Rule
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Invalid
from flightreel_collector.roles import Principal
from flightreel_collector.storage.feedback_tables import alerts, deliveries
from flightreel_collector.storage.rows import Row, fetch, moment, new_id, page_of_rows
from flightreel_collector.storage.tables import runs, scores

RETRY_SECONDS = (5, 30, 120, 600, 3600, 6 * 3600)
KEPT_DAYS = 30
_CLAIM_SECONDS = 120
_log = logging.getLogger(__name__)


class Delivery(BaseModel):
    id: str
    alert_id: str
    event: str
    text: str
    run_id: str | None
    created_at: datetime
    status: Literal["pending", "delivered", "failed"]
    attempts: int
    answer: str | None
    """How the latest attempt went."""
    next_attempt_at: datetime | None


def add(connection: Connection, delivery_id: str, alert_id: str, subject: str, event: Event) -> None:
    at = time.time()
    row = {"id": delivery_id, "alert_id": alert_id, "subject": subject, "event": event.model_dump_json()}
    due_at = None if event.event == "test" else at
    connection.execute(
        insert(deliveries).values(**row, created_at=at, status="pending", attempts=0, due_at=due_at)
    )


def due(collector: Collector) -> dict[str, list[str]]:
    """By alert, oldest first."""
    query = select(deliveries.c.alert_id, deliveries.c.id).where(deliveries.c.due_at <= time.time())
    found: dict[str, list[str]] = {}
    with collector.db.read() as connection:
        for alert_id, delivery_id in connection.execute(query.order_by(deliveries.c.due_at).limit(1000)):
            found.setdefault(alert_id, []).append(delivery_id)
    return found


def attempt(collector: Collector, delivery_id: str) -> None:
    """Does nothing if another collector was quicker."""
    claim = update(deliveries).where(deliveries.c.id == delivery_id, deliveries.c.due_at <= time.time())
    claim = claim.values(due_at=time.time() + _CLAIM_SECONDS, attempts=deliveries.c.attempts + 1)
    with collector.db.write() as connection:
        row = connection.execute(claim.returning(deliveries)).first()
    if row:
        _deliver(collector, row, row.attempts, RETRY_SECONDS[row.attempts - 1 :])


def send_test(collector: Collector, who: Principal, alert_id: str) -> Delivery:
    """At once, and only once."""
    delivery_id = new_id()
    with collector.db.write() as connection:
        fetch(connection, alerts, alert_id, "alert")
        add(connection, delivery_id, alert_id, "test", Event(event="test", path="/alerts"))
        audit.record(connection, who, Action.ALERT_TESTED, alert_id)
        row = fetch(connection, deliveries, delivery_id, "message")
    _deliver(collector, row, 1, ())
    with collector.db.read() as connection:
        return _delivery(fetch(connection, deliveries, delivery_id, "message"))


def list_deliveries(
    collector: Collector, alert_id: str | None = None, limit: int = 50, cursor: str | None = None
) -> Page[Delivery]:
    query = select(deliveries).where(deliveries.c.alert_id == alert_id) if alert_id else select(deliveries)
    with collector.db.read() as connection:
        return page_of_rows(connection, deliveries, query, _delivery, limit, cursor)


def forget_old(collector: Collector) -> None:
    old = deliveries.c.created_at < time.time() - KEPT_DAYS * 86_400
    with collector.db.read() as connection:
        if not connection.scalar(select(deliveries.c.id).where(old).limit(1)):
            return
    with collector.db.write() as connection:
        connection.execute(delete(deliveries).where(old))


def _deliver(collector: Collector, row: Row, attempts: int, retries: tuple[int, ...]) -> None:
    event = Event.model_validate_json(row.event)
    with collector.db.read() as connection:
        if not (alert := connection.execute(select(alerts).where(alerts.c.id == row.alert_id)).first()):
            return
        detail = _detail(connection, event) if Rule.model_validate_json(alert.rule).details else None
    link = (collector.settings.public_url or collector.settings.local_url).rstrip("/") + event.path
    try:
        answer, status, due_at = _send(alert, row, event, link, detail), "delivered", None
    except (destinations.Undelivered, Invalid, ValueError) as error:
        answer, status = str(error), "pending" if retries else "failed"
        due_at = time.time() + retries[0] if retries else None
        _log.warning("Alert %s was not delivered: %s", alert.id, answer)
    outcome = {"status": status, "answer": answer, "due_at": due_at, "attempts": attempts}
    with collector.db.write() as connection:
        connection.execute(update(deliveries).where(deliveries.c.id == row.id).values(outcome))


def _send(alert: Row, row: Row, event: Event, link: str, detail: str | None) -> str:
    title = TITLES[event.event]
    if alert.secret is None:
        lines = event.sentence(as_code), detail and as_code(detail), link
        return destinations.tell(alert.url, f"flightreel: {title}", "\n".join(filter(None, lines)))
    body = {
        "id": row.id,
        "alert_id": alert.id,
        "timestamp": moment(row.created_at),
        "url": link,
        # Several chats take any JSON that has `text`.
        "text": f"{title}: {event.sentence(as_code)} {link}",
        **event.model_dump(exclude={"path"}, exclude_none=True),
        **({"detail": detail} if detail else {}),
    }
    return destinations.post(alert.url, alert.secret, row.id, orjson.dumps(body))


def _detail(connection: Connection, event: Event) -> str | None:
    """Read only now, so that no copy outlasts the run's deletion."""
    query = select(runs.c.error_message).where(runs.c.id == event.run_id)
    if event.score:
        query = select(scores.c.comment).where(scores.c.run_id == event.run_id, scores.c.name == event.score)
        query = query.order_by(scores.c.received_ns.desc())
    found: str | None = connection.scalar(query.limit(1)) if event.run_id else None
    return found


def _delivery(row: Row) -> Delivery:
    event = Event.model_validate_json(row.event)
    return Delivery(
        **{name: getattr(row, name) for name in ("id", "alert_id", "status", "attempts", "answer")},
        event=event.event,
        text=event.sentence(),
        run_id=event.run_id,
        created_at=moment(row.created_at),
        next_attempt_at=row.due_at and moment(row.due_at),
    )
