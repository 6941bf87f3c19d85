"""Reading does no more work than its answer needs, and refuses no filter for its size."""

from contextlib import contextmanager

import pytest
from sqlalchemy import event, select

from flightreel_collector.errors import Unavailable
from flightreel_collector.insights import activity, failures, outcomes, threads
from flightreel_collector.runs import matching, paths, runs, search
from flightreel_collector.runs.filters import RunFilters
from flightreel_collector.storage import tables
from tests.storage.spans import Trace, found, send

PHRASE = RunFilters(q='"red fox"')


def store(collector, texts, **more):
    spans = [Trace().step("support", input=text, thread=f"t{at}", **more) for at, text in enumerate(texts)]
    send(collector, *spans)
    return [span.trace_id.hex() for span in spans]


@contextmanager
def statements(collector):
    seen = []

    def note(connection, cursor, statement, *_):
        seen.append(statement)

    event.listen(collector.db.engine, "before_cursor_execute", note)
    yield seen
    event.remove(collector.db.engine, "before_cursor_execute", note)


@pytest.fixture
def read(monkeypatch):
    """The runs whose text was read."""
    ids, small_runs = [], search.small_runs
    monkeypatch.setattr(search, "small_runs", lambda db, some: ids.extend(some) or small_runs(db, some))
    return ids


@pytest.mark.parametrize("size", [320, pytest.param(10_200, marks=pytest.mark.slow)])
def test_figures_count_exactly_the_true_matches_and_read_each_run_once(collector, read, size):
    store(collector, ["red fox", "fox red"] * (size // 2), graph_module="app")
    store(collector, ["red fox", "fox red"], error=ValueError())

    assert [group.count for group in failures.list_failures(collector, PHRASE).items] == [1]
    assert len(read) == 2
    for _ in range(2):
        assert activity.activity(collector, PHRASE).total.runs == size // 2 + 1
    assert len(read) == size + 2
    assert len(threads.list_threads(collector, PHRASE.q).items) == 50
    assert len(paths.recorded_paths(collector, PHRASE, joined=False)) == 1


def test_a_run_that_gains_the_phrase_is_counted_from_then_on(collector):
    trace = Trace()
    root = trace.step("support", input="fox red")
    send(collector, root)
    assert activity.activity(collector, PHRASE).total.runs == 0
    send(collector, trace.step("answer", root, input="red fox"))
    assert activity.activity(collector, PHRASE).total.runs == 1


def test_long_checks_leave_connections_for_ingest(collector, monkeypatch):
    store(collector, ["red fox"] * 3)
    monkeypatch.setattr(matching, "_LONG_CHECK", 3)
    monkeypatch.setattr(matching, "_LONG_CHECKS_AT_ONCE", 1)
    with collector.shared(matching._Verdicts).checking(3), pytest.raises(Unavailable, match="other searches"):
        activity.activity(collector, PHRASE)
    assert activity.activity(collector, PHRASE).total.runs == 3


def test_a_batch_reads_only_as_far_as_its_last_run(collector, read):
    ids = store(collector, ["fox red", "red fox"] * 100)
    with collector.db.read() as connection:
        newest = matching.newest(collector, connection, PHRASE, select(*tables.runs.c["id", "start_ns"]), 5)
    assert [row.id for row in newest] == ids[::-2][:5]
    assert len(read) < 50


def test_a_list_of_new_runs_takes_as_many_statements_for_thirty_as_for_three(collector):
    counts = []
    for size in (3, 30):
        for at in range(size):
            trace = Trace()
            root = trace.step(f"of {size}", output=f'"answer {at}"')
            send(collector, root, trace.step("refund", root, kind="tool", input={"order": "A-1"}))
        with statements(collector) as seen:
            listed = runs.list_runs(collector, RunFilters(name=f"of {size}", argument="order=A-1")).items
            outcomes.fill_in(collector, listed)
        assert [run.output_preview for run in listed] == [f"answer {at}" for at in reversed(range(size))]
        counts.append(len(seen))
    assert counts[0] == counts[1]


def test_labels_too_long_for_an_index_entry_together_are_still_filtered_by(collector):
    texts = ["".join(chr(0x20000 + (7919 * at * n) % 40_000) for at in range(250)) for n in (1, 2, 3, 4)]
    keys = ("service.name", "deployment.environment.name", "service.version")
    trace = Trace()
    send(collector, trace.step(texts[3]), resource=dict(zip(keys, texts, strict=False)))
    wanted = dict(zip(("service", "environment", "code_version", "name"), texts, strict=True))
    assert found(collector, **wanted) == [trace.id]
