import copy
import itertools
import sys
import threading
from collections.abc import Iterable

import orjson
import pytest
from pydantic import BaseModel, SecretStr

from flightreel import values
from flightreel.values import budget
from tests.support.processes import python
from tests.values.samples import Tree, restored


class Link:
    __slots__ = ("label", "next")


def test_a_cycle_is_marked_and_other_fields_are_kept():
    mapping, tree, link = {"label": 1}, Tree(1), Link()
    mapping["next"], tree.children, link.label, link.next = mapping, [tree], 1, link
    for value, path in ((mapping, "next"), (tree, "children[0]"), (link, "next")):
        json = values.encode(value)
        assert (json["label"], values.lossy_paths(json)) == (1, [(path, "cycle")])


def test_a_value_held_twice_is_no_cycle():
    shared = [1]
    assert values.encode([shared, shared]) == [[1], [1]]


def test_objects_that_all_refer_to_each_other_are_each_written_once():
    trees = [Tree(number) for number in range(30)]
    for tree in trees:
        tree.children = list(trees)
    assert values.dumps(trees[0]).count(b"label") == 30


def test_iterators_are_never_advanced():
    class Feed(BaseModel):
        numbers: Iterable[int]

    counter, feed = itertools.count(), Feed(numbers=(n for n in range(3)))
    assert values.lossy_paths(values.encode([counter, feed])) == [
        ("[0]", "opaque"),
        ("[1].numbers", "opaque"),
    ]
    assert (next(counter), list(feed.numbers)) == (0, [0, 1, 2])


def test_no_code_of_a_live_object_runs():
    touched = []

    class Touchy:
        def __getattribute__(self, name):
            touched.append(name)

        def __repr__(self):
            touched.append("repr")

    assert (values.encode(Touchy())["$type"], touched) == ("opaque", [])


@pytest.mark.parametrize(
    "use",
    [lambda x: x.acquire(), str, len, list, lambda x: x[0], lambda x: x + 1, lambda x: f"{x}", lambda x: x()],
)
def test_an_opaque_object_raises_on_first_use(use):
    state = copy.deepcopy(restored({"lock": threading.Lock()}))
    with pytest.raises(values.UnavailableValue, match=r"`lock` was a live _thread:lock.*replay_context"):
        use(state["lock"])


def test_stand_ins_are_told_from_the_real_things():
    live = {"password": "x", "key": SecretStr("x"), "lock": threading.Lock(), "note": "use password=abc123"}
    assert values.stand_ins(live) == []
    back = restored(live)
    assert values.stand_ins(back) == [
        ("password", "masked"),
        ("key", "masked"),
        ("lock", "opaque"),
        ("note", "masked"),
    ]
    assert values.encode(back) == values.encode(live)


def test_a_large_image_is_kept_whole():
    image = bytes(range(256)) * 20_000
    assert restored({"image": image}) == {"image": image}


def test_an_oversized_value_is_cut_and_its_neighbours_are_kept(monkeypatch):
    monkeypatch.setattr(budget, "MAX_SIZE", 10_000)
    json = values.encode(
        {"text": "x " * 6000, "list": [0] * 1000, "sum": ["a " * 4000, "b " * 2000], "small": 1}
    )
    assert values.lossy_paths(json) == [("text", "cut"), ("list", "cut"), ("sum[1]", "cut")]
    assert (json["small"], json["sum"][0], json["text"]["size"]) == (1, "a " * 4000, 12_000)


def test_a_value_that_doubles_at_every_level_is_cut(monkeypatch):
    monkeypatch.setattr(budget, "MAX_SIZE", 10_000)
    value = [1]
    for _ in range(80):
        value = [value, value]
    assert len(values.dumps(value)) < 20_000


@pytest.mark.parametrize("wrap", [lambda x: [x], lambda x: (x,), lambda x: {1: x}, Tree])
def test_deep_nesting_is_cut_where_parsers_still_read_it(wrap):
    value = 1
    for _ in range(2000):
        value = wrap(value)
    json = orjson.loads(values.dumps(value))
    assert {kind for _, kind in values.lossy_paths(json)} == {"cut"}
    values.decode(json)


@pytest.mark.parametrize(
    "name", ["os.system", "os:system", "subprocess:Popen", "builtins:eval", "this:s", "builtins:type"]
)
def test_a_payload_that_names_code_is_only_data(name, tmp_path):
    command = f"touch {tmp_path}/ran"
    with pytest.raises(values.UnknownType, match=f"job: .*{name}"):
        values.decode({"job": {"$type": name, "$value": command, "args": [command]}})
    assert not list(tmp_path.iterdir()) and "this" not in sys.modules


@pytest.mark.parametrize(
    "json",
    [{"$type": "date", "$value": "soon"}, {"$type": "tuple"}, {"$type": 1}, {"$type": "set", "$value": [[]]}],
)
def test_a_malformed_tag_is_refused_by_path(json):
    with pytest.raises(values.InvalidValue) as refusal:
        values.decode({"a": [json]})
    assert refusal.value.path == "a[0]"


def test_a_script_names_its_classes_as_its_importer_would_and_loads_no_pydantic(tmp_path):
    (tmp_path / "shop.py").write_text(
        "import dataclasses, sys\nfrom flightreel import values\n"
        "@dataclasses.dataclass\nclass Order:\n    id: int\n"
        "json = values.encode(Order(1))\nprint(json['$type'], values.decode(json), 'pydantic' in sys.modules)"
    )
    assert python(tmp_path / "shop.py", check=True).stdout == "shop:Order Order(id=1) False\n"
