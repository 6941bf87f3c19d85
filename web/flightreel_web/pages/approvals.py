"""The inbox of pauses. The same cards appear on a replay's page."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from flightreel.core.spanformat import Json
from flightreel.schema.replays import Decision, Pause
from flightreel.values.diff import same
from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Developer, Viewer
from flightreel_collector.collector import Collector
from flightreel_collector.debugger import pauses
from flightreel_collector.errors import Invalid
from flightreel_web.pages.forms import Fields, Values, refused
from flightreel_web.pages.values import Part, value_response
from flightreel_web.rendering import is_fragment, render
from flightreel_web.views.pauses import Card, history
from flightreel_web.views.problems import read_json

router = APIRouter()
CARDS_PER_PAGE = 25
DECISIONS_SHOWN = 20


def cards(collector: Collector, waiting: list[Pause]) -> list[Card]:
    return [Card(pause, _unfit_decision(collector, pause)) for pause in waiting]


@router.get("/approvals")
def inbox(request: Request, collector: CollectorDep, who: Viewer, cursor: str | None = None) -> Response:
    waiting = pauses.list_pauses(collector, limit=CARDS_PER_PAGE, cursor=cursor)
    latest = pauses.list_pauses(collector, limit=100, waiting_only=False, newest_first=True).items
    return render(
        request,
        who,
        "pauses/inbox.html" if is_fragment(request) else "pauses/page.html",
        cards=cards(collector, waiting.items),
        cursor=cursor,
        more=waiting.next,
        decided=history(latest)[::-1][:DECISIONS_SHOWN],
    )


@router.post("/approvals/{pause_id}")
def decide(
    request: Request, collector: CollectorDep, who: Developer, pause_id: str, fields: Fields
) -> Response:
    """Someone who comes second gets a message that outlasts the card."""
    try:
        value = _value(pauses.get_pause(collector, pause_id), fields)
        decision = Decision.model_validate({"action": fields.get("action"), "value": value})
    except (Invalid, ValidationError) as refusal:
        return refused(request, who, refusal)
    pauses.decide(collector, who, pause_id, decision)
    return Response(status_code=204, headers={"HX-Trigger": "decided"})


@router.get("/approvals/{pause_id}/{name}")
def value(
    collector: CollectorDep, who: Viewer, pause_id: str, name: Literal["value", "recorded_input"], part: Part
) -> Response:
    return value_response(part, getattr(pauses.get_pause(collector, pause_id), name))


def _value(pause: Pause, fields: Values) -> Json:
    if fields.get("action") == "stop":
        return None
    if "value" not in fields:
        return fields.get("reason", "").strip() or None
    typed = read_json(fields["value"], "The value", "value")
    return None if fields.get("action") != "answer" and same(typed, pause.value) else typed


def _unfit_decision(collector: Collector, pause: Pause) -> Decision | None:
    if not pause.unfit:
        return None
    latest = pauses.list_pauses(collector, pause.run_id, waiting_only=False, newest_first=True).items
    tries = [each for each in latest if each.created_at == pause.created_at and each.outcome == "unfit"]
    return max(tries, key=lambda each: each.decided_at or each.created_at).decision if tries else None
