import json
from pathlib import Path

from tests.support.processes import python


def test_every_hooked_callable_copies_pickles_and_reads_as_it_did_before():
    """Generated from `BUILTIN`, so it covers each integration whose library is installed."""
    found = json.loads(python(Path(__file__).with_name("hooked_callables.py")).stdout)
    assert found["changes"] == []
    assert found["hooked"] > 50
    assert {"langgraph.pregel", "langchain_core.retrievers", "agents", "httpx"} <= set(found["libraries"])
