"""The prices that a team sets for its own models. They come before any list price."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints
from sqlalchemy import Connection, delete, select

from flightreel_collector.access import audit
from flightreel_collector.access.audit import Action
from flightreel_collector.collector import Collector
from flightreel_collector.errors import NotFound
from flightreel_collector.roles import Principal
from flightreel_collector.storage.feedback_tables import prices

_Dollars = Annotated[float, Field(ge=0, le=10**6)]


class Price(BaseModel):
    """US dollars for a million tokens."""

    model_config = ConfigDict(extra="forbid")

    model: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=256)]
    """Its name, or the start of one and a `*`."""
    input: _Dollars
    output: _Dollars
    cache_read: _Dollars | None = None
    """As `input`, unless it is given."""
    cache_write: _Dollars | None = None


def own_prices(connection: Connection) -> list[Price]:
    return [Price(**row) for row in connection.execute(select(prices).order_by(prices.c.model)).mappings()]


def list_prices(collector: Collector) -> list[Price]:
    with collector.db.read() as connection:
        return own_prices(connection)


def set_price(collector: Collector, who: Principal, price: Price) -> Price:
    amounts = price.model_dump(exclude={"model"})
    row = collector.db.insert(prices).values(model=price.model, **amounts)
    with collector.db.write() as connection:
        connection.execute(row.on_conflict_do_update(index_elements=["model"], set_=amounts))
        shown = {name: f"${amount:g}" for name, amount in amounts.items() if amount is not None}
        audit.record(connection, who, Action.PRICE_SET, price.model, **shown)
    return price


def remove_price(collector: Collector, who: Principal, model: str) -> None:
    with collector.db.write() as connection:
        if not connection.execute(delete(prices).where(prices.c.model == model)).rowcount:
            raise NotFound(f"The team has set no price for {model[:80]!r}.")
        audit.record(connection, who, Action.PRICE_REMOVED, model)
