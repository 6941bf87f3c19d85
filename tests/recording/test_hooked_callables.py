import json
from importlib.util import find_spec
from pathlib import Path

from tests.support.processes import python


def test_every_hooked_callable_copies_pickles_and_reads_as_it_did_before():
    """Generated from `BUILTIN`, so it covers each integration whose library is installed."""
    found = json.loads(python(Path(__file__).with_name("hooked_callables.py"), check=True).stdout)
    assert found["changes"] == []
    assert found["hooked"] > 50
    assert {"langgraph.pregel", "langchain_core.retrievers", "httpx"} <= set(found["libraries"])
    assert ("agents" in found["libraries"]) == bool(find_spec("agents"))
