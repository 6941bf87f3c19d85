import collections
import dataclasses
import datetime as dt
import ipaddress
import pathlib
import re
import types
from decimal import Decimal
from fractions import Fraction
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import httpx
import httpx2
import numpy
import openai
import orjson
import pydantic
import pytest
import requests
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, RemoveMessage, ToolMessage
from langgraph.types import Command, Interrupt, Overwrite, Send

from flightreel import values
from tests.values.samples import Access, Basket, Box, Doubling, Item, Pair, Point, Size, Tree, restored

PARIS = ZoneInfo("Europe/Paris")

text = st.text(st.characters(), max_size=8) | st.sampled_from(["$type", "$value", "\x00", "\ud83d", "ref"])
hashable = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    text,
    st.binary(max_size=8),
    st.decimals(allow_nan=False),
    st.uuids(),
    st.dates(),
    st.timedeltas(),
    st.sampled_from(Size),
    st.builds(Point, st.integers()),
)
leaves = (
    hashable
    | st.floats()
    | st.complex_numbers()
    | st.times()
    | st.datetimes(timezones=st.sampled_from([None, dt.UTC, PARIS]))
)
anything = st.recursive(
    leaves,
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        st.dictionaries(hashable | st.tuples(hashable), inner, max_size=3),
        st.dictionaries(text, inner, max_size=3),
        st.frozensets(hashable, max_size=1),
        st.builds(Tree, inner),
        st.builds(Pair, inner, inner),
        st.builds(Box, content=inner),
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(anything)
def test_any_nesting_of_supported_values_is_restored_exactly(value):
    def exact(value):  # unlike `==`, it tells 1 from True and sees NaN; `fold` only counts through the offset
        return repr(value).replace(", fold=1", "")

    # A short text can happen to be the name of a secret.
    assume(all(kind != "masked" for _, kind in values.lossy_paths(values.encode(value))))
    back = restored(value)
    assert exact(back) == exact(value)
    assert values.encode(back) == values.encode(value)


@given(
    st.recursive(
        st.none() | st.integers(-99, 99) | st.text("abc中 "),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("ab$"), inner),
        max_leaves=8,
    )
)
def test_plain_json_stays_plain(value):
    assert values.encode(value) == value


@attrs.define
class Parcel:
    weight: int


class Tags(list):
    pass


