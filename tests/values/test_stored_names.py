"""Recordings name classes of flightreel's own, so those names outlive any move."""

import pytest

from flightreel import values
from flightreel.calls import Rejected
from flightreel.integrations.graph_tool import BadArguments, GraphPaused
from flightreel.integrations.http.exchange import HttpError
from flightreel.integrations.langchain.tools import ToolError
from flightreel.integrations.langgraph.users import User
from flightreel.values.names import find_class

STORED = {
    "flightreel.calls.call:Rejected": Rejected,
    "flightreel.graph_tool:BadArguments": BadArguments,
    "flightreel.graph_tool:GraphPaused": GraphPaused,
    "flightreel.integrations.http.exchange:HttpError": HttpError,
    "flightreel.integrations.langchain.tools:ToolError": ToolError,
    "flightreel.integrations.langgraph.users:User": User,
}


@pytest.mark.parametrize(("name", "cls"), STORED.items())
def test_a_class_is_written_and_read_under_the_name_that_0_1_gave_it(name, cls):
    assert (values.type_name(cls), find_class(name)) == (name, cls)


@pytest.mark.slow
def test_an_error_that_has_moved_is_raised_again_as_itself():
    stored = values.encode(GraphPaused("billing", ["Sure?"]))

    assert "flightreel.graph_tool:GraphPaused" in str(stored)
    assert values.decode(stored).questions == ["Sure?"]
