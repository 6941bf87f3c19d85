"""Alerts: what to tell, and where. Only an admin sets one, and its address and secret are not shown again."""

import base64
import secrets
import time
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator
from sqlalchemy import delete, func, insert, select

from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.alerts import destinations
from flightreel_collector.collector import Collector
from flightreel_collector.errors import Conflict
from flightreel_collector.roles import Principal
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.runs.score_tests import ScoreTest
from flightreel_collector.storage.feedback_tables import alerts, deliveries
from flightreel_collector.storage.rows import Row, fetch, moment

Trigger = Literal["new_failure", "regression", "failure_rate", "cost", "score", "pause"]
_Label = Annotated[str, StringConstraints(strip_whitespace=True, max_length=256)] | None

MOST = 100
LOCK = "alerts"


class Rule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    on: list[Trigger] = Field(min_length=1, description="One of them, or several.")
    graph: _Label = None
    service: _Label = None
    environment: _Label = None
    window_minutes: int = Field(
        default=60, ge=1, le=1440, description="For `failure_rate`, `cost` and `score`."
    )
    failure_rate: float = Field(default=0.1, gt=0, le=1, description="The share of runs in the window.")
    min_runs: int = Field(default=10, ge=1, le=10**6, description="With fewer, a rate is not reported.")
    cost: float = Field(default=10, gt=0, le=10**9, description="US dollars in the window.")
    score: _Label = Field(default=None, description="Such as `helpful<0.5`. By default, any bad score.")
    pause_minutes: float = Field(default=5, ge=0, le=10_080, description="How long a pause may wait.")
    details: bool = Field(default=False, description="Add the error's message or the score's comment.")

    @field_validator("on", mode="before")
    @classmethod
    def _one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("score")
    @classmethod
    def _is_a_test(cls, given: str | None) -> str | None:
        if given:
            ScoreTest.of(given)
        return given

    def filters(self, **more: Any) -> RunFilters:
        return RunFilters(name=self.graph, service=self.service, environment=self.environment, **more)


class AlertRequest(Rule):
    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=2000)]
    """A webhook's, or a chat's as Apprise writes it."""


class Alert(Rule):
    id: str
    destination: str
    """The host or the chat's name. The rest of an address is often its secret."""
    created_at: datetime
    created_by: str


class NewAlert(Alert):
    secret: str | None
    """What a webhook's messages are signed with."""


def create_alert(collector: Collector, who: Principal, request: AlertRequest) -> NewAlert:
    destinations.check(request.url)
    secret = None
    if not destinations.is_chat(request.url):
        secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    row = {
        "id": secrets.token_hex(8),
        "rule": request.model_dump_json(exclude={"url"}),
        "url": request.url,
        "secret": secret,
        "firing": "[]",
        "created_at": time.time(),
        "created_by": who.name,
    }
    with collector.db.write() as connection:
        if (connection.scalar(select(func.count()).select_from(alerts)) or 0) >= MOST:
            raise Conflict(f"There are {MOST} alerts already. Remove one first.")
        alert = to_alert(connection.execute(insert(alerts).values(row).returning(alerts)).one())
        facts = {"to": alert.destination, "on": alert.on, "with_details": alert.details}
        audit.record(connection, who, Action.ALERT_ADDED, alert.id, **facts)
    return NewAlert(**dict(alert), secret=secret)


def list_alerts(collector: Collector) -> list[Alert]:
    with collector.db.read() as connection:
        return [to_alert(row) for row in connection.execute(select(alerts).order_by(alerts.c.created_at))]


def remove_alert(collector: Collector, who: Principal, alert_id: str) -> None:
    with collector.db.write_alone(LOCK) as connection:
        alert = to_alert(fetch(connection, alerts, alert_id, "alert"))
        connection.execute(delete(alerts).where(alerts.c.id == alert_id))
        connection.execute(delete(deliveries).where(deliveries.c.alert_id == alert_id))
        audit.record(connection, who, Action.ALERT_REMOVED, alert_id, to=alert.destination, on=alert.on)


def to_alert(row: Row) -> Alert:
    return Alert(
        **dict(Rule.model_validate_json(row.rule)),
        id=row.id,
        destination=destinations.name_of(row.url),
        created_at=moment(row.created_at),
        created_by=row.created_by,
    )
