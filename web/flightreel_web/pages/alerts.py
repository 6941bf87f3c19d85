"""Alerts, and the record of their messages."""

from fastapi import APIRouter, Request, Response

from flightreel_collector.alerts import outbox, rules
from flightreel_collector.alerts.messages import TITLES
from flightreel_collector.api import CollectorDep, Cursor
from flightreel_collector.api.guard import Admin, Viewer
from flightreel_web.pages.forms import REFUSALS, Fields, given, refused
from flightreel_web.rendering import is_fragment, redirect, render

router = APIRouter()


@router.get("/alerts")
def alerts_page(request: Request, collector: CollectorDep, who: Viewer, cursor: Cursor = None) -> Response:
    alerts = {alert.id: alert for alert in rules.list_alerts(collector)}
    page = outbox.list_deliveries(collector, cursor=cursor)
    template = "alerts/results.html" if is_fragment(request) else "alerts/page.html"
    return render(request, who, template, alerts=alerts, page=page, cursor=cursor, titles=TITLES)


@router.get("/alerts/new")
def alert_form(request: Request, who: Admin) -> Response:
    return render(request, who, "alerts/new.html", rule=rules.Rule(on=["new_failure", "regression"]))


@router.post("/alerts")
def create_alert(request: Request, collector: CollectorDep, who: Admin, fields: Fields) -> Response:
    typed = given(fields, *rules.AlertRequest.model_fields) | {"on": fields.getlist("on")}
    try:
        made = rules.create_alert(collector, who, rules.AlertRequest.model_validate(typed))
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    if made.secret is None:
        return redirect(request, "/alerts")
    response = render(request, who, "alerts/secret.html", made=made)
    response.headers.update(
        {"HX-Retarget": "#dialog", "HX-Trigger": '{"alerts-changed": {"target": "body"}}'}
    )
    return response


@router.post("/alerts/{alert_id}/test")
def send_test(request: Request, collector: CollectorDep, who: Admin, alert_id: str) -> Response:
    outbox.send_test(collector, who, alert_id)
    return redirect(request, "/alerts")


@router.get("/alerts/{alert_id}/remove")
def confirm_removal(request: Request, who: Admin, alert_id: str) -> Response:
    return render(request, who, "alerts/remove.html")


@router.post("/alerts/{alert_id}/remove")
def remove_alert(request: Request, collector: CollectorDep, who: Admin, alert_id: str) -> Response:
    rules.remove_alert(collector, who, alert_id)
    return redirect(request, "/alerts")