@pytest.mark.parametrize(
    "value",
    [
        {1: "number", "1": "text", (1, 2): "tuple", UUID(int=5): "uuid", Size.LARGE: "enum"},
        {"$type": "decimal", "$value": "not one"},
        {3, 1, 2},
        Access.READ | Access.WRITE,
        bytearray(b"\xff\x00"),
        range(1, 9, 2),
        Fraction(1, 3),
        pathlib.Path("a/b"),
        pathlib.PureWindowsPath("C:/a"),
        re.compile("a+", re.IGNORECASE),
        ipaddress.ip_address("192.0.2.1"),
        pydantic.HttpUrl("https://example.com/a"),
        collections.OrderedDict(b=1, a=2),
        collections.Counter("aab"),
        collections.deque([1, 2], maxlen=3),
        collections.defaultdict(list, a=[1]),
        collections.ChainMap({"a": 1}, {"b": 2}),
        types.MappingProxyType({"a": 1}),
        types.SimpleNamespace(a=(1,)),
        Tags(["a"]),
        Parcel(3),
        Basket(items=[Item(name="tea", price=Decimal("1.50"))]),
        pydantic.RootModel[list[int]]([1]),
        Document("text", metadata={"page": 1}),
        HumanMessage(""),
        AIMessageChunk("a", tool_call_chunks=[{"name": "f", "args": "{", "id": "1", "index": 0}]),
        ToolMessage("no", tool_call_id="1", status="error", artifact=[]),
        RemoveMessage(id="1"),
        Command(goto=[Send("a", {"x": (1,)})], update={"log": Overwrite([1])}, graph=Command.PARENT),
        Interrupt({"ask": 1}, id="abc"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_keeps_its_class(value):
    back = restored(value)
    assert back == value
    assert isinstance(value, type(back)) and type(back).__name__ in type(value).__name__


@pytest.mark.parametrize("number", [2**53 + 1, -(2**70), 10**5000, float("nan"), float("-inf")], ids=range(5))
def test_numbers_that_browsers_would_round_travel_as_text(number):
    assert isinstance(values.encode(number)["$value"], str)
    assert restored(number) == number or number != number


def test_a_repeated_hour_keeps_its_offset_and_zone():
    back = restored(dt.datetime(2026, 10, 25, 2, 30, tzinfo=PARIS, fold=1))
    assert (back.tzinfo, back.utcoffset()) == (PARIS, dt.timedelta(hours=1))


@pytest.mark.parametrize(
    "array",
    [
        numpy.array([[0.1, numpy.nan], [2, 3]], dtype="float32").T,
        numpy.array([2**63 - 1]),
        numpy.array(["a", "中文"]),
        numpy.array(["2026-01-01"], dtype="datetime64[ns]"),
        numpy.array([Decimal(1), None], dtype=object),
        numpy.zeros((0, 3)),
        numpy.arange(30_000, dtype=">i4").reshape(100, 300).T,
        numpy.full(20_000, numpy.nan, dtype="float16"),
        numpy.zeros(20_000, dtype=bool),
        numpy.float64(1.5),
        numpy.bool_(True),
    ],
    ids=lambda array: str(array.dtype),
)
def test_numpy_values_keep_type_dtype_and_shape(array):
    back = restored(array)
    assert type(back) is type(array)
    numpy.testing.assert_array_equal(back, array, strict=True)


def test_a_model_is_restored_without_validating_again():
    model = Doubling(amount=2, colour="red", **{"odd key": 1})
    model._note = "kept"
    back = restored(model)
    assert (back.amount, back.colour, back._note, back) == (4, "red", "kept", model)


def test_a_model_remembers_which_fields_were_set():
    assert restored(Item(name="tea", quantity=1)).model_fields_set == {"name", "quantity"}
    edited = values.encode(Item(name="tea")) | {"quantity": 5}
    assert values.decode(edited).model_dump(exclude_unset=True) == {"name": "tea", "quantity": 5}


def test_a_message_shows_only_what_it_holds():
    message = AIMessage("hi", id="1")
    assert values.encode(message) == {
        "$type": "langchain_core.messages.ai:AIMessage",
        "content": "hi",
        "type": "ai",
        "id": "1",
    }
    assert type(values.encode(message.text)) is str


def test_a_class_that_gained_a_field_with_a_default_still_loads():
    assert values.decode({"$type": values.type_name(Item), "name": "tea", "dropped": 1}) == Item(name="tea")
    assert values.decode({"$type": values.type_name(Tree), "label": 1}) == Tree(1)
    assert values.decode({"$type": values.type_name(Pair), "left": 1}) == Pair(1)


def test_a_class_that_gained_a_required_field_is_refused_by_path():
    with pytest.raises(values.InvalidValue, match=r"items\[0\].name: is missing"):
        values.decode({"items": [{"$type": values.type_name(Item)}]})


def test_a_class_made_inside_a_function_is_found():
    @dataclasses.dataclass
    class Local:
        x: int

    assert restored(Local(1)) == Local(1)


class Cart:
    def __init__(self, owner):
        self.owner, self._lines = owner, [Point(1)]


def test_a_registered_class_is_restored_from_its_attributes():
    assert values.encode(Cart("ann"))["$type"] == "opaque"
    values.configure(types=[Cart])
    assert vars(restored(Cart("ann"))) == {"owner": "ann", "_lines": [Point(1)]}


def test_a_registered_codec_decides_what_is_kept():
    values.configure(types=[(Cart, lambda cart: cart.owner, Cart)])
    assert values.encode(Cart("ann"))["$value"] == "ann"
    assert restored(Cart("ann")).owner == "ann"


class OutOfStock(Exception):
    def __init__(self, *, item, left):
        super().__init__(f"only {left} of {item}")
        self.left = left


def raised(action):
    with pytest.raises(Exception) as caught:
        action()
    return caught.value


@pytest.mark.parametrize(
    "error",
    [
        KeyError("order_id"),
        OutOfStock(item="tea", left=2),
        FileNotFoundError(2, "No such file", "a.txt"),
        ExceptionGroup("two", [ValueError(1), KeyError(2)]),
        raised(lambda: b"\xff".decode()),
        raised(lambda: orjson.loads("{")),
        raised(lambda: Item(name="tea", quantity=0)),
        openai.APITimeoutError(httpx2.Request("GET", "http://127.0.0.1/")),
    ],
    ids=lambda error: type(error).__name__,
)
def test_an_exception_keeps_its_class_and_text(error):
    back = restored(error)
    assert (type(back), str(back)) == (type(error), str(error))


def test_an_http_error_keeps_its_response_but_no_credentials():
    def response(library):
        request = library.Request("POST", "http://127.0.0.1/v1", headers={"x-odd": "hidden"})
        return library.Response(
            429, json={"wait": 3}, headers={"retry-after": "3", "set-cookie": "hidden"}, request=request
        )

    plain = requests.Response()
    plain.status_code, plain._content, plain.headers["Retry-After"] = 429, b'{"wait": 3}', "3"
    for error in (
        openai.RateLimitError("slow down", response=response(httpx2), body=None),
        raised(response(httpx).raise_for_status),
        raised(plain.raise_for_status),
    ):
        back = restored(error)
        assert (type(back), str(back)) == (type(error), str(error))
        assert (back.response.status_code, back.response.json(), back.response.headers["retry-after"]) == (
            429,
            {"wait": 3},
            "3",
        )
        assert b"hidden" not in values.dumps(error)
