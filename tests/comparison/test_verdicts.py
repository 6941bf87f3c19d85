"""A verdict says only what the replay showed."""

import os
import threading
from typing import TypedDict

import pytest
from agents import GuardrailFunctionOutput, Runner, input_guardrail
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from openai import OpenAI

import flightreel
from flightreel import values
from flightreel.comparison import compare, in_batch
from flightreel.schema.replays import Caveat
from flightreel.values import encoder, masking
from tests.conformance.kits import OpenAIAgents
from tests.plain.harness import record, replay
from tests.support import replays
from tests.support.model_server import ModelServer

SWALLOWING = """
    @flightreel.node
    def research(topic):
        return {"tea": "a leaf"}[topic]

    @flightreel.graph
    def desk(topic):
        try:
            return research(topic)
        except Exception:
            return "unknown"
"""


def test_a_failure_that_the_application_swallows_counts(load):
    good, broken = load(SWALLOWING).desk, load(SWALLOWING, '{"tea"', '{"tee"').desk
    reworded = load(SWALLOWING.replace('{"tea"', '{"tee"'), "unknown", "sorry").desk
    fine, failed = record(good, "tea"), record(broken, "tea")
    found = [
        replay(code, run, "research").comparison
        for code, run in [(broken, fine), (good, failed), (reworded, failed), (broken, failed)]
    ]

    assert [each.verdict for each in found] == ["newly_failing", "fixed", "still_failing", "reproduced"]
    assert list(map(in_batch, found)) == ["newly_failing", "fixed", "still_failing", "still_failing"]
    assert found[0].summary.startswith("Newly failing: research fails, though the run goes on.")
    assert found[3].summary == "Reproduced: it fails the same way. The error is in research."


STOCK = """
    @flightreel.tool(read_only=True)
    def stock(item):
        return read(item)

    @flightreel.node
    def offer(item):
        return 10 // stock(item)

    @flightreel.node
    def note(price):
        return stock("bag")

    @flightreel.graph
    def desk(item):
        return [offer(item), note(1)]
"""


@pytest.fixture
def shelf(load):
    """An application, and the data that it reads where no hash sees them."""
    data = {"tea": 0, "bag": 1}
    return lambda *change: load(STOCK, *change, read=data.get).desk, data


def test_a_failure_that_todays_data_ended_is_not_fixed(shelf):
    version, data = shelf
    run = record(version(), "tea")
    data["tea"] = 5
    for code in (version(), version("10 //", "20 //")):
        comparison = replay(code, run, "stock").comparison
        assert (comparison.verdict, comparison.doubt.kind) == ("inconclusive", "todays_data")
        assert "stock ran live" in comparison.summary and comparison.doubt.advice in comparison.summary


def test_a_read_after_the_mended_step_leaves_it_fixed(shelf):
    version, _ = shelf
    result = replay(version("// stock(item)", "// (stock(item) or 1)"), record(version(), "tea"), "offer")
    assert result.caveats("live_read") and result.comparison.verdict == "fixed"


def test_handling_a_served_failure_is_a_fix(shelf, load):
    down = {}.__getitem__
    run = record(load(STOCK, read=down).desk, "tea")
    handled = "try:\n            return stock(item)\n        except KeyError:\n            return 0"
    code = load(STOCK, "return 10 // stock(item)", handled, read=down).desk
    assert replay(code, run, "offer", scope="node").comparison.verdict == "fixed"


@pytest.mark.parametrize(("kind", "doubt"), [("live_read", "todays_data"), ("chance", "chance")])
def test_a_caveat_counts_only_if_it_came_before_the_change(shelf, kind, doubt):
    version, data = shelf
    data["tea"] = 5
    result = replay(version("10 //", "20 //"), record(version(), "tea"), "offer")

    def judged(step):
        caveat = Caveat(kind=kind, name="rates.csv", step_id=result.one(step).id)
        return compare(result.original, result.run, result.request, [caveat])

    assert (judged("offer").doubt.kind, judged("note").verdict) == (doubt, "diverged")


def test_a_change_that_nobody_made_is_inconclusive(monkeypatch):
    check = flightreel.node(name="check")(lambda: os.environ["DESK_MODE"])
    desk = flightreel.graph(name="desk")(lambda: check())
    run = record(desk)
    monkeypatch.setenv("DESK_MODE", "on")
    comparison = replay(desk, run, "check").comparison
    assert (comparison.doubt.kind, in_batch(comparison)) == ("unexplained", "inconclusive")
    assert comparison.summary.startswith("Inconclusive: failed → ok.")


