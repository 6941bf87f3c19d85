"""What is restored with no registration: the application's plain classes and scalars, and data frames."""

import datetime as dt
import decimal
import socket
import threading
import uuid

import orjson
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

from flightreel import values
from flightreel.values import frame_codecs


def restored(value):
    return values.decode(orjson.loads(values.dumps(value)))


SCALARS = [
    ("A-1",), (7,), (2**70,), (1.5,), (b"\xff",), (decimal.Decimal("1.50"),),
    (uuid.UUID(int=5), "00" * 15 + "05"),
    (dt.date(2026, 3, 1), 2026, 3, 1), (dt.timedelta(2), 2), (dt.time(9, 30), 9, 30),
    (dt.datetime(2026, 3, 1, 9, tzinfo=dt.UTC), 2026, 3, 1, 9, 0, 0, 0, dt.UTC),
]  # fmt: skip


@pytest.mark.parametrize("case", SCALARS, ids=repr)
def test_a_subclass_of_a_scalar_keeps_its_class(case):
    plain, *arguments = case
    cls = type(f"Own{uuid.uuid4().hex}", (type(plain),), {"__module__": __name__})
    back = restored(cls(*arguments or [plain]))
    assert (type(back), back) == (cls, plain)


class Price(float):
    def __new__(cls, amount, currency):
        price = super().__new__(cls, amount)
        price.currency = currency
        return price


class Word(str):
    pass


def test_a_scalar_keeps_its_attributes_and_its_secrecy():
    back = restored(Price(1.5, "EUR"))
    assert (back, back.currency) == (1.5, "EUR")
    assert b"hunter2" not in values.dumps({"password": Word("hunter2"), "note": Word("password=hunter2")})


class Basket:
    def __init__(self, *items):
        self.items = list(items)

    def total(self):
        return decimal.Decimal(sum(self.items))


class Account:
    def __init__(self):
        self.name, self.password = "ann", "hunter2"


class Client:
    def __init__(self):
        self.host = "db"

    def fetch(self):
        return socket.gethostbyname(self.host)


def test_a_plain_class_is_data():
    assert restored({"basket": Basket(1, 2)})["basket"].total() == 3
    assert vars(restored(Account())) == {"name": "ann", "password": values.MASK}


@pytest.mark.parametrize("live", [Client(), Basket(threading.Lock()), Basket({"api_key": "abc"})])
def test_an_object_that_reaches_outside_or_holds_what_does_is_opaque(live):
    assert values.lossy_paths(values.encode(live)) == [("", "opaque")]


WHEN = dt.datetime(2026, 3, 1, 9, 30)
FRAME = pd.DataFrame(
    {
        "n": [1, 2],
        "price": [1.5, float("nan")],
        "count": pd.array([1, None], dtype="Int64"),
        "name": ["tea", None],
        "paid": [True, False],
        "size": pd.Categorical(["s", None], ["s", "l"], ordered=True),
        "at": pd.to_datetime(["2026-03-01 09:30:00.000000001", None]),
        "local": pd.to_datetime([WHEN, WHEN]).tz_localize("Europe/Paris"),
        "wait": pd.to_timedelta([90, None], unit="s"),
        "any": [decimal.Decimal("1.5"), pd.NA],
    }
)


@pytest.mark.parametrize(
    "frame",
    [
        FRAME,
        FRAME[:0],
        FRAME.set_index("name"),
        FRAME.set_index(["n", "paid"]),
        pd.DataFrame([[1, 2]]),
        pd.DataFrame(),
    ],
)
def test_a_pandas_frame_is_restored(frame):
    assert_frame_equal(restored(frame), frame)


def test_series_and_polars_frames_are_restored():
    assert_series_equal(restored(FRAME["at"]), FRAME["at"])
    frame = pl.DataFrame(
        {
            "n": pl.Series([1, None], dtype=pl.Int8),
            "at": pl.Series([WHEN, None]).dt.replace_time_zone("Europe/Paris"),
            "price": [decimal.Decimal("1.50"), None],
            "tags": [["a"], []],
            "size": pl.Series(["s", "l"], dtype=pl.Enum(["s", "l"])),
            "pair": pl.Series([[1, 2], [3, 4]], dtype=pl.Array(pl.Int64, 2)),
            "who": [{"name": "ann"}, None],
        }
    )
    back = restored(frame)
    assert back.equals(frame) and back.schema == frame.schema
    assert restored(frame["tags"]).equals(frame["tags"])


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_is_masked_by_column_and_cut_when_large(library):
    assert b"hunter2" not in values.dumps(library.DataFrame({"name": ["ann"], "password": ["hunter2"]}))
    large = library.DataFrame({"n": range(frame_codecs.MAX_CELLS + 1)})
    assert values.encode(large) == {"$type": "cut"}
