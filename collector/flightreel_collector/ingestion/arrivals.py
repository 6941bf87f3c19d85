"""A request's spans, checked and sorted by run."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Record
from flightreel_collector.conventions import Summary, summarise
from flightreel_collector.storage.columns import MAX_NS
from flightreel_collector.storage.source import Source

_NO_RUN, _NO_STEP = bytes(16), bytes(8)
# Looking a member up on its enum is slow, and these are needed for every span.
_START, _SCORE = Record.START, Record.SCORE


@dataclass(slots=True)
class Arrival:
    id: str
    """Of a start record, the id of the step that it announces."""
    parent_id: str | None
    start_ns: int
    end_ns: int
    span: Span
    summary: Summary
    source: Source


def arrivals_by_run(
    request: ExportTraceServiceRequest, refusals: Counter[str], scores: list[Span]
) -> dict[str, list[Arrival]]:
    """The records of scores belong to no run yet, and are added to `scores`."""
    by_run: dict[str, list[Arrival]] = defaultdict(list)
    for group in request.resource_spans:
        for scope in group.scope_spans:
            source = Source.of(group, scope)
            for span in scope.spans:
                run_id = span.trace_id
                if len(run_id) != 16 or run_id == _NO_RUN:
                    refusals["a trace id must be 16 bytes and not zero"] += 1
                elif not (arrival := _arrival(span, source)):
                    refusals["a span id must be 8 bytes and not zero"] += 1
                elif arrival.summary.record is _SCORE:
                    scores.append(span)
                else:
                    by_run[run_id.hex()].append(arrival)
    return by_run


def _arrival(span: Span, source: Source) -> Arrival | None:
    summary = summarise(span, source.attributes, source.scope_name)
    step_id = summary.step_id if summary.record is _START else span.span_id
    if step_id is None or len(step_id) != 8 or step_id == _NO_STEP:
        return None
    parent = span.parent_span_id
    parent_id = parent[:16].hex() if any(parent) and parent != step_id else None
    # A time that is missing or impossible borrows the other. The stored span keeps both as sent.
    start, end = span.start_time_unix_nano, span.end_time_unix_nano
    if not 0 < start <= end <= MAX_NS:
        start = end = next((time for time in (start, end) if 0 < time <= MAX_NS), 0)
    return Arrival(step_id.hex(), parent_id, start, end, span, summary, source)
