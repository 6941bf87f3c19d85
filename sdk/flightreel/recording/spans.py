"""Reads a run's frames and builds its OTLP spans, off the calling thread."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from opentelemetry.proto.trace.v1.trace_pb2 import Status as SpanStatus

from flightreel import spanformat
from flightreel.recording import clock, frames
from flightreel.recording.frames import HEADER, Attributes
from flightreel.recording.spool import Journal
from flightreel.recording.texts import Texts
from flightreel.spanformat import Kind, Record, Status

_READ_BYTES = 2**20
_BATCH_BYTES = 4 * 2**20
_BATCH_SPANS = 1024
_START_RECORD_MASK = 0x5A5A5A5A5A5A5A5A

# By kind: the standard operation, and the attribute that holds the step's name.
_OPERATIONS = {
    Kind.GRAPH: ("invoke_workflow", "gen_ai.workflow.name"),
    Kind.MODEL: ("chat", None),
    Kind.TOOL: ("execute_tool", "gen_ai.tool.name"),
}


class Batch:
    """Spans for one request."""

    def __init__(self) -> None:
        self.request = ExportTraceServiceRequest()
        self.count = self.bytes = 0
        self._by_resource: dict[bytes, Any] = {}

    @property
    def full(self) -> bool:
        return self.count >= _BATCH_SPANS or self.bytes >= _BATCH_BYTES

    def add(self, resource: bytes, size: int, **fields: Any) -> Span:
        spans = self._by_resource.get(resource)
        if spans is None:
            group = self.request.resource_spans.add()
            set_attributes(group.resource, orjson.loads(resource))
            scope = group.scope_spans.add()
            scope.scope.name = spanformat.SCOPE
            spans = self._by_resource[resource] = scope.spans
        self.count += 1
        self.bytes += size
        span: Span = spans.add(**fields)
        return span


@dataclass(slots=True)
class _Open:
    parent_id: str | None
    kind: Kind
    name: str
    start_ns: int
    attributes: Attributes
    input: bytes
    entry: bytes
    announced: bool = False
    urgent: bool = False


class Reader:
    """Follows one run. Its methods add to `batch`, and yield wherever that may be sent and replaced."""

    def __init__(self, *, keep_inline: bool = False) -> None:
        self.batch = Batch()
        self.damaged = False
        self._texts = Texts(keep_inline=keep_inline)
        self._open: dict[str, _Open] = {}
        self._offset = 0
        self._trace_id = self._resource = self._root_id = b""
        self._link: list[str] | None = None
        self._heard_ns = self._latest_ns = 0

    def read(self, journal: Journal) -> Iterator[None]:
        for kind, facts, first, second in self._frames(journal):
            if kind in (frames.VALUE, frames.ITEMS):
                self._texts.define(facts, first, whole_value=kind == frames.VALUE)
            elif kind == frames.START:
                self._start(orjson.loads(facts), first, second)
            elif kind == frames.END:
                first, second = self._texts.expand(first), self._texts.expand(second)
                yield from self._large_values()
                self._end(orjson.loads(facts), first, second)
                yield
            else:
                self._note(kind, orjson.loads(facts), first)

    def announce(self, started_before_ns: int) -> Iterator[None]:
        """Start records for the root, and for steps that have been open since then or that a pause is on."""
        urgent = max((step.start_ns for step in self._open.values() if step.urgent), default=0)
        for step_id, step in self._open.items():
            if not step.announced and (step.start_ns <= max(started_before_ns, urgent) or not step.parent_id):
                yield from self._large_values()
                step.announced = True
                # Derived from the step's id, so that sending it twice stores it once.
                record_id = (int(step_id, 16) ^ _START_RECORD_MASK).to_bytes(8)
                span = self._span(record_id, step, step.start_ns, 0)
                set_attributes(span, {spanformat.RECORD: Record.START, spanformat.STEP_ID: step_id})
                self._heard_ns = clock.now_ns()
                yield

    def beat(self, now_ns: int) -> Iterator[None]:
        if self._open and self._heard_ns and now_ns - self._heard_ns >= spanformat.HEARTBEAT_SECONDS * 10**9:
            self._heard_ns = now_ns
            self._record(Record.HEARTBEAT, bytes.fromhex(clock.step_id()), now_ns, {})
            yield

    def declare_dead(self) -> Iterator[None]:
        """Does nothing if every step has ended."""
        if self._open:
            yield from self.announce(self._latest_ns)
            dead = {spanformat.STATUS: Status.UNFINISHED}
            self._record(Record.HEARTBEAT, self._trace_id[:8], self._latest_ns, dead)

    def _frames(self, journal: Journal) -> Iterator[tuple[int, bytes, bytes, bytes]]:
        """Stops before a frame that is still being written, or that a crash cut short."""
        end, data, at, wanted = journal.size, b"", 0, HEADER.size
        while self._offset + wanted <= end and not self.damaged:
            if len(data) - at < wanted:
                have = len(data) - at
                more = journal.read(self._offset + have, max(wanted - have, _READ_BYTES))
                if not more:
                    return
                data, at = data[at:] + more, 0
                continue
            kind, facts, first, second = HEADER.unpack_from(data, at)
            wanted = HEADER.size + facts + first + second
            if len(data) - at >= wanted:
                start = at + HEADER.size + facts
                parts = data[at + HEADER.size : start], data[start : start + first]
                at += wanted
                self._offset += wanted
                wanted = HEADER.size
                yield kind, *parts, data[start + first : at]

    def _note(self, kind: int, facts: Any, payload: bytes) -> None:
        if kind == frames.RUN:
            run_id, resource, self._link = facts
            self._trace_id, self._resource = bytes.fromhex(run_id), orjson.dumps(resource)
        elif kind == frames.FORGET:
            self._texts.forget()
        elif step := self._open.get(facts[0]):
            if kind == frames.ANNOUNCE:
                step.urgent = True
            elif kind == frames.INPUT:
                step.input = self._texts.expand(payload)
            else:
                _merge(step.attributes, facts[1])

    def _start(self, facts: list[Any], input: bytes, entry: bytes) -> None:
        step_id, parent_id, kind, name, start_ns, attributes = facts
        expand = self._texts.expand
        self._open[step_id] = _Open(
            parent_id, kind, name, start_ns, attributes or {}, expand(input), expand(entry)
        )
        self._latest_ns = max(self._latest_ns, start_ns)
        self._root_id = self._root_id or bytes.fromhex(step_id)

    def _end(self, facts: list[Any], output: bytes, exit: bytes) -> None:
        step_id, status, end_ns, attributes, events = facts
        step = self._open.pop(step_id)
        self._latest_ns = max(self._latest_ns, end_ns)
        if attributes:
            _merge(step.attributes, attributes)
        step.attributes[spanformat.STATUS] = status
        span = self._span(bytes.fromhex(step_id), step, end_ns, len(output) + len(exit))
        _set_payloads(span, (spanformat.OUTPUT, output), (spanformat.EXIT, exit))
        if status == Status.FAILED:
            span.status.code = SpanStatus.STATUS_CODE_ERROR
        for name, time_ns, details in events or ():
            set_attributes(span.events.add(name=name, time_unix_nano=time_ns), details)
            if name == "exception" and status == Status.FAILED:
                span.status.message = str(details.get("exception.message") or "")[:1000]

    def _span(self, span_id: bytes, step: _Open, end_ns: int, size: int) -> Span:
        span = self.batch.add(
            self._resource,
            size + len(step.input) + len(step.entry),
            trace_id=self._trace_id,
            span_id=span_id,
            parent_span_id=bytes.fromhex(step.parent_id or ""),
            name=str(step.name),
            kind=Span.SPAN_KIND_CLIENT if step.kind in (Kind.MODEL, Kind.HTTP) else Span.SPAN_KIND_INTERNAL,
            start_time_unix_nano=step.start_ns,
            end_time_unix_nano=end_ns,
        )
        attributes = step.attributes
        attributes[spanformat.KIND] = step.kind
        if step.kind in _OPERATIONS:
            operation, naming = _OPERATIONS[step.kind]
            attributes.setdefault("gen_ai.operation.name", operation)
            if naming:
                attributes.setdefault(naming, step.name)
        set_attributes(span, attributes)
        _set_payloads(span, (spanformat.INPUT, step.input), (spanformat.ENTRY, step.entry))
        if self._link and step.parent_id is None:
            span.links.add(trace_id=bytes.fromhex(self._link[0]), span_id=bytes.fromhex(self._link[1]))
        return span

    def _large_values(self) -> Iterator[None]:
        while self._texts.large:
            digest, text = self._texts.large.pop(0)
            attributes = {spanformat.VALUE_HASH: digest}
            span = self._record(Record.VALUE, bytes.fromhex(digest[:16]), self._latest_ns, attributes)
            _set_payloads(span, (spanformat.VALUE, text))
            self.batch.bytes += len(text)
            yield

    def _record(self, record: Record, span_id: bytes, time_ns: int, attributes: Attributes) -> Span:
        span = self.batch.add(
            self._resource,
            0,
            trace_id=self._trace_id,
            span_id=span_id,
            parent_span_id=self._root_id,
            name=f"flightreel.{record}",
            start_time_unix_nano=time_ns,
            end_time_unix_nano=time_ns,
        )
        set_attributes(span, {spanformat.RECORD: record, **attributes})
        return span


def spans_of(journal: Journal) -> list[Span]:
    """All of a run at once, with its large values in place."""
    reader = Reader(keep_inline=True)
    for _ in (*reader.read(journal), *reader.declare_dead()):
        pass
    return [span for group in reader.batch.request.resource_spans for span in group.scope_spans[0].spans]


def set_attributes(target: Any, attributes: Attributes) -> None:
    add = target.attributes.add
    for key, value in attributes.items():
        if isinstance(value, str):
            add(key=key).value.string_value = value
        elif value is not None:
            _set_value(add(key=key).value, value)


def _set_value(target: Any, value: Any) -> None:
    if isinstance(value, bool):
        target.bool_value = value
    elif isinstance(value, int) and abs(value) < 2**63:
        target.int_value = value
    elif isinstance(value, float):
        target.double_value = value
    elif isinstance(value, list):
        target.array_value.SetInParent()
        for item in value:
            _set_value(target.array_value.values.add(), item)
    else:
        target.string_value = value if isinstance(value, str) else orjson.dumps(value)


def _set_payloads(span: Any, *payloads: tuple[str, bytes]) -> None:
    for key, text in payloads:
        if text:
            span.attributes.add(key=key).value.string_value = text


def _merge(attributes: Attributes, added: Attributes) -> None:
    """Tags and metadata accumulate; any other attribute takes its latest value."""
    tags, metadata = attributes.get(spanformat.TAGS), attributes.get(spanformat.METADATA)
    attributes.update(added)
    if tags and spanformat.TAGS in added:
        attributes[spanformat.TAGS] = list(dict.fromkeys([*tags, *added[spanformat.TAGS]]))
    if metadata and spanformat.METADATA in added:
        joined = orjson.loads(metadata) | orjson.loads(added[spanformat.METADATA])
        attributes[spanformat.METADATA] = orjson.dumps(joined).decode()
