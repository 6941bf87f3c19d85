import pytest

from flightreel_collector.runs import runs
from tests.storage.spans import Trace, send


@pytest.mark.parametrize("name", ["a\0b", "long" * 100])
def test_a_replay_is_given_a_name_that_no_column_holds(collector, name):
    trace = Trace()
    root = trace.step("support")
    send(collector, root, node := trace.step(name, root, start=1))
    assert [step.name for step in runs.recording(collector, trace.id).steps] == ["support", name]
    assert runs.get_step(collector, trace.id, node.span_id.hex()).name == name
