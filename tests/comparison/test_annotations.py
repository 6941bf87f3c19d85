"""An annotation may name what only a type checker imports. From Python 3.14 it needs no quotes for that."""

import re
import sys

import pytest

from flightreel.values.fingerprint import code_hash
from tests.plain.harness import record, replay

DESK = """
import dataclasses, typing
if typing.TYPE_CHECKING:
    from bank import Account
    from langchain_core.runnables import RunnableConfig

@dataclasses.dataclass
class Order:
    total: int
    account: "Account" = None

@flightreel.node
def price(order: Order, count: int, account: "Account" = None, config: "RunnableConfig" = None) -> "Account":
    return order.total * count

@flightreel.graph
def desk(account: "Account" = None):
    return price(Order(20), 2, config={"unrecorded": True})
"""


@pytest.fixture
def app(load):
    source = re.sub(r'"([A-Z]\w+)"', r"\1", DESK) if sys.version_info >= (3, 14) else DESK
    return load(source)


def test_such_a_function_is_recorded_and_replayed(app):
    run = record(app.desk)

    assert "count" in str(run.find("price")) and "unrecorded" not in str(run.find("price"))
    result = replay(app.desk, run, "desk")
    assert (result.output, result.comparison.verdict) == (40, "reproduced")


@pytest.mark.parametrize("edit", [{"count": "many"}, {"order": {"total": "many"}}])
def test_the_other_annotations_still_check_an_edit(app, edit):
    run = record(app.desk)

    assert replay(app.desk, run, "price", input={"count": 3}).output == 60
    assert "many" in replay(app.desk, run, "price", input=edit).refusal


@pytest.mark.parametrize("base", ["pydantic.BaseModel", "typing.NamedTuple", "object"])
def test_an_annotated_class_hashes_alike_wherever_it_stands(load, base):
    source = f"import pydantic, typing\nclass S({base}):\n    n: int = 20\ndef fee(): return S().n"
    first, moved = load(source), load("\n\n" + source)
    assert code_hash(first.fee) == code_hash(moved.fee)