LOGIN = """
    @flightreel.node
    def check(form):
        if len(form["password"]) < 8:
            raise ValueError("too short")
        return "welcome"

    @flightreel.graph
    def desk(form):
        return check(form)
"""


def test_a_masked_value_that_the_code_reads_makes_a_change_inconclusive(load):
    run = record(load(LOGIN).desk, {"password": "abc"})
    comparison = replay(load(LOGIN, "welcome", "hello").desk, run, "check").comparison
    assert comparison.doubt.kind == "lost_value" and "form.password (masked)" in comparison.summary


def test_a_masked_value_that_no_code_names_sways_nothing(load):
    source = """
        from langgraph.graph import START, StateGraph

        graph = StateGraph(dict).add_node("check", lambda state: {"share": 10 // state["guests"]})
        graph = graph.add_edge(START, "check").compile()
    """
    run = record(load(source).graph.invoke, {"guests": 0, "ledger_api_key": "abc"})
    result = replay(load(source, "//", "*").graph, run, "check")
    assert result.caveats("lossy") and result.comparison.verdict == "fixed"


RESET = """
    @flightreel.tool
    def store(password):
        return "stored"

    @flightreel.node
    def reset(user):
        return {"user": user, "done": DOES} or "draft"

    desk = flightreel.graph(name="desk")(lambda user: reset(user))
"""


@pytest.mark.parametrize(
    ("does", "verdict"),
    [
        ('{"new_password": "draft-password"}', "inconclusive"),
        ('store("draft-password")', "inconclusive"),
        ('{"api_key": user["api_key"]}', "reproduced"),
    ],
)
def test_a_secret_that_changed_code_makes_is_not_taken_for_one_that_it_was_given(load, does, verdict):
    source = RESET.replace("DOES", does)
    run = record(load(source).desk, {"name": "Ann", "api_key": "abcdefgh12345"})
    assert replay(load(source, "draft", "final").desk, run, "reset").comparison.verdict == verdict


class Index:
    def search(self, text):
        return []


@pytest.mark.parametrize("use", [lambda index: index.search("x"), lambda index: index == "none", len])
def test_no_except_gets_past_a_lost_value(use):
    went_on = []

    @flightreel.node
    def look(index):
        try:
            use(index)
        except BaseException:
            went_on.append(True)
        return isinstance(index, Index)

    desk = flightreel.graph(name="desk")(lambda index: look(index))
    result = replay(desk, record(desk, Index()), "look")

    assert "replay_context" in result.refusal
    assert (result.comparison.verdict, result.comparison.doubt.kind) == ("inconclusive", "lost_value")


def test_a_lost_value_can_be_passed_on_and_asked_for_its_class():
    look = flightreel.node(name="look")(lambda index: [index, isinstance(index, Index), index is None])
    desk = flightreel.graph(name="desk")(lambda index: look(index))
    assert replay(desk, record(desk, Index()), "look").comparison.verdict == "reproduced"


@pytest.mark.parametrize("make", [threading.Lock, lambda: {"api_key": "made-just-now"}])
def test_what_the_replay_made_and_cannot_be_compared_is_not_reproduced(make):
    desk = flightreel.graph(name="desk")(lambda: make())
    assert replay(desk, record(desk), "desk").comparison.doubt.kind == "not_compared"


@pytest.fixture
def withholding():
    masker = masking.active
    values.configure(redact=flightreel.payload_of("patient"))
    yield
    masking.active = masker
    encoder.forget()


class Visit(TypedDict, total=False):
    name: str
    record: str
    advice: str


def test_a_withheld_result_is_a_lost_value(withholding):
    patient = flightreel.node(name="patient")(lambda: {"age": 40})
    advise = flightreel.node(name="advise")(lambda age: age + 1)
    plain = flightreel.graph(name="clinic")(lambda: advise(patient()["age"]))
    builder = StateGraph(Visit).add_node("patient", lambda _: {"record": "a cough"})
    builder.add_node("advise", lambda _: {"advice": "rest"}).add_edge(START, "patient").add_edge(
        START, "advise"
    )
    graph = builder.compile()

    for result in (
        replay(plain, record(plain), "advise"),
        replay(graph, record(graph.invoke, {"name": "Ann"}), "advise"),
    ):
        assert result.comparison.verdict == "inconclusive", result.outcome
        assert "withheld" in result.comparison.summary
    assert replay(plain, record(plain), "clinic").comparison.doubt.kind == "not_compared"


