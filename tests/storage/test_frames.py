"""Payloads come back exactly, and what repeats is stored about once."""

import base64
import random

from sqlalchemy import func, select

from benchmarks import otlp_load
from flightreel_collector.runs import runs
from flightreel_collector.storage.tables import frames
from tests.storage.spans import Trace, expire, found, send


def frame_bytes(collector):
    with collector.db.read() as connection:
        return connection.scalar(select(func.sum(func.length(frames.c.data))))


def test_a_growing_history_sent_span_by_span_is_small_and_exact(collector):
    spans = list(otlp_load.generate("long", 1))[:90]
    for span in spans:
        send(collector, span)
    exported = runs.export_spans(collector, spans[0].trace_id.hex())
    assert list(exported.resource_spans[0].scope_spans[0].spans) == spans
    assert frame_bytes(collector) < 0.06 * sum(span.ByteSize() for span in spans)
    last = runs.get_step(collector, spans[0].trace_id.hex(), spans[-1].span_id.hex())
    assert len(last.state.input["messages"]) == 91


def test_an_image_that_every_step_repeats_is_stored_about_once(collector):
    image = base64.b64encode(random.Random(0).randbytes(3_000_000)).decode()
    trace = Trace()
    root = trace.step("support")
    for turn in range(4):
        step = trace.step("look", root, input={"turn": turn, "image": image})
        send(collector, step)
        send(collector, trace.step("tiny", root))
    assert frame_bytes(collector) < 3_500_000
    assert runs.get_step(collector, trace.id, step.span_id.hex()).state.input == {"turn": 3, "image": image}


def test_a_large_value_may_arrive_after_the_step_that_refers_to_it(collector):
    trace = Trace()
    root = trace.step("support", input={"file": {"$type": "ref", "$value": "cd" * 16}})
    send(collector, root)
    assert runs.get_step(collector, trace.id, root.span_id.hex()).state.input["file"]["$type"] == "cut"
    send(collector, trace.large_value("cd" * 16, "the contract"), trace.large_value("cd" * 16, "forged"))
    assert runs.get_step(collector, trace.id, root.span_id.hex()).state.input == {"file": "the contract"}
    assert found(collector, q="contract") == [trace.id]


def test_spans_of_a_run_that_another_collector_expired_start_afresh(collector, second):
    trace = Trace()
    root = trace.step("support")
    send(collector, trace.step("first", root, input="a shared sentence " * 50))
    expire(second, trace.id)
    late = trace.step("second", root, input="a shared sentence " * 50)
    send(collector, late)
    assert runs.get_run(collector, trace.id).step_count == 1
    assert runs.get_step(second, trace.id, late.span_id.hex()).state.input.startswith("a shared")
    assert found(collector, q="sentence") == [trace.id]


def test_every_step_of_a_deep_run_is_reached_by_paging(collector):
    trace = Trace()
    chain = [trace.step("support", end=5000)]
    for level in range(1, 2500):
        chain.append(trace.step("level", chain[-1], level // 2, 5000 - level, error=KeyError()))
    send(collector, *reversed(chain))
    ids, cursor = [], None
    while cursor or not ids:
        page = runs.list_steps(collector, trace.id, 999, cursor)
        ids, cursor = ids + [step.id for step in page.items], page.next
    assert ids == [span.span_id.hex() for span in chain]
    assert runs.get_run(collector, trace.id).cause_step_id == ids[-1]
