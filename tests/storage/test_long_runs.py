"""The steps of a long run are kept between reads, but never past a change."""

from flightreel_collector.runs import runs
from flightreel_collector.storage import tables
from tests.storage.spans import Trace, expire, send, start_record


def test_a_long_run_is_read_again_only_when_it_has_changed(collector):
    trace = Trace()
    root = trace.step("loop", end=999)
    nodes = [trace.step("tick", root, at, at + 1) for at in range(1, 300)]
    send(collector, start_record(root), *nodes[:-1])

    first = runs.all_steps(collector, trace.id)[0]
    assert first.status == "running" and runs.all_steps(collector, trace.id)[0] is first

    with collector.db.write() as connection:
        connection.execute(tables.runs.update().values(seen_ns=0))
    assert runs.all_steps(collector, trace.id)[0].status == "unfinished"

    send(collector, nodes[-1])
    assert len(runs.all_steps(collector, trace.id)) == 300

    expire(collector, trace.id)
    send(collector, start_record(root), *nodes[:200])
    send(collector, nodes[200])
    assert len(runs.all_steps(collector, trace.id)) == 202
