"""A person edits tagged JSON, so any of it can be read, and is restored or refused with a reason."""

import collections
import datetime as dt
import ipaddress
import pathlib
import random
import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import numpy
import orjson
import pandas
import pydantic
import pytest
from langchain_core.messages import AIMessage
from langgraph.types import Command, Send

from flightreel import values
from flightreel.values.diff import diff
from flightreel.values.reading import losses_in
from flightreel.values.stable import stable
from tests.support.mutating import ROUNDS, mutated
from tests.values.samples import Access, Basket, Item, Pair, Size

SAMPLES = {
    "containers": [
        (1, {2}),
        {(1, 2): b"\xff", "$type": 1},
        collections.deque([1], 2),
        collections.Counter("a"),
    ],
    "scalars": [Decimal("1.5"), Fraction(1, 3), 2**70, float("inf"), 1j, "\ud83d", UUID(int=5), range(3)],
    "times": [dt.datetime(2026, 3, 1, tzinfo=dt.UTC), dt.date(2026, 3, 1), dt.time(9), dt.timedelta(1)],
    "others": [pathlib.PurePosixPath("a"), re.compile("a"), ipaddress.ip_address("::1"), KeyError("a")],
    "classes": [Basket(items=[Item(name="tea")]), Pair(Size.BOXED, Access.READ | Access.WRITE)],
    "messages": [AIMessage("a", id="1", tool_calls=[{"name": "a", "args": {}, "id": "2"}])],
    "commands": [Command(update={"a": 1}, goto=[Send("a", {})])],
    "arrays": [numpy.eye(2), pandas.DataFrame({"a": [1, 2], "b": ["x", None]})],
    "losses": [{"password": "tiger-lily-88"}, pydantic.SecretStr("rose-hip-77"), object(), (object(),)],
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_damaged_json_is_read_and_is_restored_or_refused(kind):
    whole, chance = orjson.loads(values.dumps(SAMPLES[kind])), random.Random(0)

    for _ in range(200 * ROUNDS):
        json = mutated(whole, chance)
        orjson.dumps([values.untagged(json), values.lossy_paths(json), stable(json)])
        assert bool(losses_in(json)) == bool(values.lossy_paths(json)), json
        assert not diff(json, json)
        diff(whole, json)
        with suppress(values.InvalidValue, values.UnknownType):
            values.dumps(values.decode(json))
