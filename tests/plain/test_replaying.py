import asyncio
import gc
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import datetime

import pytest

import flightreel
from flightreel.core import settings
from flightreel.schema.replays import Breakpoint, Decision
from tests.plain.harness import record, replay
from tests.support.replays import Person

ran = []


@pytest.fixture(autouse=True)
def nothing_has_run():
    ran.clear()


def recorded(*args):
    recording = record(*args)
    ran.clear()
    return recording


@flightreel.node
def increment(x: int) -> int:
    ran.append("increment")
    return x + 1


@flightreel.node
def double(x: int) -> int:
    ran.append(f"double {x}")
    return x * 2


@flightreel.node
def report(x):
    ran.append("report")
    return f"got {x}"


@flightreel.graph
def flow(x: int):
    return report(double(increment(x)))


def test_earlier_nodes_are_served_and_later_ones_run_on_the_edit():
    result = replay(flow, recorded(flow, 1), "double", input={"x": 10})
    assert (result.output, ran) == ("got 20", ["double 10", "report"])
    assert result.origins == ["increment:recorded", "double:executed", "report:executed"]
    assert [step.name for step in result.run.steps if step.edited] == ["double"]


def test_one_node_runs_alone_even_if_the_graph_has_changed():
    @flightreel.graph(name="flow")
    def today(x):
        ran.append("graph")
        return double(x)

    assert (replay(today, recorded(flow, 1), "double", scope="node").output, ran) == (4, ["double 2"])


def test_the_whole_graph_runs_again_from_its_own_step():
    assert (replay(flow, recorded(flow, 1), "flow", input={"x": 2}).output, len(ran)) == ("got 6", 3)


def test_a_visit_in_a_loop_is_told_from_equal_ones():
    @flightreel.graph
    def loop():
        return [double(1) for _ in range(4)]

    assert (replay(loop, recorded(loop), "double#3", input={"x": 5}).output, ran) == (
        [2, 2, 10, 2],
        ["double 5", "double 1"],
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (lambda x: double(x + 1), "increment is no longer called before double"),
        (lambda x: double(increment(x + 5)), "increment is no longer called as recorded: x was 1, now 6"),
        (lambda x: double(increment(increment(x))), "increment is now called before double"),
        (lambda x: increment(x), "without reaching double"),
    ],
)
def test_a_graph_that_no_longer_calls_as_recorded_is_refused_by_name(body, cause):
    original = recorded(flow, 1)
    assert cause in replay(flightreel.graph(name="flow")(body), original, "double").refusal
    assert ran == []


def test_the_application_cannot_swallow_a_refusal():
    @flightreel.graph(name="flow")
    def today(x):
        try:
            increment(99)
        except BaseException:
            return double(2)

    assert "increment" in replay(today, recorded(flow, 1), "double").refusal
    assert ran == []


@pytest.mark.parametrize("scope", ["node", "downstream"])
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"x": "ten"}, "x: expected a whole number"),
        ({"y": 1}, "y: is not a field"),
        (3, "expected an object"),
    ],
)
def test_an_edit_that_does_not_fit_is_refused(scope, edit, cause):
    assert cause in replay(flow, recorded(flow, 1), "double", scope=scope, input=edit).refusal
    assert ran == []


def test_fresh_ids_and_the_time_in_arguments_are_no_change():
    @flightreel.graph
    def stamped():
        report([uuid.uuid4(), datetime.now()])
        return double(1)

    assert (replay(stamped, recorded(stamped), "double").output, ran) == (2, ["double 1"])


class Declined(Exception):
    def __init__(self, *, code):
        self.code = code


def test_an_earlier_failure_is_raised_again_as_its_own_class():
    @flightreel.node
    def pay():
        ran.append("pay")
        raise Declined(code=7)

    @flightreel.graph
    def careful():
        try:
            pay()
        except Declined as error:
            return double(error.code)

    assert (replay(careful, recorded(careful), "double").output, ran) == (14, ["double 7"])


