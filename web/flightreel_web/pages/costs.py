"""What model calls cost, and the team's own prices."""

from fastapi import APIRouter, Request, Response

from flightreel_collector.api import CollectorDep
from flightreel_collector.api.guard import Admin, Viewer
from flightreel_collector.insights import prices, spending
from flightreel_web.pages.filtering import Filters, render_filtered
from flightreel_web.pages.forms import REFUSALS, Fields, given, refused
from flightreel_web.rendering import redirect, render
from flightreel_web.views.charts import cost_charts, spent

router = APIRouter()


@router.get("/costs")
def costs_page(request: Request, collector: CollectorDep, who: Viewer, query: Filters) -> Response:
    found = spending.spending(collector, query.filters, limit=10)
    shown = {"spending": found, "charts": cost_charts(found), "prices": prices.list_prices(collector)}
    return render_filtered(request, collector, who, "costs", query, "All graphs", spent=spent, **shown)


@router.get("/prices/new")
def price_form(request: Request, collector: CollectorDep, who: Admin, model: str = "") -> Response:
    known = next((dict(price) for price in prices.list_prices(collector) if price.model == model), {})
    return render(request, who, "costs/price.html", price=known or {"model": model})


@router.post("/prices")
def set_price(request: Request, collector: CollectorDep, who: Admin, fields: Fields) -> Response:
    try:
        prices.set_price(
            collector, who, prices.Price.model_validate(given(fields, *prices.Price.model_fields))
        )
    except REFUSALS as refusal:
        return refused(request, who, refusal)
    return redirect(request, "/costs")


@router.delete("/prices")
def remove_price(request: Request, collector: CollectorDep, who: Admin, model: str) -> Response:
    prices.remove_price(collector, who, model)
    return redirect(request, "/costs")
