import operator
import sqlite3
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Literal, NotRequired, TypedDict
from uuid import UUID

import jsonschema
import pytest
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.graph import add_messages

from flightreel import values
from flightreel.values import paths
from tests.values.samples import Basket, Doubling, Item, Pair, Point, Size, Tree


class Address(TypedDict):
    street: str
    floor: "NotRequired[int]"


class State(TypedDict):
    log: Annotated[list[str], operator.add]
    messages: Annotated[list, add_messages]
    typed_messages: list[AnyMessage]
    address: Address | None
    basket: Basket
    point: Point
    pair: Pair
    tree: Tree
    mode: Literal["fast", "slow"]
    span: tuple[int, float]
    seen: set[UUID]
    stock: dict[str, int]
    wait: timedelta
    db: NotRequired[sqlite3.Connection]
    later: "NotImportedHere"  # noqa: F821


STATE = {
    "log": ["a"],
    "messages": [HumanMessage("hi"), AIMessage("", tool_calls=[{"name": "f", "args": {}, "id": "1"}])],
    "typed_messages": [HumanMessage("hi")],
    "address": {"street": "Rue A"},
    "basket": Basket(items=[Item(name="tea", price=Decimal("1.5"))], due=datetime(2026, 1, 1, tzinfo=UTC)),
    "point": Point(1),
    "pair": Pair(1),
    "tree": Tree(1, [Tree(2)]),
    "mode": "fast",
    "span": (1, 2.0),
    "seen": {UUID(int=1)},
    "stock": {"tea": 1},
    "wait": timedelta(seconds=3),
    "later": 1,
}


def test_what_the_api_shows_can_be_sent_back():
    assert values.decode_as(values.encode(STATE), State) == STATE


def test_what_the_api_shows_fits_the_schema():
    validator = jsonschema.Draft202012Validator(values.json_schema(State))
    validator.check_schema(validator.schema)
    json = values.encode(STATE)
    validator.validate(json)
    for path, wrong in (("basket.items[0].quantity", 0), ("tree.children[0].children", 1), ("mode", "x")):
        assert not validator.is_valid(paths.set(json, path, wrong))


def test_a_schema_for_a_model_has_no_tags():
    schema = values.json_schema(Item, tagged=False)
    assert schema["properties"]["quantity"] == {
        "type": "integer",
        "exclusiveMinimum": 0,
        "description": "How many",
        "default": 1,
    }
    assert (schema["properties"]["size"]["default"], schema["required"]) == ("small", ["name"])


def test_a_field_of_unknown_type_names_its_class():
    assert values.json_schema(State)["properties"]["db"] == {"x-python-type": "sqlite3:Connection"}


def test_untagged_json_becomes_the_annotated_types():
    state = values.decode_as(
        {
            "messages": ["hi", {"role": "assistant", "content": "yes"}],
            "basket": {
                "items": [{"name": "tea", "price": "1.5", "size": "large"}],
                "due": "2026-01-01T00:00:00Z",
            },
            "point": {"x": 1},
            "span": [1, 2],
            "seen": [str(UUID(int=1))],
        },
        State,
    )
    assert [type(message) for message in state.pop("messages")] == [HumanMessage, AIMessage]
    assert state == {
        "basket": Basket(
            items=[Item(name="tea", price=Decimal("1.5"), size=Size.LARGE)],
            due=datetime(2026, 1, 1, tzinfo=UTC),
        ),
        "point": Point(1),
        "span": (1, 2.0),
        "seen": {UUID(int=1)},
    }


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("log[0]", 5, "log[0]: expected text, not 5"),
        ("stock.tea", True, "stock.tea: expected a whole number, not true"),
        ("basket.items[0].quantity", "2", 'basket.items[0].quantity: expected a whole number, not "2"'),
        ("basket.items[0].quantity", 0, "basket.items[0].quantity: expected greater than 0"),
        ("basket.items[1]", {}, "basket.items[1].name: is required"),
        ("basket.due", "soon", "basket.due: expected a valid datetime"),
        ("address", {"floor": 1}, "address.street: is required"),
        ("address", 3, "address: expected an object (Address) or null, not 3"),
        ("adress", None, "adress: is not a field of State"),
        ("point.z", 1, "point.z: is not a field of Point (x, y)"),
        ("point", values.encode(Pair(1)), "point: expected Point, not tests.values.samples:Pair"),
        ("mode", "quick", "mode: expected 'fast' or 'slow'"),
        ("span", [1], "span: expected 2 items, not 1"),
        ("messages[0]", 7, "messages[0]: expected a message"),
        ("messages[0].content", 7, "messages[0].content: expected text or a list, not 7"),
        ("db", "shop.db", "db: JSON cannot describe a Connection"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused_by_path(path, value, message):
    with pytest.raises(values.InvalidValue) as refusal:
        values.decode_as(paths.set(values.encode(STATE), path, value), State)
    assert str(refusal.value).startswith(message)


def test_what_the_application_really_had_is_accepted():
    recorded = {"log": [None], "extra": 1, "mode": "fast", "db": {"$type": "opaque"}}
    assert values.decode_as(recorded | {"mode": "slow"}, State, recorded=recorded)["log"] == [None]


def test_validators_run_on_a_new_model_but_not_again_on_a_recorded_one():
    assert values.decode_as({"amount": 2}, Doubling).amount == 4
    assert values.decode_as(values.encode(Doubling(amount=2)), Doubling).amount == 4


def test_only_state_may_be_partial():
    with pytest.raises(values.InvalidValue, match="street: is required"):
        values.decode_as({}, Address, partial=False)


def test_a_registered_class_is_checked_and_described():
    class Money:
        def __init__(self, cents: int):
            self.cents = cents

    values.configure(types=[Money])
    assert values.decode_as({"cents": 5}, Money).cents == 5
    assert values.json_schema(Money)["properties"]["cents"] == {"type": "integer"}
    with pytest.raises(values.InvalidValue, match="cents: expected a whole number"):
        values.decode_as({"cents": "5"}, Money)