@dataclass
class Order:
    lines: list[str] = field(default_factory=list)
    db: sqlite3.Connection | None = None


@flightreel.node
def add_line(order: Order, line: str):
    ran.append(line)
    order.lines.append(line)
    return order


@flightreel.graph
def shop():
    order = Order(db=sqlite3.connect(":memory:"))
    add_line(order, "tea")
    assert add_line(order, "rice") is order
    add_line(order, "salt")
    order.db.close()
    return order.lines


def test_a_served_node_changes_its_arguments_as_it_did():
    assert (replay(shop, recorded(shop), "add_line#3").output, ran) == (["tea", "rice", "salt"], ["salt"])


def test_an_edited_argument_that_the_node_changes_in_place_reaches_its_caller():
    original = recorded(shop)
    order = original.detail(original.find("add_line#2")).state.input["order"]
    result = replay(shop, original, "add_line#2", input={"order": order | {"lines": ["milk"]}})
    assert result.output == ["milk", "rice", "salt"]


def in_threads(numbers):
    with ThreadPoolExecutor(3) as pool:
        return report(list(pool.map(double, numbers)))


@flightreel.node(name="double")
async def slow_double(x: int, delay: float = 0):
    await asyncio.sleep(delay)
    ran.append(f"double {x}")
    return x * 2


async def in_tasks(numbers):
    return report(await asyncio.gather(*map(slow_double, numbers)))


@pytest.mark.parametrize("body", [in_threads, in_tasks])
@pytest.mark.parametrize("chosen", [1, 2, 3])
def test_nodes_beside_the_chosen_one_are_served(body, chosen):
    fan_out = flightreel.graph(body)
    original = recorded(fan_out, [1, 2, 3])
    step = next(step for step in original.details(original.steps) if step.state.input == {"x": chosen})
    expected = [100 if x == chosen else x * 2 for x in (1, 2, 3)]
    assert replay(fan_out, original, step.id, input={"x": 50}).output == f"got {expected}"
    assert ran == ["double 50", "report"]


@pytest.mark.parametrize("body", [in_threads, in_tasks])
def test_a_concurrent_node_that_is_no_longer_called_is_refused(body):
    @flightreel.graph(name=body.__name__)
    def today(numbers):
        result = body(numbers[:1])
        return asyncio.run(result) if body is in_tasks else result

    original = recorded(flightreel.graph(body), [1, 2])
    assert "double is no longer called before report" in replay(today, original, "report").refusal


def test_served_nodes_finish_in_the_recorded_order():
    @flightreel.graph
    async def race():
        tasks = [asyncio.create_task(slow_double(1, 0.05)), asyncio.create_task(slow_double(2))]
        results = [await done for done in asyncio.as_completed(tasks)]
        return results, report(0)

    assert replay(race, recorded(race), "report").output["$value"][0] == [4, 2]


def test_generators_are_served_and_replayed():
    @flightreel.node
    def count(n: int):
        ran.append("count")
        yield from range(n)
        return "end"

    @flightreel.node
    async def spell(word: str):
        for letter in word:
            yield letter

    def counted():
        yield (yield from count(2))

    @flightreel.graph
    async def stream():
        for item in counted():
            yield item
        async for letter in spell("ab"):
            yield letter

    async def consume():
        return [item async for item in stream()]

    original = recorded(consume)
    assert (replay(stream, original, "spell", input={"word": "xy"}).output, ran) == (
        [0, 1, "end", "x", "y"],
        [],
    )
    assert replay(stream, original, "count", scope="node", input={"n": 3}).output == [0, 1, 2]


def test_a_node_inside_a_nested_graph_is_replayed_and_the_outer_graph_goes_on():
    @flightreel.graph
    def outer():
        return [flow(1), flow(2), double(0)]

    original = recorded(outer)
    assert replay(outer, original, "double#2", input={"x": 7}).output == ["got 4", "got 14", 0]
    assert ran == ["double 7", "report", "double 0"]
    assert replay(outer, original, "double#2", scope="node").output == 6


