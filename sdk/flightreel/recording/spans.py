"""Reads a run's frames and makes its spans, off the calling thread."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import orjson
from opentelemetry.context import Context
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from opentelemetry.trace import SpanKind

from flightreel.core import spanformat
from flightreel.core.spanformat import Kind, Record, Status
from flightreel.recording import clock, frames, tracing
from flightreel.recording.batch import Batch
from flightreel.recording.frames import HEADER, Attributes, Event
from flightreel.recording.payload_expansion import Texts
from flightreel.recording.spool import Journal
from flightreel.wire import drafts

_READ_BYTES = 2**20
_START_RECORD_MASK = 0x5A5A5A5A5A5A5A5A
_STATUS_CHARACTERS = 1000

# By kind: the standard operation, and the attribute that holds the step's name.
_OPERATIONS = {
    Kind.GRAPH: ("invoke_workflow", "gen_ai.workflow.name"),
    Kind.MODEL: ("chat", None),
    Kind.TOOL: ("execute_tool", "gen_ai.tool.name"),
}


@dataclass(slots=True)
class _Open:
    parent_id: str | None
    kind: Kind
    name: str
    start_ns: int
    attributes: Attributes
    payloads: dict[str, bytes]
    announced: bool = False
    urgent: bool = False


class Reader:
    """Follows one run. Its methods add to `batch`, and yield wherever that may be sent and replaced."""

    batch: Batch

    def __init__(self) -> None:
        self.damaged = False
        self._texts = Texts()
        self._open: dict[str, _Open] = {}
        self._offset = 0
        self._run_id = self._root_id = ""
        self._resource = b""
        self._link: list[str] | None = None
        self._parent: tuple[str | None, Context | None] = None, None
        self._heard_ns = self._latest_ns = 0

    def read(self, journal: Journal) -> Iterator[None]:
        for kind, facts, first, second in self._frames(journal):
            if kind in (frames.VALUE, frames.ITEMS):
                self._texts.define(facts, first, whole_value=kind == frames.VALUE)
            elif kind == frames.START:
                self._start(orjson.loads(facts), first, second)
            elif kind == frames.END:
                ending = orjson.loads(facts)
                if second.startswith(drafts.OPENING):
                    first, second, told = drafts.finished(first, second)
                    ending[3] = (ending[3] or {}) | told
                first, second = self._texts.expand(first), self._texts.expand(second)
                yield from self._large_values()
                self._end(ending, first, second)
                yield
            elif kind == frames.SCORE:
                span_id, time_ns, attributes = orjson.loads(facts)
                self._record(Record.SCORE, span_id, time_ns, attributes, {})
                yield
            else:
                self._note(kind, orjson.loads(facts), first)

    def announce(self, started_before_ns: int) -> Iterator[None]:
        """Start records for the root, and for steps that have been open since then or that a pause is on."""
        due = max([started_before_ns, *(step.start_ns for step in self._open.values() if step.urgent)])
        for step_id, step in self._open.items():
            if not step.announced and (step.start_ns <= due or not step.parent_id):
                yield from self._large_values()
                step.announced = True
                # Derived from the step's id, so that sending it twice stores it once.
                record_id = f"{int(step_id, 16) ^ _START_RECORD_MASK:016x}"
                self._add(
                    record_id,
                    step,
                    step.start_ns,
                    {spanformat.RECORD: Record.START.value, spanformat.STEP_ID: step_id},
                )
                self._heard_ns = clock.now_ns()
                yield

    def beat(self, now_ns: int) -> Iterator[None]:
        if self._open and now_ns - self._heard_ns >= spanformat.HEARTBEAT_SECONDS * 10**9:
            self._heard_ns = now_ns
            self._record(Record.HEARTBEAT, clock.step_id(), now_ns, self._external_ids(), {})
            yield

    def declare_dead(self) -> Iterator[None]:
        """Does nothing if every step has ended."""
        if self._open:
            yield from self.announce(self._latest_ns)
            dead = {spanformat.STATUS: Status.UNFINISHED.value} | self._external_ids()
            self._record(Record.HEARTBEAT, self._run_id[:16], self._latest_ns, dead, {})

    def _frames(self, journal: Journal) -> Iterator[tuple[int, bytes, bytes, bytes]]:
        """Stops before a frame that is still being written, or that a crash cut short."""
        end, data, at, wanted = journal.size, b"", 0, HEADER.size
        while self._offset + wanted <= end and not self.damaged:
            have = len(data) - at
            if have < wanted:
                more = journal.read(self._offset + have, max(wanted - have, _READ_BYTES))
                if not more:
                    return
                data, at = data[at:] + more, 0
                continue
            kind, facts, first, second = HEADER.unpack_from(data, at)
            wanted = HEADER.size + facts + first + second
            if have >= wanted:
                start = at + HEADER.size + facts
                parts = data[at + HEADER.size : start], data[start : start + first]
                at += wanted
                self._offset += wanted
                wanted = HEADER.size
                yield kind, *parts, data[start + first : at]

    def _note(self, kind: int, facts: Any, payload: bytes) -> None:
        if kind == frames.RUN:
            self._run_id, resource, self._link = facts
            self._resource = orjson.dumps(resource)
        elif kind == frames.FORGET:
            self._texts.forget()
        elif step := self._open.get(facts[0]):
            if kind == frames.ANNOUNCE:
                step.urgent = True
            elif kind == frames.INPUT:
                step.payloads[spanformat.INPUT] = self._texts.expand(payload)
            else:
                _merge(step.attributes, facts[1])

    def _start(self, facts: list[Any], input: bytes, entry: bytes) -> None:
        step_id, parent_id, kind, name, start_ns, attributes = facts
        known = {spanformat.KIND: kind}
        if kind in _OPERATIONS:
            known["gen_ai.operation.name"], naming = _OPERATIONS[kind]
            if naming:
                known[naming] = name
        payloads = {spanformat.INPUT: self._texts.expand(input), spanformat.ENTRY: self._texts.expand(entry)}
        self._open[step_id] = _Open(
            parent_id, kind, str(name), start_ns, known | (attributes or {}), payloads
        )
        self._latest_ns = max(self._latest_ns, start_ns)
        self._root_id = self._root_id or step_id

    def _end(self, facts: list[Any], output: bytes, exit: bytes) -> None:
        step_id, status, end_ns, attributes, events = facts
        step = self._open.pop(step_id)
        self._latest_ns = max(self._latest_ns, end_ns)
        if attributes:
            _merge(step.attributes, attributes)
        step.payloads |= {spanformat.OUTPUT: output, spanformat.EXIT: exit}
        self._add(step_id, step, end_ns, {spanformat.STATUS: status}, events or ())

    def _add(
        self, span_id: str, step: _Open, end_ns: int, marks: Attributes, events: Sequence[Event] = ()
    ) -> None:
        span = tracing.make_span(
            step.name,
            (self._run_id, span_id),
            self._under(step.parent_id),
            (step.start_ns, end_ns),
            kind=SpanKind.CLIENT if step.kind in ("model", "http", "data") else SpanKind.INTERNAL,
            link=None if step.parent_id else self._link,
            events=events,
            error=_message(events) if marks.get(spanformat.STATUS) == Status.FAILED else None,
        )
        self.batch.add(self._resource, span, tracing.allowed(step.attributes | marks), step.payloads)

    def _large_values(self) -> Iterator[None]:
        while self._texts.large:
            digest, text = self._texts.large.pop(0)
            attributes = {spanformat.VALUE_HASH: digest}
            self._record(Record.VALUE, digest[:16], self._latest_ns, attributes, {spanformat.VALUE: text})
            yield

    def _external_ids(self) -> Attributes:
        """The root's start record may have gone without them, and its end may never come."""
        root = self._open.get(self._root_id)
        return {spanformat.EXTERNAL_IDS: root.attributes.get(spanformat.EXTERNAL_IDS) if root else None}

    def _record(
        self, record: Record, span_id: str, time_ns: int, attributes: Attributes, payloads: dict[str, bytes]
    ) -> None:
        span = tracing.make_span(
            f"flightreel.{record}",
            (self._run_id, span_id),
            self._under(self._root_id),
            (time_ns, time_ns),
        )
        self.batch.add(self._resource, span, {spanformat.RECORD: record.value, **attributes}, payloads)

    def _under(self, parent_id: str | None) -> Context | None:
        """Steps mostly end beside their siblings."""
        if parent_id != self._parent[0]:
            self._parent = parent_id, tracing.under(self._run_id, parent_id) if parent_id else None
        return self._parent[1]


def spans_of(journal: Journal) -> list[Span]:
    """All of a run at once."""
    reader = Reader()
    reader.batch = Batch()
    for _ in (*reader.read(journal), *reader.declare_dead()):
        pass
    return reader.batch.spans()


def _message(events: Sequence[Event]) -> str:
    raised = (details.get("exception.message") for name, _, details in events if name == "exception")
    return str(next(raised, None) or "")[:_STATUS_CHARACTERS]


def _merge(attributes: Attributes, added: Attributes) -> None:
    """Tags, external ids and metadata accumulate; any other attribute takes its latest value."""
    metadata = attributes.get(spanformat.METADATA)
    for name in spanformat.TAGS, spanformat.EXTERNAL_IDS:
        if name in added and (earlier := attributes.get(name)):
            added[name] = list(dict.fromkeys([*earlier, *added[name]]))
    attributes.update(added)
    if metadata and spanformat.METADATA in added:
        joined = orjson.loads(metadata) | orjson.loads(added[spanformat.METADATA])
        attributes[spanformat.METADATA] = orjson.dumps(joined).decode()
