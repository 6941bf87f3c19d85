"""However spans arrive, the run is the same."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK

from flightreel.core import spanformat
from flightreel_collector.errors import NotFound
from flightreel_collector.ingestion.ingest import ingest
from flightreel_collector.runs import filters, runs
from tests.storage.spans import Trace, expire, found, put, send, start_record


def tangled_run():
    """It recovers from one failure, dies of another, and reports some model calls twice."""
    trace = Trace()
    root = trace.step("support", end=900, input={"question": "where?"}, error=KeyError("id"), thread="t1")
    first = trace.step("plan", root, 10, 300)
    outer = trace.model_call(first, 20, 200, 30)
    between = trace.span("transport", outer, 21, 199)
    inner = [trace.model_call(between, 22, 90, 10), trace.model_call(between, 100, 190, 20)]
    twins = [trace.model_call(first, 210, 290, 400, "r1"), trace.model_call(root, 211, 289, 400, "r1")]
    retried = trace.step("lookup", first, 291, 295, kind="tool", error=TimeoutError("slow"))
    last = trace.step("act", root, 400, 890, error=KeyError("id"))
    cause = trace.step("refund", last, 410, 880, kind="tool", error=KeyError("id"), input={"order": "A-1"})
    steps = [root, first, outer, between, *inner, *twins, retried, last, cause]
    return trace, [*steps, start_record(root), start_record(last), trace.heartbeat(500)]


def snapshot(collector, run_id):
    steps = runs.get_steps(collector, run_id, [step.id for step in runs.all_steps(collector, run_id)])
    return runs.get_run(collector, run_id), steps


def test_a_run_adds_up_its_steps(collector):
    trace, spans = tangled_run()
    send(collector, *spans)
    run, steps = snapshot(collector, trace.id)
    assert (run.name, run.status, run.duration_ms, run.thread_id) == ("support", "failed", 900, "t1")
    assert (run.step_count, run.failed_steps, run.prompt_tokens, run.completion_tokens) == (11, 4, 430, 3)
    assert [step.prompt_tokens for step in steps if step.duplicate] == [30, 400]
    assert [step.name for step in steps if step.id == run.cause_step_id] == ["refund"]
    assert found(collector, failed_node="act", error_type="KeyError") == [trace.id]


def test_order_batching_repeats_and_collectors_make_no_difference(collector, second):
    trace, spans = tangled_run()
    send(collector, *spans)
    expected = snapshot(collector, trace.id)
    for seed in range(12):
        expire(collector, trace.id)
        chance = random.Random(seed)
        pending = chance.sample(spans * 2, 2 * len(spans))
        while pending:
            size = chance.randint(1, 4)
            send(chance.choice([collector, second]), *pending[:size])
            pending = pending[size:]
        assert snapshot(collector, trace.id) == expected, seed
        assert found(collector, q="where A-1", tool="refund") == [trace.id], seed


def test_collectors_may_write_the_same_runs_at_once(collector, second):
    traces, span_lists = zip(*(tangled_run() for _ in range(4)), strict=True)
    spans = [span for each in span_lists for span in each]
    chance = random.Random(0)
    batches = [chance.sample(spans, 6) for _ in range(20)] + [spans[start::8] for start in range(8)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda target, batch: send(target, *batch), [collector, second] * 14, batches))
    for trace in traces:
        run, steps = snapshot(collector, trace.id)
        assert (run.status, run.step_count, len(steps), run.prompt_tokens) == ("failed", 11, 11, 430)


def test_a_stored_span_never_changes(collector):
    trace = Trace()
    original = trace.step("support", input="first")
    forged = trace.step("forged", input="second", error=ValueError("no"))
    forged.span_id = original.span_id
    send(collector, original)
    before = snapshot(collector, trace.id)
    assert send(collector, forged, start_record(forged)).rejected == 0
    assert snapshot(collector, trace.id) == before
    assert found(collector, q="second") == []


def test_a_run_without_its_root_is_listed_and_mends(collector, monkeypatch):
    trace = Trace()
    root = trace.span("app", end=500)
    send(collector, trace.span("late", root, 50, 400), trace.span("early", root, 10, 20))
    run = runs.get_run(collector, trace.id)
    assert (run.name, run.status, run.duration_ms) == ("early", "running", 390)
    monkeypatch.setattr(filters, "SILENT_SECONDS", 0)
    assert found(collector, status="unfinished") == [trace.id]
    send(collector, root)
    run = runs.get_run(collector, trace.id)
    assert (run.name, run.status, run.duration_ms, run.step_count) == ("app", "ok", 500, 3)


def test_a_span_whose_parent_is_in_another_service_ends_its_run(collector):
    trace = Trace()
    entry = trace.span("handler", trace.span("gateway"))
    entry.flags = SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
    send(collector, entry)
    assert runs.get_run(collector, trace.id).status == "ok"


def test_an_open_step_shows_its_input_until_it_ends(collector):
    trace = Trace()
    root = trace.step("support")
    node = trace.step("slow", root, 10, 90, input={"n": 1})
    send(collector, start_record(root), start_record(node))
    step = runs.get_step(collector, trace.id, node.span_id.hex())
    assert (step.status, step.end_ns, step.state.input) == ("running", None, {"n": 1})
    send(collector, node)
    assert [step.status for step in runs.all_steps(collector, trace.id)] == ["running", "ok"]


def test_a_dead_process_leaves_its_run_unfinished_until_more_arrives(collector):
    trace = Trace()
    send(
        collector, trace.heartbeat(50, "unfinished"), start_record(trace.step("support")), trace.heartbeat(40)
    )
    assert runs.get_run(collector, trace.id).status == "unfinished"
    assert [step.status for step in runs.all_steps(collector, trace.id)] == ["unfinished"]
    send(collector, trace.heartbeat(60))
    run = runs.get_run(collector, trace.id)
    assert (run.status, run.duration_ms) == ("running", 60)


def test_a_heartbeat_alone_is_not_a_run(collector):
    trace = Trace()
    send(collector, trace.heartbeat(1))
    assert found(collector, replays="include") == []
    with pytest.raises(NotFound):
        runs.get_run(collector, trace.id)


def test_another_producers_run_is_paused_though_its_root_looks_fine(collector):
    class GraphInterrupt(Exception):
        pass

    trace = Trace()
    root = trace.span("LangGraph")
    send(collector, root)
    send(collector, trace.span("approve", root, error=GraphInterrupt("ok?")))
    run = runs.get_run(collector, trace.id)
    assert (run.status, run.failed_steps) == ("paused", 0)


def test_calls_that_only_share_a_response_id_both_count(collector):
    trace = Trace()
    root = trace.span("app")
    send(collector, root, trace.model_call(root, 0, 10, 5, "same"), trace.model_call(root, 10, 20, 5, "same"))
    assert runs.get_run(collector, trace.id).prompt_tokens == 10


def test_a_model_call_inside_a_tool_counts_beside_the_one_around_it(collector):
    trace = Trace()
    outer = trace.model_call(None, 0, 90, 7)
    tool = trace.step("summarise", outer, 10, 50, kind="tool")
    send(collector, trace.model_call(tool, 20, 40, 100), tool, outer)
    assert runs.get_run(collector, trace.id).prompt_tokens == 107


def test_a_report_of_dropped_steps_counts_once(collector):
    first, second = Trace().step("support"), Trace().step("support")
    put(first, {spanformat.DROPPED: 3})
    put(second, {spanformat.DROPPED: 4})
    send(collector, first, first)
    send(collector, first, second)
    assert [(each.service, each.steps) for each in runs.dropped(collector)] == [("shop", 7)]


def test_exported_spans_give_the_same_run(collector):
    trace = Trace()
    root = trace.step("support", input={"$type": "ref", "$value": "ab" * 16})
    send(collector, start_record(root), trace.large_value("ab" * 16, ["big"]), trace.heartbeat(70))
    send(collector, trace.step("plan", root, 1, 2), trace.heartbeat(80, "unfinished"), resource={"host": "b"})
    before, exported = snapshot(collector, trace.id), runs.export_spans(collector, trace.id)
    expire(collector, trace.id)
    ingest(collector, exported)
    assert snapshot(collector, trace.id) == before
    assert before[1][0].state.input == ["big"]


def test_one_request_may_hold_very_many_runs(collector):
    send(collector, *(Trace().span("tiny") for _ in range(1100)))
    first = runs.list_runs(collector, limit=1000)
    assert len(runs.list_runs(collector, limit=1000, cursor=first.next).items) == 100


def test_a_server_span_without_flags_ends_a_run_whose_caller_never_reports(collector):
    trace = Trace()
    request = trace.span("POST /chat", trace.span("gateway"))
    request.kind = request.SPAN_KIND_SERVER
    send(collector, request, trace.span("answer", request))
    run = runs.get_run(collector, trace.id)
    assert (run.name, run.status) == ("POST /chat", "ok")


@pytest.mark.parametrize("order", [1, -1])
def test_of_several_roots_the_last_to_end_gives_the_outcome(collector, order):
    trace = Trace()
    for root in [trace.span("ask", end=10), trace.span("pay", start=20, end=50, error=KeyError())][::order]:
        send(collector, root)
    run = runs.get_run(collector, trace.id)
    assert (run.name, run.status, run.duration_ms) == ("ask", "failed", 50)
