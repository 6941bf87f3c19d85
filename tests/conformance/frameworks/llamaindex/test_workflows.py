"""Workflows: their events, their store, and the people whom they ask."""

import asyncio
import json

import pytest
from pydantic import BaseModel
from workflows import Context, Workflow, step
from workflows.context.serializers import PickleSerializer
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent

import flightreel
from flightreel.core import spanformat
from flightreel.integrations import replayers
from flightreel.schema.replays import Breakpoint
from tests.conformance import shops
from tests.conformance.frameworks.llamaindex.shop import run
from tests.plain.harness import record, replay
from tests.support.replays import Person

lookup, refund = flightreel.tool(shops.lookup), flightreel.tool(shops.refund)
ran = []


@pytest.fixture(autouse=True)
def _forget():
    ran.clear()


class Priced(Event):
    price: int


class Agreed(Event):
    amount: int


class Refunds(Workflow):
    @step
    async def price(self, ctx: Context, ev: StartEvent) -> Priced:
        ran.append("price")
        await ctx.store.set("order", ev.order)
        return Priced(price=int(lookup(ev.order)))

    @step
    def agree(self, ev: Priced) -> Agreed:
        ran.append("agree")
        return Agreed(amount=ev.price)

    @step
    async def pay(self, ctx: Context, ev: Agreed) -> StopEvent:
        ran.append("pay")
        return StopEvent(result=f"{await ctx.store.get('order')}: {refund(ev.amount)}")


def recorded(workflow, **given):
    recording = record(run, workflow, **given)
    ran.clear()
    return recording


def test_steps_are_nodes_with_their_events_and_the_store():
    recording = recorded(Refunds(), order="A1")
    root, pay = recording.detail(recording.root), recording.detail(recording.find("pay"))

    assert (root.state.input, root.state.output) == (
        {"StartEvent": {"order": "A1"}, "store": {}},
        "A1: paid 100",
    )
    assert pay.state.input == {"Agreed": {"amount": 100}, "store": {"order": "A1"}}
    assert pay.state.output == {"StopEvent": {"result": "A1: paid 100"}}
    assert {(edge["source"], edge["target"]) for edge in root.attributes[spanformat.GRAPH]["edges"]} == {
        ("__start__", "price"),
        ("price", "agree"),
        ("agree", "pay"),
        ("pay", "__end__"),
    }


def test_earlier_steps_are_served_with_what_they_stored(world):
    result = replay(Refunds(), recorded(Refunds(), order="A1"), "pay")

    assert result.origins == ["price:recorded", "agree:recorded", "pay:executed", "refund:recorded"]
    assert (result.comparison.verdict, ran, world.refunds) == ("reproduced", ["pay"], [100])


@pytest.mark.parametrize(
    ("start", "edit", "said"),
    [
        ("agree", {"Priced": {"price": 80}}, "A1: paid 80"),
        ("pay", {"store": {"order": "B2"}}, "B2: paid 100"),
        ("Refunds", {"StartEvent": {"order": "C3"}}, "C3: paid 100"),
    ],
)
def test_an_event_or_the_store_is_edited(start, edit, said):
    original = recorded(Refunds(), order="A1")

    assert replay(Refunds(), original, start, input=edit, allow=["refund", "lookup"]).output == said


def test_an_event_that_does_not_fit_is_refused():
    result = replay(Refunds(), recorded(Refunds(), order="A1"), "agree", input={"Priced": {"price": "dear"}})

    assert "Priced.price" in result.refusal


def test_a_result_is_replaced_at_a_breakpoint(world):
    person = Person(("continue", {"Nothing": {}}), ("continue", {"Agreed": {"amount": 5}}))
    point = Breakpoint(node="agree", when="after")
    original = recorded(Refunds(), order="A1")
    result = replay(Refunds(), original, "price", person, breakpoints=[point], allow=["refund"])

    assert person.questions[1].unfit
    assert result.output == "A1: paid 5"


def test_a_mock_start_needs_no_recording():
    result = replay(
        Refunds(), None, None, input={"StartEvent": {"order": "A1"}}, stubs={"lookup": "3", "refund": "ok"}
    )

    assert result.output == "A1: ok"


def test_a_replay_outlasts_the_timeout_while_a_person_thinks():
    def think(_):
        ran.append(workflow._timeout)
        return "continue"

    workflow = Refunds(timeout=30)
    replay(workflow, recorded(workflow, order="A1"), "refund", Person(think))

    assert (ran[-1], workflow._timeout) == (None, 30)


class Unbuilt(Workflow):
    @step
    async def only(self, ev: StartEvent) -> StopEvent:
        return StopEvent(result=ev.word * 2)


def test_a_workflow_that_is_built_only_to_be_run_is_found_by_its_class():
    original = recorded(Unbuilt(), word="ab")
    found = [graph for graph in replayers.graphs() if graph.describe().name == "Unbuilt"]

    assert len(found) == 1
    found[0].source = Unbuilt
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(replayers, "adapt", lambda _: found[0])
        assert replay(None, original, "only").output == "abab"


class Tally(BaseModel):
    total: int = 0


class Wanted(Event):
    order: str


