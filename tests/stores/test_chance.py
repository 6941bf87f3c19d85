"""Draws, the order of sets, defaults from factories, and files."""

import dataclasses
import hashlib
import json
import random
import secrets
import subprocess
import uuid
from pathlib import Path

import pydantic
import pytest
from langgraph.graph import START, StateGraph

import flightreel
from flightreel.core import spanformat
from tests.calls.harness import record
from tests.support import replays


class Ticket(pydantic.BaseModel):
    id: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)


@dataclasses.dataclass
class Seat:
    number: float = dataclasses.field(default_factory=random.random)


def draws_of(original):
    return original.steps[0].attributes.get(spanformat.DRAWS, "")


def drawing(_):
    cards = list(range(52))
    random.shuffle(cards)
    drawn = [random.random(), random.getrandbits(200), random.randint(0, 10**9), random.choices(cards, k=3)]
    return [
        cards,
        drawn,
        random.randbytes(9),
        uuid.uuid4(),
        Ticket().id,
        Seat().number,
        random.normalvariate(),
    ]


async def drawing_later(_):
    return drawing(_)


@pytest.mark.parametrize("work", [drawing, drawing_later])
def test_random_and_uuid4_give_what_they_gave(work):
    original = record(work)
    replayed = original.replay()

    assert replayed.got == original.got and not replayed.outcome.caveats
    assert record(work).got != original.got and draws_of(replayed).count(",") == draws_of(original).count(",")


def test_recording_leaves_a_seeded_sequence_as_it_is():
    def work(seed):
        random.seed(seed)
        return [random.random(), random.sample(range(99), 5)]

    def expected(seed):
        own = random.Random(seed)
        return [own.random(), own.sample(range(99), 5)]

    original = record(work, 7)

    assert original.got == expected(7)
    assert original.replay(input={"given": 8}).got == expected(8)
    random.seed()


def test_a_draw_that_the_recording_lacks_is_new_and_named():
    def once(_):
        return [random.random() for _ in range(count)]

    count = 1
    original = record(once)
    count = 2
    replayed = original.replay()

    assert replayed.got[0] == original.got[0] != replayed.got[1]
    assert [each.name for each in replayed.caveats("chance")] == ["work"]


def test_a_tools_draws_do_not_shift_its_callers():
    @flightreel.tool
    def roll():
        return random.random()

    original = record(lambda _: [roll(), random.random()])

    assert original.replay().got == original.got


@pytest.mark.parametrize(
    "make",
    [
        lambda: {"reset_token": str(uuid.uuid4())},
        lambda: {"password": hashlib.sha256(uuid.uuid4().bytes).hexdigest()},
        lambda: {"otp": f"{random.randint(100000, 999999)}"},
        lambda: {"password": "".join(random.choices("abcdefgh1234", k=14))},
    ],
)
def test_no_draw_behind_a_masked_value_is_kept(make):
    order = []

    def work(_):
        order.append(str(uuid.uuid4()))
        return [order[-1], make()]

    original = record(work)
    original.replay()

    [by_site] = json.loads(draws_of(original)).values()
    kept = [value for drawn in by_site.values() for value in drawn if value is not None]
    assert kept == [uuid.UUID(order[0]).hex] and order[1] == order[0]


def test_secrets_are_never_recorded():
    original = record(
        lambda _: [secrets.token_hex(8), secrets.randbelow(10**9), random.SystemRandom().random()]
    )

    assert draws_of(original) == "" and original.replay().got != original.got


def colliding():
    """In another order than a set that is built from its sorted members."""
    return [64, 32, 0, 96]


def test_a_set_iterates_in_its_recorded_order():
    class State(pydantic.BaseModel):
        tags: set[int]
        seen: str = ""

    def work(state):
        return {"seen": f"{list(state.tags)} {state.tags} {state.tags.copy().pop()}"}

    graph = StateGraph(State).add_node(work).add_edge(START, "work").compile()
    typed = record(graph, state={"tags": set(colliding())})
    plain = record(lambda tags: [list(tags), repr(tags), isinstance(tags, frozenset)], frozenset(colliding()))

    assert plain.got[0] != list(frozenset(sorted(colliding())))
    assert plain.replay().got == plain.got and plain.replay().comparison.verdict == "reproduced"
    assert typed.replay().state["seen"] == typed.state["seen"]


@pytest.mark.parametrize("kind", ["pydantic", "dataclass"])
def test_each_node_gets_what_a_default_factory_gave_it(kind):
    def graph_with(literal):
        class Model(pydantic.BaseModel):
            seen: list
            ticket: str = pydantic.Field(default_factory=secrets.token_hex)
            limits: list = pydantic.Field(default_factory=literal)

        @dataclasses.dataclass
        class Data:
            seen: list
            ticket: str = dataclasses.field(default_factory=secrets.token_hex)
            limits: list = dataclasses.field(default_factory=literal)

        def work(state):
            return {"seen": [*state.seen, state.ticket, *state.limits]}

        builder = StateGraph(Model if kind == "pydantic" else Data)
        return builder.add_sequence([("first", work), ("second", work)]).add_edge(START, "first").compile()

    original = record(graph_with(lambda: [1]), state={"seen": []})
    first, _, second, _ = original.state["seen"]

    assert original.replay("first", code=graph_with(lambda: [2])).state["seen"] == [first, 2, second, 2]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def reading(_):
    try:
        return len(Path("prices.csv").read_text())
    except FileNotFoundError:
        return 0


def test_a_file_that_has_changed_is_named_and_its_content_is_not_recorded(folder):
    absent = record(reading)
    (folder / "prices.csv").write_text("tea,3")
    original = record(reading)
    (folder / "prices.csv").write_text("tea,3")

    assert not original.replay().outcome.caveats and "tea" not in original.steps[0].model_dump_json()
    assert "did not exist" in absent.replay().caveats("live_read")[0].detail

    (folder / "prices.csv").write_text("tea,30")
    changed = original.replay()
    assert [each.name for each in changed.caveats("live_read")] == ["file prices.csv"]
    assert changed.got == 6 and changed.comparison.verdict == "inconclusive"

    (folder / "prices.csv").unlink()
    assert "no longer exists" in original.replay().caveats("live_read")[0].detail


def test_a_file_in_git_is_part_of_the_code(folder):
    (folder / "prices.csv").write_text("tea,3")
    subprocess.run("git init -q && git add prices.csv", shell=True, check=True)
    original = record(reading)
    (folder / "prices.csv").write_text("tea,30")

    assert [each.kind for each in original.replay().outcome.caveats] == ["code_changed"]


def test_a_file_that_the_run_wrote_is_its_own(folder):
    def work(text):
        Path("draft.txt").write_text(text)
        with open("draft.txt") as draft:
            return draft.read()

    replayed = record(work, "one").replay(input={"given": "two"})

    assert replayed.got == "two" and not replayed.outcome.caveats


def test_a_plain_graph_draws_the_same_on_its_way_to_the_chosen_node():
    @flightreel.node
    def label(key):
        return f"{key} {random.random()}"

    @flightreel.graph
    def order():
        return [label(uuid.uuid4().hex[:8]), label(random.random())]

    original = replays.record(order)

    assert replays.replay(order, original.recording(), "label#2").state == original.result
