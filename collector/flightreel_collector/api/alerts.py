"""Alerts, and the record of their messages."""

from fastapi import APIRouter

from flightreel.schema.runs import Page
from flightreel_collector.alerts import outbox, rules
from flightreel_collector.api import PREFIX, CollectorDep, Cursor, Limit
from flightreel_collector.api.guard import Admin, Viewer

router = APIRouter(prefix=PREFIX, tags=["alerts"])


@router.post("/alerts", status_code=201)
def create_alert(request: rules.AlertRequest, collector: CollectorDep, who: Admin) -> rules.NewAlert:
    """The answer has a webhook's signing secret. Neither that nor the url is shown again."""
    return rules.create_alert(collector, who, request)


@router.get("/alerts")
def list_alerts(collector: CollectorDep, who: Viewer) -> Page[rules.Alert]:
    return Page(items=rules.list_alerts(collector))


@router.get("/alerts/deliveries")
def list_deliveries(
    collector: CollectorDep, who: Viewer, alert: str | None = None, limit: Limit = 50, cursor: Cursor = None
) -> Page[outbox.Delivery]:
    """The messages of the last 30 days, newest first."""
    return outbox.list_deliveries(collector, alert, limit, cursor)


@router.post("/alerts/{alert}/test")
def test_alert(alert: str, collector: CollectorDep, who: Admin) -> outbox.Delivery:
    """Sends a message now, and says how that went."""
    return outbox.send_test(collector, who, alert)


@router.delete("/alerts/{alert}", status_code=204)
def remove_alert(alert: str, collector: CollectorDep, who: Admin) -> None:
    rules.remove_alert(collector, who, alert)
