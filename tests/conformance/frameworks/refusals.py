from contextlib import contextmanager

import pytest

import flightreel


@flightreel.graph
def settle(order: str) -> str:
    return order


@contextmanager
def refused_as_tool():
    with pytest.raises(TypeError, match=r"cannot take flightreel.as_tool\(settle\).*an ordinary tool"):
        yield flightreel.as_tool(settle)