def test_node_code_sees_the_recorded_time():
    @flightreel.node
    def now():
        return time.time()

    timed = flightreel.graph(name="timed")(lambda: now())
    original = recorded(timed)
    for step in original.steps:
        step.start_ns, step.end_ns = step.start_ns - 10**15, step.end_ns - 10**15
    assert replay(timed, original, "now").output == pytest.approx(original.root.start_ns / 1e9, abs=600)


class Till:
    def __init__(self, rate, db):
        self.rate, self.db, self.total = rate, db, 0

    @flightreel.node
    def scan(self, price: int):
        ran.append(price)
        self.total += price * self.rate

    @flightreel.node
    def receipt(self):
        return self.db.execute("select ?", [self.total]).fetchone()[0]

    @flightreel.graph
    def run(self, prices):
        for price in prices:
            self.scan(price)
        return self.receipt()


def test_a_method_runs_on_the_recorded_attributes_and_the_live_clients():
    original = recorded(Till(2, sqlite3.connect(":memory:")).run, [1, 10])
    today = Till(3, sqlite3.connect(":memory:"))
    result = replay(today, original, "scan#2", input={"price": 20})
    assert (result.output, ran) == (42, [20])
    assert "self.rate" in result.outcome.caveats[0].detail


def test_a_client_that_was_not_recorded_comes_from_replay_context(monkeypatch):
    @flightreel.graph
    def query(db, number):
        return db.execute("select ?", [double(number)]).fetchone()[0]

    original = recorded(query, sqlite3.connect(":memory:"), 2)
    assert "`db` was a live sqlite3:Connection" in replay(query, original, "double").outcome.error
    supplying = replace(
        settings.current(), replay_context=lambda config, context: {"db": sqlite3.connect(":memory:")}
    )
    monkeypatch.setattr(settings, "current", lambda: supplying)
    assert replay(query, original, "double").output == 4


def test_a_mock_start_needs_no_recording():
    assert replay(flow, None, "double", scope="node", input={"x": 4}).output == 8
    assert replay(flow, None, "increment", input={"x": 4}).output == "got 10"
    assert replay(flow, None, input={"x": 0}).output == "got 2"


@pytest.mark.parametrize(
    ("node", "options", "cause"),
    [
        ("triple", {}, "no node 'triple'"),
        ("double", {"scope": "node"}, "double needs x"),
        ("double", {"input": {"x": 1}}, "increment runs before double"),
    ],
)
def test_a_mock_start_that_cannot_work_is_refused(node, options, cause):
    assert (cause in replay(flow, None, node, **options).refusal, ran) == (True, [])


def test_a_breakpoint_takes_edits_and_asks_again_about_one_that_does_not_fit():
    person = Person(
        Decision(action="continue", value={"x": "many"}),
        Decision(action="continue", value={"x": 7}),
        Decision(action="step", value=100),
        Decision(action="answer", value="answered"),
    )
    points = [Breakpoint(node="double"), Breakpoint(node="double", when="after")]
    result = replay(flow, recorded(flow, 1), "increment", person, breakpoints=points)
    assert (result.output, ran) == ("answered", ["increment", "double 7"])
    assert [question.value for question in person.questions] == [{"x": 2}, {"x": 2}, 14, {"x": 100}]
    assert "x: expected a whole number" in person.questions[1].detail
    assert result.origins[-1] == "report:stubbed"


def test_a_node_that_no_longer_exists_is_refused_before_the_graph_function_runs():
    def yesterday():
        gone = flightreel.node(name="gone")(lambda: None)
        return recorded(flightreel.graph(name="flow")(lambda: [gone(), double(1)]))

    original = yesterday()
    gc.collect()
    today = flightreel.graph(name="flow")(lambda: [ran.append("graph"), double(1)])
    assert ("gone no longer exists" in replay(today, original, "double").refusal, ran) == (True, [])
