"""Flows, with their state, their persistence and their questions."""

import asyncio
import sqlite3
from contextlib import closing

import pytest
from crewai.flow import Flow, and_, human_feedback, listen, persist, router, start
from crewai.flow.async_feedback.types import HumanFeedbackPending
from crewai.flow.persistence import SQLiteFlowPersistence
from pydantic import BaseModel

import flightreel
from flightreel.core import spanformat
from flightreel.integrations import replayers
from tests.conformance import shops
from tests.conformance.frameworks.crewai.shop import crewai
from tests.plain.harness import record, replay

lookup, refund = flightreel.tool(shops.lookup), flightreel.tool(shops.refund)


class Case(BaseModel):
    order: str = ""
    amount: int = 0
    notes: list[str] = []


class Refunds(Flow[Case]):
    @start()
    def price(self):
        self.state.amount = int(lookup(self.state.order))
        self.state.notes.append("priced")

    @router(price)
    async def decide(self):
        return "small" if self.state.amount <= 100 else "large"

    @listen("small")
    def pay(self) -> str:
        return refund(self.state.amount)

    @listen("large")
    def escalate(self):
        return "escalated"

    @listen(pay)
    def tell(self, paid: str):
        return f"{paid}, {self.state.notes}"


@pytest.fixture
def original():
    return record(Refunds().kickoff, {"order": "A1"})


def test_a_flow_is_its_methods_with_their_state(original):
    edges = original.detail(original.root).attributes[spanformat.GRAPH]["edges"]

    assert [step.name for step in original.children(original.root)] == ["price", "decide", "pay", "tell"]
    assert original.detail(original.find("pay")).state.input["state"]["amount"] == 100
    assert {"source": "decide", "target": "escalate", "conditional": True} in edges
    assert {"source": "pay", "target": "tell", "conditional": False} in edges


@pytest.mark.parametrize("start", ["Refunds", "price", "decide", "pay", "tell"])
def test_it_reproduces_from_any_method(original, start, world):
    result = replay(Refunds(), original, start)

    assert (result.output, result.comparison.verdict) == ("paid 100, ['priced']", "reproduced")
    assert (world.lookups, world.refunds) == (["A1"], [100])


def test_an_edited_state_or_argument_leads_on(original):
    assert replay(Refunds(), original, "decide", input={"state": {"amount": 500}}).output == "escalated"
    assert replay(Refunds(), original, "tell", input={"paid": "no"}).output == "no, ['priced']"
    assert "state.amount" in replay(Refunds(), original, "decide", input={"state": {"amount": "a"}}).refusal


def test_a_streamed_flow_is_one_run():
    run = record(lambda: list(Refunds(stream=True).kickoff({"order": "A1"})))

    assert replay(Refunds(stream=True), run, "pay").comparison.verdict == "reproduced"


def test_a_flow_is_found_by_its_class():
    class Lonely(Flow):
        @start()
        def only(self): ...

    assert [graph.describe().name for graph in replayers.graphs()].count("Lonely") == 1


class Branches(Flow):
    @start()
    def begin(self):
        self.state["done"] = []

    @listen(begin)
    async def left(self):
        self.state["done"].append("left")
        await asyncio.sleep(0.02)

    @listen(begin)
    async def right(self):
        await asyncio.sleep(0.01)
        self.state["done"].append("right")

    @listen(and_(left, right))
    def join(self):
        return sorted(self.state["done"])


@pytest.mark.parametrize("start", ["left", "right", "join"])
def test_methods_that_run_side_by_side_change_the_state_once_each(start):
    assert replay(Branches(), record(Branches().kickoff), start).output == ["left", "right"]


def test_what_a_method_keeps_outside_the_state_is_there_for_the_next(world):
    class Untidy(Flow):
        @start()
        def first(self):
            self.paid = refund(5)

        @listen(first)
        def second(self):
            return self.paid

    assert (replay(Untidy(), record(Untidy().kickoff), "second").output, world.refunds) == ("paid 5", [5])