class Many(Workflow):
    @step
    async def split(self, ctx: Context[Tally], ev: StartEvent) -> Wanted | None:
        ran.append("split")
        for order in ev.orders:
            ctx.send_event(Wanted(order=order))

    @step(num_workers=3)
    async def price(self, ev: Wanted) -> Priced:
        return Priced(price=await slow_price(ev.order))

    @step
    async def add(self, ctx: Context[Tally], ev: Priced) -> Agreed | None:
        if (prices := ctx.collect_events(ev, [Priced] * 3)) is None:
            return None
        async with ctx.store.edit_state() as state:
            state.total = sum(each.price for each in prices)
        return Agreed(amount=state.total)

    @step
    async def pay(self, ctx: Context[Tally], ev: Agreed) -> StopEvent:
        return StopEvent(result=[refund(ev.amount), (await ctx.store.get_state()).total])


@flightreel.tool
async def slow_price(order: str) -> int:
    await asyncio.sleep(0.03 * int(order))
    return int(order)


@pytest.mark.parametrize("start", ["Many", "split", "price#2", "add#2", "pay"])
def test_events_that_are_sent_and_collected_replay_alike_though_served_calls_take_no_time(start, world):
    result = replay(Many(), recorded(Many(), orders=["1", "2", "3"]), start)

    assert (result.output, result.comparison.verdict, world.refunds) == (["paid 6", 6], "reproduced", [6])
    assert ("split" in ran) == (start in ("Many", "split"))


def test_a_typed_store_is_edited():
    original = recorded(Many(), orders=["1", "2", "3"])

    assert replay(Many(), original, "pay", input={"store": {"total": 9}}).output == ["paid 6", 9]


class Notes(Workflow):
    def __init__(self):
        super().__init__()
        self.notes = []

    @step
    async def write(self, ev: StartEvent) -> Priced:
        self.notes.append("written")
        return Priced(price=1)

    @step
    async def read(self, ev: Priced) -> StopEvent:
        return StopEvent(result=list(self.notes))


def test_a_step_that_changes_its_workflow_runs_again():
    assert replay(Notes(), recorded(Notes()), "read").output == ["written"]


class Approves(Workflow):
    @step
    async def ask(self, ctx: Context, ev: StartEvent) -> InputRequiredEvent:
        await ctx.store.set("amount", ev.amount)
        return InputRequiredEvent(prefix=f"Pay {ev.amount}?")

    @step
    async def pay(self, ctx: Context, ev: HumanResponseEvent) -> StopEvent:
        return StopEvent(result=refund(await ctx.store.get("amount")) if ev.response == "yes" else "declined")


class Waits(Workflow):
    @step
    async def pay(self, ctx: Context, ev: StartEvent) -> StopEvent:
        question = InputRequiredEvent(prefix=f"Pay {ev.amount}?")
        answer = await ctx.wait_for_event(HumanResponseEvent, question, waiter_id="pay")
        return StopEvent(result=refund(ev.amount) if answer.response == "yes" else "declined")


async def saying_yes(workflow, **given):
    handler = workflow.run(**given)
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            handler.ctx.send_event(HumanResponseEvent(response="yes"))
    return await handler


@pytest.mark.parametrize("cls", [Approves, Waits])
def test_the_same_question_gets_the_recorded_answer_and_another_goes_to_a_person(cls, world):
    original, person = record(saying_yes, cls(), amount=100), Person(("answer", "no"))
    same = replay(cls(), original, cls.__name__)
    other = replay(cls(), original, cls.__name__, person, input={"StartEvent": {"amount": 900}})
    alone = replay(cls(), original, cls.__name__, input={"StartEvent": {"amount": 900}})

    assert (same.output, same.comparison.verdict) == ("paid 100", "reproduced")
    assert (other.output, person.questions[0].value) == (
        "declined",
        {"InputRequiredEvent": {"prefix": "Pay 900?"}},
    )
    assert (alone.outcome.status, world.refunds) == ("paused", [100])


async def until_it_asks(workflow, saved, **given):
    handler = workflow.run(**given)
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            saved.append(json.dumps(handler.ctx.to_dict(PickleSerializer())))
            await handler.cancel_run()
            break


async def continued(workflow, saved):
    handler = workflow.run(ctx=Context.from_dict(workflow, json.loads(saved[0]), PickleSerializer()))
    handler.ctx.send_event(HumanResponseEvent(response="yes"))
    return await handler


@pytest.mark.parametrize("cls", [Approves, Waits])
def test_a_run_that_is_saved_while_it_waits_and_the_run_that_continues_it(cls, world):
    saved = []
    first = record(until_it_asks, cls(), saved, amount=100)
    second = record(continued, cls(), saved)

    assert (first.root.status, second.root.status) == ("paused", "ok")
    for original in (first, second):
        result = replay(cls(), original, cls.__name__)
        assert result.comparison.verdict == "reproduced"
    assert world.refunds == [100]


def test_a_stopped_replay_ends_the_events_that_the_application_reads(world):
    @flightreel.graph
    async def desk(order: str):
        handler = Refunds().run(order=order)
        async for _ in handler.stream_events():
            pass
        return await handler

    result = replay(desk, record(desk, "A1"), "refund")

    assert (result.outcome.status, world.refunds) == ("paused", [100])
