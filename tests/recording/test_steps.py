"""What a step's span holds."""

import asyncio
import collections
import contextvars
import dataclasses
import random
from contextlib import contextmanager

import numpy
import pytest
from langchain_core.messages import AIMessage
from pydantic import BaseModel

from flightreel import values
from flightreel.core.errors import TargetDone
from flightreel.core.spanformat import Kind
from flightreel.recording import Encoded, cache, current_step, replaying, start_step
from flightreel.schema.payloads import read_steps


class Message(BaseModel):
    content: object
    extra: dict = {}


@dataclasses.dataclass
class Basket:
    items: list
    total: object = 1


@dataclasses.dataclass(slots=True)
class Slotted:
    value: object


@contextmanager
def recorded():
    """A list that afterwards holds the steps made inside, without their root."""
    spans, steps = [], []
    with replaying("ab" * 16, attributes={}, service="test", sink=spans):
        with start_step(Kind.GRAPH, "root", None) as root:
            yield steps
        root.finish(None)
    steps += read_steps(spans)[1:]


def node(state):
    start_step(Kind.NODE, "node", state).finish(None)


def rename(mapping, old, new):
    mapping[new] = mapping.pop(old)


CHANGES = {
    "append": (lambda: [[1]], lambda v: v[0].append(2)),
    "fill an empty list": (lambda: [[]], lambda v: v[0].append(2)),
    "1 to True": (lambda: [{"a": 1}], lambda v: v[0].update(a=True)),
    "rename a key": (lambda: [{"a": 1}], lambda v: rename(v[0], "a", "b")),
    "key 1 to True": (lambda: [{1: "a"}], lambda v: rename(v[0], 1, True)),
    "move between neighbours": (lambda: [[1, 2], [3]], lambda v: v[1].insert(0, v[0].pop())),
    "move the other way": (lambda: [[1, 2], [3], []], lambda v: v[1].append(v[0].pop(0))),
    "swap": (lambda: [{"a": 1}, {"b": 2}, {}], lambda v: v.reverse()),
    "set a field": (lambda: [Message(content="a")], lambda v: setattr(v[0], "content", "b")),
    "set a default": (lambda: [Message(content="a")], lambda v: setattr(v[0], "extra", v[0].extra)),
    "fill a field": (lambda: [Message(content="a")], lambda v: v[0].extra.update(a=1)),
    "message text": (lambda: [AIMessage("a")], lambda v: setattr(v[0], "content", "b")),
    "message metadata": (lambda: [AIMessage("a")], lambda v: v[0].response_metadata.update(a=1)),
    "message block": (lambda: [AIMessage([{"text": "a"}])], lambda v: v[0].content[0].update(text="b")),
    "message extra": (lambda: [AIMessage("a")], lambda v: setattr(v[0], "score", 1)),
    "second extra": (lambda: [AIMessage("a", score=1)], lambda v: setattr(v[0], "score", 2)),
    "dataclass": (lambda: [Basket([1])], lambda v: setattr(v[0], "total", 1.0)),
    "slots": (lambda: [Slotted(1)], lambda v: setattr(v[0], "value", 2)),
    "inside a tuple": (lambda: [([1],)], lambda v: v[0][0].clear()),
    "set": (lambda: [{1}], lambda v: v[0].add(2)),
    "deque": (lambda: [collections.deque([1, 2])], lambda v: v[0].rotate()),
    "order": (lambda: [collections.OrderedDict(a=1, b=1)], lambda v: v[0].move_to_end("a")),
    "bytearray": (lambda: [bytearray(b"a")], lambda v: v[0].extend(b"b")),
    "array": (lambda: [numpy.zeros(2)], lambda v: v[0].fill(1)),
    "end of a large array": (lambda: [numpy.zeros(10_001)], lambda v: v[0].put(-1, 1)),
    "array through its base": (lambda: [numpy.zeros((3, 3))[:, 1]], lambda v: v[0].base.fill(1)),
    "array's sign": (lambda: [numpy.zeros(2)], lambda v: v[0].fill(-0.0)),
    "array's shape": (lambda: [numpy.zeros((2, 3))], lambda v: v[0].resize((3, 2))),
    "array of objects": (lambda: [numpy.array([{}, {}])], lambda v: v[0][0].update(a=1)),
    "message id": (lambda: [AIMessage("a")], lambda v: setattr(v[0], "id", "b")),
    "message's calls": (lambda: [AIMessage("a")], lambda v: v[0].tool_calls.append({"name": "b"})),
    "message's array": (lambda: [AIMessage("a")], lambda v: setattr(v[0], "content", numpy.zeros(2))),
    "message's usage": (lambda: [AIMessage("a")], lambda v: setattr(v[0], "usage_metadata", {})),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_place_shows_in_the_next_input_and_not_in_the_last(change):
    make, mutate = CHANGES[change]
    state = {"items": make()}
    before = values.encode(state)
    with recorded() as steps:
        node(state)
        node(state)
        mutate(state["items"])
        node(state)
    assert repr(before) != repr(values.encode(state))
    assert repr([step.state.input for step in steps]) == repr([before, before, values.encode(state)])


@pytest.mark.parametrize("seed", range(4))
def test_cached_inputs_equal_fresh_encodings_as_a_history_is_edited(seed, monkeypatch):
    monkeypatch.setattr(cache, "_MAX_TEXTS", 150)
    draw = random.Random(seed)

    def item():
        text = str(draw.random())
        return draw.choice([Message(content=[text]), Message(content=text), {"token": text}, text * 40, 7])

    history, expected = [Message(content=number) for number in range(70)], []
    with recorded() as steps:
        for _ in range(200):
            at = draw.randrange(len(history))
            match draw.randrange(7):
                case 0 | 1:
                    history = [*history, item()]
                case 2:
                    del history[at]
                case 3:
                    history[at] = item()
                case 4:
                    history.insert(at, draw.choice(history))
                case 5 if isinstance(history[at], Message):
                    history[at].extra[str(at)] = item()
            state = draw.choice(
                [{"history": history, "api_key": "k" * 600}, Basket(history[at:]), history, {1: history}]
            )
            expected.append(values.encode(state))
            node(state)
    assert [step.state.input for step in steps] == expected


def test_an_unchanged_array_is_encoded_once_and_as_bytes(monkeypatch):
    array, encoded = numpy.random.default_rng(0).random((100, 300), "float32"), []

    def encode(value, budget=None):
        encoded.append(value is array)
        return values.encode(value, budget)

    monkeypatch.setattr(cache, "encode", encode)
    with recorded() as steps:
        for left in range(5):
            node({"left": left, "vectors": array})
    assert sum(encoded) == 1
    assert len(values.dumps(array)) < 1.4 * array.nbytes
    numpy.testing.assert_array_equal(values.decode(steps[-1].state.input)["vectors"], array, strict=True)


def test_a_history_is_encoded_once_however_many_nodes_read_it(monkeypatch):
    encoded = []

    def encode(value, budget=None):
        encoded.append(values.dumps(value))
        return values.encode(value, budget)

    monkeypatch.setattr(cache, "encode", encode)
    history = [Message(content="first"), Basket(["second"])]
    with recorded():
        for turn in range(5):
            history = [*history, Message(content=turn)]
            node({"history": history})
            node(Basket(history))
    assert b"".join(encoded).count(b"first") == b"".join(encoded).count(b"second") == 1


def test_a_cycle_is_marked_and_its_neighbours_kept():
    state = {"name": "loop"}
    state["self"] = state
    state["ring"] = ring = [Basket([])]
    ring[0].items += [ring[0], ring[0]]
    with recorded() as steps:
        node(state)
    assert steps[0].state.input == values.encode(state)


def test_awkward_text_in_names_errors_and_attributes_stays_readable():
    with recorded() as steps:
        step = start_step(
            Kind.TOOL, "a\0\ud83d", {"k\0": "v\0\ud83d" * 300}, attributes={"big": 2**70, "odd": "\ud83d"}
        )
        step.fail(ValueError("half \ud83d"))
    [tool] = steps
    assert tool.name == tool.attributes["gen_ai.tool.name"] == "a\0\\ud83d"
    assert tool.state.error == "ValueError: half \\ud83d"
    assert tool.attributes["big"] == str(2**70)
    assert values.decode(tool.state.input) == {"k\0": "v\0\ud83d" * 300}


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (KeyError("x"), "failed"),
        (SystemExit(2), "failed"),
        (asyncio.CancelledError(), "cancelled"),
        (GeneratorExit(), "cancelled"),
        (KeyboardInterrupt(), "cancelled"),
        (TargetDone(), "ok"),
    ],
)
def test_only_a_failure_carries_an_error_and_partial_output_is_kept(error, status):
    with recorded() as steps:
        step = start_step(Kind.MODEL, "model", None)
        step.fail(error, output="partial")
        step.finish("too late")
    [model] = steps
    assert (model.status, model.state.output) == (status, "partial")
    assert model.state.error_type == ("NodeError" if status == "failed" else None)
    assert bool(model.traceback) == (status == "failed")


def test_a_step_that_nobody_can_end_any_more_is_cancelled():
    with recorded() as steps:
        start_step(Kind.MODEL, "forgotten", None)
    assert steps[0].status == "cancelled"


def test_a_step_left_from_another_context_disturbs_neither():
    with recorded():
        root = current_step()
        step = start_step(Kind.NODE, "stream", None)
        contextvars.copy_context().run(step.__enter__)
        step.__exit__()
        assert current_step() is root


def test_an_edit_replaces_the_input_and_encoded_json_passes_through():
    with recorded() as steps:
        step = start_step(Kind.TOOL, "refund", {"amount": 1})
        step.replace_input({"amount": Encoded({"$type": "decimal", "$value": "2"})})
        step.finish(None)
    assert steps[0].state.input == {"amount": {"$type": "decimal", "$value": "2"}}
