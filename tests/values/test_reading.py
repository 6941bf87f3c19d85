import datetime as dt
from decimal import Decimal
from uuid import uuid4
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, ToolMessage

from flightreel import values
from flightreel.values import paths
from flightreel.values.diff import Change, diff
from flightreel.values.stable import stable, volatile
from tests.values.samples import Basket, Item

START = dt.datetime(2026, 3, 1, 9, 0, 20, 250_000, tzinfo=dt.UTC)
WINDOW = (int(START.timestamp() * 1e9), int((START.timestamp() + 5) * 1e9))


@given(st.lists(st.text(max_size=4) | st.integers(-9, 9), max_size=4))
def test_any_path_can_be_written_and_read(parts):
    assert paths.split(paths.join(tuple(parts))) == tuple(parts)


def test_paths_pass_through_tags_and_leave_the_original_alone():
    json = values.encode({"pair": (1, Basket(items=[Item(name="tea")]))})
    edited = paths.set(json, "pair[-1].items[0].name", "rice")
    assert values.decode(edited)["pair"][1].items[0].name == "rice"
    assert paths.get(json, "pair[1].items[0].name") == "tea"


@pytest.mark.parametrize(
    ("path", "cause"), [("a[2]", "`a` is a list of 1"), ("b.c", "the value has a"), ("a..b", "is not a path")]
)
def test_a_wrong_path_says_why(path, cause):
    with pytest.raises(values.InvalidValue, match=cause):
        paths.get({"a": [1]}, path)


def test_untagged_json_reads_as_people_expect():
    json = values.encode(
        {"item": Item(name="tea"), "by_id": {1: (2,)}, "day": START.date(), "live": object()}
    )
    assert values.untagged(json) == {
        "item": {"name": "tea", "quantity": 1, "price": "0", "size": "small"},
        "by_id": {"1": [2]},
        "day": "2026-03-01",
        "live": "[opaque builtins:object]",
    }


def test_changes_are_listed_by_path():
    before = {"log": ["a", "c"], "flag": 1, "gone": None, "pair": (1, 2), "price": Decimal(1), "same": 1}
    after = {"log": ["a", "b", "c"], "flag": True, "pair": (1, 3), "price": Decimal(2), "same": 1.0}
    assert diff(values.encode(before), values.encode(after)) == [
        Change("log[1]", None, "b", "added"),
        Change("flag", 1, True),
        Change("gone", None, None, "removed"),
        Change("pair[1]", 2, 3),
        Change("price", values.encode(Decimal(1)), values.encode(Decimal(2))),
    ]


def conversation(first, second, answered):
    calls = [{"name": "f", "args": {"id": 7}, "id": call} for call in (first, second)]
    asked = AIMessage("", id=str(uuid4()), tool_calls=calls, response_metadata={"request": first})
    return stable(values.encode([asked, ToolMessage("ok", id=str(uuid4()), tool_call_id=answered)]))


def test_generated_ids_do_not_differ_but_what_they_link_does():
    assert conversation("a", "b", "a") == conversation("x", "y", "x") != conversation("x", "y", "y")


def test_an_order_id_counts_unless_it_is_known_to_be_fresh():
    one, other = ({"id": str(uuid4())} for _ in range(2))
    assert stable(one) != stable(other)
    assert stable(one, keep=()) == stable(other, keep=())
    assert stable(one, keep=volatile(other)) != stable(other, keep=volatile(other))


@pytest.mark.parametrize(
    "show",
    [
        lambda now: now,
        lambda now: f"It is {now.isoformat()}.",
        lambda now: f"It is {now:%Y-%m-%d %H:%M:%S}",
        lambda now: f"at {now:%H:%M:%S}",
        lambda now: str(now.astimezone(dt.timezone(dt.timedelta(hours=8))).replace(tzinfo=None)),
        lambda now: f"{now.astimezone(ZoneInfo('Asia/Kathmandu')):%Y-%m-%d %H:%M:%S}",
        lambda now: f"Domingo {now.astimezone(ZoneInfo('Europe/Madrid')):%d/%m/%Y %H:%M:%S %Z}",
        lambda now: f"{now.astimezone(ZoneInfo('America/Sao_Paulo')):%A %H:%M:%S %Z}",
        lambda now: now.timestamp(),
        lambda now: int(now.timestamp() * 1e9),
    ],
)
def test_only_times_within_the_run_read_the_same(show):
    start, during, later = (
        stable(values.encode(show(START + dt.timedelta(seconds=s))), WINDOW) for s in (0, 3, 60)
    )
    assert start == during != later


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2026-03-01 10:00:21", "2026-03-01 11:00:21"),
        ("10:00:21 CET", "10:15:21 CET"),
        ("2026-02-27 10:00:21", "2026-02-27 10:00:23"),
        ("The scene starts at 00:15:21", "The scene starts at 00:15:23"),
    ],
)
def test_times_that_no_one_clock_showed_during_the_run_still_differ(one, other):
    assert stable(one, WINDOW, utc_offset=0) != stable(other, WINDOW, utc_offset=0)
