"""The run's cache opens small containers around a large value. What it records stays what `encode` gives."""

from dataclasses import dataclass

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightreel import values
from flightreel.recording import frames, payload_expansion
from flightreel.recording.cache import ValueCache
from flightreel.recording.circumstances import Circumstances
from flightreel.recording.payload_expansion import Texts
from flightreel.schema.large_values import LargeValues, among
from flightreel.values import budget
from flightreel.values.secret_memory import SecretMemory
from tests.values import secret_corpus as corpus

TEXT = "lorem ipsum " * 2000
PAGES = [{"text": f"page {number} " * 40} for number in range(70)]


@dataclass
class Box:
    content: object
    label: object = None


class Run:
    def __init__(self):
        self.cache, self.texts = ValueCache(SecretMemory(), Circumstances()), Texts()
        self.spooled = 0
        self.recorded("a" * (frames.LARGE + 1))  # only a run that has had a large value looks for shared ones

    def recorded(self, value):
        payload, _ = self.cache.payloads("step", value, None)
        self.spooled = sum(map(len, self.cache.pending))
        for frame in self.cache.pending:
            kind, length, _, _ = frames.HEADER.unpack_from(frame)
            body = frame[frames.HEADER.size :]
            self.texts.define(body[:length], body[length:], whole_value=kind == frames.VALUE)
        self.cache.pending.clear()
        outline = orjson.loads(self.texts.expand(payload))
        large = LargeValues(among({name: text.decode() for name, text in self.texts.large}))
        return large.in_each([[outline]])[0][0]


AROUND = st.recursive(
    st.sampled_from([TEXT, PAGES, None, 1, True, 1.5, "short", b"bytes", [], {}]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.builds(Box, inner, inner)
        | st.dictionaries(st.sampled_from(["a", "b", "$type", "$value", 1]), inner, max_size=3)
    ),
    max_leaves=8,
)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(AROUND)
def test_any_containers_around_a_large_value_are_recorded_as_they_are(value):
    run, value = Run(), [Box(value), {"a": {"b": {"c": [value, TEXT]}}}]
    assert run.recorded(value) == run.recorded(value) == values.encode(value)


def test_no_secret_beside_a_large_value_is_stored():
    for secret, form in corpus.FORMS:
        if type(filled := corpus.filled(form, secret)) is not str:
            beside = filled | {"text": TEXT} if type(filled) is dict else [filled, TEXT]
            for value in (Box(beside), Box(filled, TEXT)):
                stored = str(Run().recorded([value]))
                assert secret[-6:] not in stored and secret[:6] not in stored, form


def test_a_shared_value_is_spooled_once_and_again_when_it_changes():
    run, pages = Run(), [dict(page) for page in PAGES]
    boxes = [Box({"number": number, "pages": pages}) for number in range(50)]
    assert run.recorded(boxes) == values.encode(boxes)
    assert run.spooled < 2 * len(orjson.dumps(pages))
    pages[3]["text"] = "changed"
    assert run.recorded(boxes)[-1]["content"]["pages"][3] == {"text": "changed"}


def test_a_cycle_beside_a_large_value_ends():
    box = Box(PAGES)
    box.label = [box]
    assert '"cycle"' in orjson.dumps(Run().recorded([box])).decode()


@pytest.mark.parametrize(("shared", "is_cut"), [(TEXT, False), (TEXT[:8000], True)], ids=["long", "short"])
def test_a_value_counts_once_towards_the_limit_only_if_it_is_sent_once(monkeypatch, shared, is_cut):
    run = Run()
    run.recorded(shared)
    monkeypatch.setattr(budget, "MAX_SIZE", 200_000)
    assert ('"cut"' in orjson.dumps(run.recorded([Box(shared) for _ in range(50)])).decode()) == is_cut


def test_a_payload_that_holds_a_value_many_times_is_never_written_out(monkeypatch):
    monkeypatch.setattr(payload_expansion, "_MOST_FILLED_IN", 2 * len(TEXT))
    run = Run()
    boxes = [Box(TEXT, number) for number in range(50)]
    assert run.recorded(boxes) == values.encode(boxes)
    assert sum(len(text) for _, text in run.texts.large[1:]) < 4 * len(TEXT)