def test_a_crew_inside_a_method_is_replayed_from_its_tool(world):
    class Desk(Flow):
        @start()
        def settle(self):
            return crewai().graph.kickoff({"prompt": "refund A1"})

        @listen(settle)
        def tell(self, result):
            return result.raw

    original = record(Desk().kickoff)

    assert replay(Desk(), original, "refund", output="paid twice").output == "Done: paid twice"
    for step in "Desk", "shop", "tell":
        assert replay(Desk(), original, step).comparison.verdict == "reproduced"
    assert world.refunds == [100]


def test_a_persisted_flow_goes_on_from_the_recorded_state_and_saves_nothing(tmp_path):
    store = SQLiteFlowPersistence(str(tmp_path / "flows.db"))

    @persist(store)
    class Counter(Flow):
        @start()
        def count(self):
            self.state["count"] = self.state.get("count", 0) + 1
            return self.state["count"]

    def saved():
        with closing(sqlite3.connect(tmp_path / "flows.db")) as database:
            return database.execute("SELECT count(*) FROM flow_states").fetchone()

    Counter().kickoff({"id": "a"})
    original = record(Counter().kickoff, {"id": "a"})
    assert Counter().kickoff({"id": "a"}) == 3
    result = replay(Counter(), original, original.root.id, attended=False)

    assert (result.output, result.comparison.verdict, saved()) == (2, "reproduced", (3,))


def test_an_answer_is_served_or_replaced(monkeypatch):
    class Asks(Flow):
        @start()
        @human_feedback(message="Good?")
        def draft(self):
            return self.ask("Topic?")

        @listen(draft)
        def send(self, review):
            return f"{review.output}: {review.feedback}"

    typed = ["fine", "cats"]
    monkeypatch.setattr("builtins.input", lambda *_: typed.pop())
    original = record(Asks().kickoff)

    assert replay(Asks(), original, "draft").output == "cats: fine"
    assert replay(Asks(), original, "human_feedback", output="bad").output == "cats: bad"


notified = []


class Chat:
    def request_feedback(self, context, flow):
        notified.append(context.message)
        raise HumanFeedbackPending(context)


class Waits(Flow):
    @start()
    @human_feedback(message="Pay?", provider=Chat())
    def propose(self):
        self.state["amount"] = 7
        return "Pay 7."

    @listen(propose)
    def pay(self, review):
        return refund(self.state["amount"]) if review.feedback == "yes" else "not paid"


def test_a_flow_that_waits_for_feedback_is_paused_and_both_halves_replay(world):
    flow = Waits()
    first = record(flow.kickoff)
    second = record(Waits.from_pending(flow.flow_id).resume, "yes")

    assert (first.root.status, second.root.status) == ("paused", "ok")
    assert replay(Waits(), first, first.root.id).comparison.verdict == "reproduced"
    assert replay(Waits(), second, "pay").output == "paid 7"
    assert replay(Waits(), second, second.root.id, input={"feedback": "no"}).output == "not paid"
    assert (notified, world.refunds) == (["Pay?"], [7])


def test_a_store_that_writes_as_it_loads_is_fenced(tmp_path):
    class Locking(SQLiteFlowPersistence):
        def load_state(self, flow_uuid):
            (tmp_path / f"{flow_uuid}.lock").write_text("taken")

    @persist(Locking(str(tmp_path / "flows.db")))
    class Greeter(Flow):
        @start()
        def greet(self):
            return "hello"

    original = record(Greeter().kickoff, {"id": "a"})
    result = replay(Greeter(), original, original.root.id, input={"inputs": {"id": "b"}})

    assert (result.output, "load_state:executed" in result.origins) == ("hello", True)
    assert [file.name for file in tmp_path.glob("*.lock")] == ["a.lock"]
