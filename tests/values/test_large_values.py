"""Large values are set apart as they are sent, and put back as they are read."""

import random

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flightreel.schema.large_values import LargeValues, among
from flightreel.values import splitting
from flightreel.values.splitting import PART, Splitter

JSON = st.recursive(
    st.none() | st.integers(0, 9) | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=8) | st.dictionaries(st.text("ab", max_size=4), inner, max_size=8),
    max_leaves=40,
)


def ref(name):
    return {"$type": "ref", "$value": name}


def whole(payload, **texts):
    texts = {name: text if type(text) is str else orjson.dumps(text).decode() for name, text in texts.items()}
    return LargeValues(among(texts)).in_each([[payload]])[0][0]


def documents(count):
    chance = random.Random(1)
    return [{"id": n, "text": chance.randbytes(chance.randrange(50, 900)).hex()} for n in range(count)]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(JSON, st.integers(0, 200))
def test_what_is_split_comes_back_as_it_was(json, limit):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(splitting, "PART", 24)
        splitter = Splitter(limit)
        outlines = [orjson.loads(splitter.value(json))]
        splitter.limit = max(limit, 100)  # an outline's own references must fit
        outlines.append(splitter.outline(json))
    texts = {name: text.decode() for name, text in splitter.new}
    assert orjson.dumps(whole(outlines, **texts)) == orjson.dumps([json, json])


@pytest.mark.parametrize(
    "change",
    [
        lambda items: [*items, "new"],
        lambda items: items[3:],
        lambda items: [*items[:400], "new", *items[401:]],
    ],
)
@pytest.mark.parametrize("form", [list, lambda items: {str(item)[:12]: item for item in items}])
def test_a_changed_list_or_object_shares_its_other_parts(change, form):
    splitter, items = Splitter(PART), documents(1000)
    splitter.value(form(items))
    splitter.new.clear()
    splitter.value(form(change(items)))
    assert 0 < sum(len(text) for _, text in splitter.new) < len(orjson.dumps(items)) / 8


def test_each_value_is_fetched_once_and_is_one_object():
    asked = []
    texts = among({"outer": orjson.dumps([ref("inner"), 1]).decode(), "inner": '{"a": [1]}'})
    large = LargeValues(lambda hashes: asked.extend(hashes) or texts(hashes))
    (first,), (second,) = large.in_each([[ref("outer")], [{"again": ref("inner")}]])
    ((third,),) = large.in_each([[ref("outer")]])
    assert first == [{"a": [1]}, 1]
    assert first is third
    assert first[0] is second["again"]
    assert sorted(asked) == ["inner", "outer"]


@pytest.mark.parametrize("kept", [[1], {"a": 1}])
def test_a_missing_part_costs_the_whole_and_leaves_no_silent_gap(kept):
    parts = {"$type": "joined", "$value": [ref("here"), ref("gone"), type(kept)()]}
    assert whole(ref("all"), all=parts, here=kept) == {
        "$type": "cut",
        "$value": "a large value that has not arrived",
    }


def test_a_value_that_refers_to_itself_is_cut():
    assert [each["$type"] for each in whole(ref("a"), a=[ref("a"), ref("a")])] == ["cut", "cut"]


def test_references_that_multiply_are_cut():
    texts = {f"v{n}": [ref(f"v{n + 1}")] * 10 for n in range(12)} | {"v12": '"' + "x" * 1000 + '"'}
    found = whole(ref("v0"), **texts)
    assert found[-1]["$type"] == "cut"


@pytest.mark.parametrize("levels", [300, 2000])
def test_a_chain_of_references_is_cut_where_it_could_not_be_served(levels):
    found = whole(ref("v0"), **{f"v{n}": [ref(f"v{n + 1}")] for n in range(levels)})
    assert b'"cut"' in orjson.dumps(found)


def test_a_value_that_was_shortened_on_the_way_is_cut():
    assert whole([ref("a")], a='["lorem ip') == [{"$type": "cut", "$value": '["lorem ip'}]