@pytest.mark.parametrize(
    "output",
    [
        '{"elapsed_days": 20}',
        '{"latency_ms": 200000}',
        '{"type": "chat", "content": "hi", "id": "room-20"}',
        '{"name": "job", "args": [], "id": "job-20"}',
        '{"object": "response", "created": 20}',
        "Cart(20)",
    ],
)
def test_a_changed_output_is_never_taken_for_noise(load, output):
    source = f"""
        class Cart:
            def __init__(self, total):
                self.total = total

        @flightreel.graph
        def desk():
            return {output}
    """
    run = record(load(source).desk)
    assert replay(load(source).desk, run, "desk").comparison.verdict == "reproduced"
    assert replay(load(source, "20", "35").desk, run, "desk").comparison.verdict == "diverged"


def test_what_a_node_changes_in_place_is_compared(load):
    source = """
        @flightreel.node
        def fill(cart):
            cart.append("tea")

        desk = flightreel.graph(name="desk")(lambda: fill([]))
    """
    result = replay(load(source, "tea", "pot").desk, record(load(source).desk), "fill", scope="node")
    assert [change.path for change in result.comparison.result_changes] == ["arguments.cart[0]"]


class Carts(TypedDict):
    cart: list
    user: dict


def add_gift(state):
    state["cart"].append("gift")
    if "gift" in state["user"]["saved"]:
        raise ValueError("the saved cart changed")
    return {}


@pytest.mark.parametrize("start", ["add_gift", "desk"])
@pytest.mark.parametrize("framework", ["plain", "langgraph"])
def test_two_places_that_shared_one_list_share_it_again(framework, start):
    items = ["tea"]
    state = {"cart": items, "user": {"saved": items}}
    if framework == "plain":
        node = flightreel.node(add_gift)
        graph = call = flightreel.graph(name="desk")(lambda state: node(state))
    else:
        graph = StateGraph(Carts).add_node(add_gift).add_edge(START, "add_gift").compile(name="desk")
        call = graph.invoke
    assert (
        replay(graph, record(call, state), start).comparison.summary == "Reproduced: it fails the same way."
    )


def test_a_task_before_the_chosen_one_is_no_difference():
    double = task(name="double")(lambda n: n * 2)

    @entrypoint(checkpointer=InMemorySaver())
    def work(_):
        return [double(1).result(), double(2).result(), interrupt("Go on?")]

    thread = {"configurable": {"thread_id": "t"}}
    paused = replays.record(lambda: work.invoke(1, thread))
    run = paused.recording(replays.record(lambda: work.invoke(Command(resume="yes"), thread)))
    assert replay(work, run, "double#2").comparison.verdict == "reproduced"


@pytest.fixture
def model(monkeypatch):
    with ModelServer(lambda request: f"Answer to {request.get('messages')}") as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


def test_an_input_guardrail_beside_the_chosen_turn_is_no_difference(model):
    polite = input_guardrail(name="polite")(lambda *_: GuardrailFunctionOutput(None, False))
    agent = OpenAIAgents().agent([], input_guardrails=[polite])
    run = record(Runner.run, agent, "Hello")
    assert {step.name: replay(agent, run, step.id).comparison.verdict for step in run.steps} == dict.fromkeys(
        (step.name for step in run.steps), "reproduced"
    )


WRITING = """
    def ask(text, model="m"):
        messages = [{"role": "user", "content": text}]
        return OpenAI().chat.completions.create(model=model, messages=messages).choices[0].message.content

    @flightreel.node
    def research():
        return "nothing"

    @flightreel.node
    def summary():
        return ask("Sum up")

    desk = flightreel.graph(name="desk")(lambda: [research(), summary()])
"""


@pytest.mark.parametrize(
    ("old", "new", "offered"),
    [
        ('"nothing"', 'ask("List facts")', False),
        ('ask("Sum up")', '[ask("Outline"), ask("Sum up")]', False),
        ("Sum up", "Sum it up", True),
    ],
)
def test_a_miss_offers_only_the_reply_from_its_own_place(load, model, old, new, offered):
    run = record(load(WRITING, OpenAI=OpenAI).desk)
    result = replay(load(WRITING, old, new, OpenAI=OpenAI).desk, run, "research")
    (miss,) = result.caveats("miss")
    assert ("--stub" in miss.advice, "Sum up" in miss.detail) == (offered, offered)
    assert next(row.state for row in result.comparison.rows if row.kind == "model") == (
        "changed" if offered else "added"
    )


def test_a_model_that_answers_the_same_question_otherwise_is_chance(load, model):
    desk = load(WRITING, OpenAI=OpenAI).desk
    run = record(desk)
    model.script = lambda _: "Something else"
    assert replay(desk, run, "summary", live_models=True).comparison.doubt.kind == "chance"
