"""A bad span costs no neighbour and breaks no read."""

import pytest

from flightreel.core import spanformat
from flightreel_collector.errors import Invalid, NotFound
from flightreel_collector.ingestion import appending
from flightreel_collector.runs import runs, search
from tests.storage.spans import Trace, found, put, send, start_record


def read_everything(collector):
    listed = runs.list_runs(collector, limit=1000)
    listed.model_dump_json()
    for run in listed.items:
        steps = runs.recording(collector, run.id).steps
        for detail in runs.get_steps(collector, run.id, [step.id for step in steps]):
            detail.model_dump_json()
        assert search.steps_matching(collector, run.id, steps[0].id) == [steps[0].id]
    return listed.items


def test_a_span_with_a_bad_id_is_rejected_alone(collector):
    trace = Trace()
    bad = [trace.span("bad") for _ in range(5)]
    bad[0].trace_id, bad[1].trace_id, bad[2].span_id, bad[3].span_id = bytes(16), b"short", bytes(8), b""
    put(bad[4], {spanformat.RECORD: "start", spanformat.STEP_ID: "not hex"})
    result = send(collector, *bad, trace.span("good"))
    assert result.rejected == 5
    assert "2 rejected: a trace id" in result.reason
    assert [step.name for step in runs.all_steps(collector, trace.id)] == ["good"]


def test_absurd_times_are_stored_and_readable(collector):
    top = 2**64 - 1
    for start, end in [
        (0, 0),
        (0, 5),
        (top, top),
        (5, top),
        (top, 5),
        (9, 5),
        (1, 2**63 - 1),
        (2**63 - 1,) * 2,
    ]:
        span = Trace().span("odd")
        span.start_time_unix_nano, span.end_time_unix_nano = start, end
        assert send(collector, span).rejected == 0
    assert [run.duration_ms >= 0 for run in read_everything(collector)] == [True] * 8


def test_parent_cycles_are_stored_and_readable(collector):
    trace = Trace()
    first, second = trace.span("a", error=KeyError()), trace.span("b", error=KeyError())
    own = trace.model_call(None, 0, 1, 7)
    first.parent_span_id, second.parent_span_id, own.parent_span_id = (
        second.span_id,
        first.span_id,
        own.span_id,
    )
    send(collector, first, second, own, trace.model_call(first, 2, 3, 10))
    (run,) = read_everything(collector)
    assert (run.step_count, run.failed_steps, run.prompt_tokens) == (4, 2, 17)


def test_nul_and_lone_surrogates_survive_in_values(collector):
    trace = Trace()
    text = "a\0b" + "長" * 5000
    root = trace.step(text, input={"k\0": text}, error=ValueError(text), thread=text, user=text, tags=[text])
    foreign = trace.span("x", root, attributes={"input.value": '{"half": "\\ud83d", "n": NaN}'})
    send(collector, root, foreign, resource={"service.name": text})
    read_everything(collector)
    assert runs.get_step(collector, trace.id, root.span_id.hex()).state.input == {"k\0": text}
    assert found(collector, name=text[:900], thread=text[:900], tag=text[:900], q="a\0b half") == [trace.id]


def test_json_nested_very_deep_is_stored(collector):
    trace = Trace()
    for depth in (1000, 1000, 10_000):
        deep = "[" * depth + "]" * depth
        nested = f"[1, 2, {deep}]"
        send(collector, trace.span("ours", attributes={spanformat.KIND: "tool", spanformat.INPUT: nested}))
        send(collector, trace.span("theirs", trace.span("missing"), attributes={"input.value": nested}))
    assert read_everything(collector)[0].step_count == 6
    assert found(collector, argument="nothing") == []


def test_huge_token_counts_do_not_overflow(collector):
    trace = Trace()
    root = trace.span("app")
    send(
        collector, root, *(trace.model_call(root, 0, 1, count) for count in [2**31 - 1] * 3 + [2**63 - 1, -5])
    )
    assert found(collector, min_tokens=2**32) == [trace.id]


def test_steps_past_the_limit_are_rejected_but_the_run_still_ends(collector, monkeypatch):
    monkeypatch.setattr(appending, "MAX_STEPS", 2)
    trace = Trace()
    root = trace.step("support")
    nodes = [trace.step("node", root) for _ in range(3)]
    result = send(collector, start_record(nodes[0]), nodes[1], nodes[2], nodes[0], root)
    assert (result.rejected, result.reason) == (1, "1 rejected: a run holds at most 2 steps")
    assert {step.status for step in runs.all_steps(collector, trace.id)} == {"ok"}


def test_odd_ids_and_cursors_are_refused_with_the_cause(collector):
    trace = Trace()
    send(collector, trace.span("app"))
    for odd in ("", "\0", "\ud800", "%", "' OR 1=1 --", "f" * 33):
        with pytest.raises(NotFound):
            runs.get_run(collector, odd)
        with pytest.raises(NotFound):
            runs.get_step(collector, trace.id, odd)
    for cursor in ("x", f"older.{2**63}.{trace.id}", f"{2**63}.1.{'a' * 16}"):
        with pytest.raises(Invalid, match="cursor"):
            runs.list_runs(collector, cursor=cursor)
        with pytest.raises(Invalid, match="cursor"):
            runs.list_steps(collector, trace.id, cursor=cursor)
