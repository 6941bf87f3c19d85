"""Reads the steps of a run. Each function also takes a unique prefix of the run's id."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic import TypeAdapter
from sqlalchemy import Connection, Row, Select, bindparam, func, select, tuple_

from flightreel.core import spanformat
from flightreel.core.spanformat import Origin, Record, Status
from flightreel.schema.large_values import LargeValues, as_object
from flightreel.schema.payloads import Payloads, split_extras
from flightreel.schema.runs import Page, Step, StepDetail
from flightreel_collector.collector import Collector
from flightreel_collector.conventions import Payload, payload, values
from flightreel_collector.conventions.attributes import label
from flightreel_collector.conventions.summary import MAX_LABEL, REHEARSED
from flightreel_collector.errors import NotFound
from flightreel_collector.runs.filters import WAITING_PAUSE
from flightreel_collector.runs.lookup import find_run
from flightreel_collector.storage import cursors
from flightreel_collector.storage.bulk import rows_of
from flightreel_collector.storage.columns import MAX_NS
from flightreel_collector.storage.debugger_tables import pauses
from flightreel_collector.storage.spans import SpanReader
from flightreel_collector.storage.tables import runs, steps

_FIELDS = tuple(name for name in Step.model_fields if name != "rehearsed")
_PLACE = steps.c["frame", "byte_offset"]
# Clocks can be coarse: of steps that start together, the one that lasts longer holds the other.
_ORDER = (steps.c.start_ns, -func.coalesce(steps.c.end_ns, MAX_NS), steps.c.id)
_OF_RUN = select(*steps.c[_FIELDS]).where(steps.c.run_id == bindparam("run"))
_IN_ORDER = _OF_RUN.order_by(*_ORDER)
_WITH_PLACES = _OF_RUN.add_columns(*_PLACE).where(steps.c.id.in_(bindparam("ids", expanding=True)))
_PLACES = select(steps.c.id, *_PLACE).where(steps.c.run_id == bindparam("run"))
_PLACES_OF_SOME = _PLACES.where(steps.c.id.in_(bindparam("ids", expanding=True)))
_EDITION = select(runs.c.created_ns, runs.c.version).where(runs.c.id == bindparam("run"))
_STEPS = TypeAdapter(list[Step])
_IDS_PER_QUERY = 1000
_WORTH_KEEPING = 200
_MOST_KEPT = 30_000
_WRITTEN_OUT = 2**27
"""Bytes. Only a payload that holds the same value many times is longer, as that of a wide `Send` does."""

_Row = Row[*tuple[Any, ...]]


class _Kept:
    """The steps of the long runs that were read last, since each click on such a run needs them all."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._runs: dict[str, tuple[object, list[Step]]] = {}

    def get(self, run_id: str, edition: object, read: Callable[[], list[Step]]) -> list[Step]:
        kept = self._runs.get(run_id)
        found = kept[1] if kept and kept[0] == edition else read()
        with self._lock:
            self._runs.pop(run_id, None)
            self._runs[run_id] = edition, found
            while sum(len(each) for _, each in self._runs.values()) > _MOST_KEPT:
                del self._runs[next(iter(self._runs))]
        return list(found)


def all_steps(collector: Collector, run_id: str) -> list[Step]:
    """In start order. They may be shared with other callers, so none may be changed."""
    with collector.db.read() as connection:
        run = find_run(connection, run_id)
        read = partial(_steps_with_whole_names, connection, run)
        # Which step waits for a person can change with no new span.
        if run.step_count < _WORTH_KEEPING or run.status == Status.PAUSED:
            return read()
        edition = connection.execute(_EDITION, {"run": run.id}).first(), run.status
        return collector.shared(_Kept).get(run.id, edition, read)


def list_steps(collector: Collector, run_id: str, limit: int = 1000, cursor: str | None = None) -> Page[Step]:
    with collector.db.read() as connection:
        run = find_run(connection, run_id)
        query = _IN_ORDER.limit(limit + 1)
        found = _steps(connection, run, query.where(tuple_(*_ORDER) > _parse(cursor)) if cursor else query)
    if len(found) <= limit:
        return Page[Step](items=found)
    last = found[limit - 1]
    end_ns = MAX_NS if last.end_ns is None else last.end_ns
    return Page[Step](items=found[:limit], next=cursors.write(last.start_ns, end_ns, last.id))


def get_step(collector: Collector, run_id: str, step_id: str) -> StepDetail:
    return get_steps(collector, run_id, [step_id])[0]


def get_steps(collector: Collector, run_id: str, step_ids: Sequence[str]) -> list[StepDetail]:
    """With their payloads, in the order asked for."""
    found = stored_steps(collector, run_id, step_ids)
    if not found:
        return []
    return LargeValues(partial(large_texts, collector, found[0].run_id)).in_steps(found, _WRITTEN_OUT)


def stored_steps(collector: Collector, run_id: str, step_ids: Sequence[str]) -> list[StepDetail]:
    """The same, with references in place of large values."""
    wanted = [step_id.lower() for step_id in step_ids]
    with collector.db.read() as connection:
        run = find_run(connection, run_id)
        rows = _rows(connection, _WITH_PLACES, run.id, wanted)
        reader = SpanReader(connection, run.id)
        fields = _field_reader(connection, run)
        details = {
            row.id: _detail(
                fields(row) | {"name": _whole_name(row.name, span)},
                payload(span, source.attributes, source.scope_name),
            )
            for row, span, source in reader.spans(rows)
        }
    if missing := [step_id for step_id in wanted if step_id not in details]:
        raise NotFound(f"Run {run.id} has no step {missing[0][:80]!r}.")
    return [details[step_id] for step_id in wanted]


def large_texts(collector: Collector, run_id: str, hashes: Sequence[str]) -> dict[str, str]:
    """By hash: the JSON of those large values that the run has."""
    with collector.db.read() as connection:
        return SpanReader(connection, find_run(connection, run_id).id).large_texts(hashes)


def get_values(
    collector: Collector, run_id: str, step_ids: Sequence[str], large: LargeValues | None = None
) -> dict[str, Payloads]:
    """By step id: only the input, output, entry and exit, for reading thousands of steps at once.

    With the same `large`, several calls share the run's large values.
    """
    with collector.db.read() as connection:
        run = find_run(connection, run_id)
        rows = _rows(connection, _PLACES_OF_SOME, run.id, step_ids)
        found = {row.id: values(span) for row, span, _ in SpanReader(connection, run.id).spans(rows)}
    large = large or LargeValues(partial(large_texts, collector, run.id))
    whole = large.in_each([[each.input, each.output, each.entry, each.exit] for each in found.values()])
    for each, (given, output, entry, exit) in zip(found.values(), whole, strict=True):
        each.input, each.output, each.entry, each.exit = given, output, as_object(entry), as_object(exit)
    return found


def export_spans(collector: Collector, run_id: str) -> ExportTraceServiceRequest:
    """The run's spans as they were sent. Ingesting them gives the same run."""
    request = ExportTraceServiceRequest()
    groups = {}
    with collector.db.read() as connection:
        run = find_run(connection, run_id)
        reader = SpanReader(connection, run.id)
        places = connection.execute(_PLACES, {"run": run.id}).all()
        for _, span, source in reader.spans([*places, *reader.value_rows()]):
            if source.stored not in groups:
                request.resource_spans.append(source.message)
                groups[source.stored] = request.resource_spans[-1].scope_spans[0].spans
            groups[source.stored].append(span)
    if run.status == Status.UNFINISHED and groups:
        next(iter(groups.values())).extend(_last_heartbeats(run))
    return request


def _last_heartbeats(run: _Row) -> list[Span]:
    """Heartbeats are not stored. These two say again how long the run lived, and that it died."""
    time_ns = run.start_ns + run.duration_ns
    beats = []
    for number, status in enumerate((Status.RUNNING, Status.UNFINISHED), 1):
        beat = Span(trace_id=bytes.fromhex(run.id), span_id=number.to_bytes(8), name=Record.HEARTBEAT)
        beat.start_time_unix_nano = beat.end_time_unix_nano = time_ns
        beat.attributes.add(key=spanformat.RECORD).value.string_value = Record.HEARTBEAT
        beat.attributes.add(key=spanformat.STATUS).value.string_value = status
        if run.external_ids:
            ids = beat.attributes.add(key=spanformat.EXTERNAL_IDS).value.array_value.values
            for each in orjson.loads(run.external_ids):
                ids.add(string_value=each)
        beats.append(beat)
    return beats


def _rows(
    connection: Connection, query: Select[*tuple[Any, ...]], run_id: str, ids: Sequence[str]
) -> list[_Row]:
    portions = (ids[start : start + _IDS_PER_QUERY] for start in range(0, len(ids), _IDS_PER_QUERY))
    return [row for some in portions for row in connection.execute(query, {"run": run_id, "ids": some}).all()]


def _steps(connection: Connection, run: _Row, query: Select[*tuple[Any, ...]]) -> list[Step]:
    fields = _field_reader(connection, run)
    return _STEPS.validate_python([fields(row) for row in rows_of(connection, query, {"run": run.id})])


def _steps_with_whole_names(connection: Connection, run: _Row) -> list[Step]:
    """A replay finds a node by its name, which its column may hold cut or without a NUL."""
    found = _steps(connection, run, _IN_ORDER)
    altered = {step.id: step for step in found if len(step.name) == MAX_LABEL or "\ufffd" in step.name}
    places = _rows(connection, _PLACES_OF_SOME, run.id, list(altered))
    for row, span, _ in SpanReader(connection, run.id).spans(places):
        altered[row.id].name = _whole_name(altered[row.id].name, span)
    return found


def _whole_name(stored: str, span: Span) -> str:
    return span.name if label(span.name) == stored else stored


def _field_reader(connection: Connection, run: _Row) -> Callable[[_Row], dict[str, Any]]:
    """An open step's status is not stored: it follows from its run's, and from what waits for a person."""
    waiting = set()
    if run.status == Status.PAUSED:
        questions = select(pauses.c.question).where(pauses.c.run_id == run.id, WAITING_PAUSE)
        waiting = {orjson.loads(question).get("step_id") for question in connection.scalars(questions)}
    otherwise = Status.RUNNING if waiting or run.status == Status.RUNNING else Status.UNFINISHED

    def fields(row: _Row) -> dict[str, Any]:
        found = dict(zip(_FIELDS, row, strict=False))
        if found["end_ns"] is None:
            found["status"] = Status.PAUSED if found["id"] in waiting else otherwise
        if found["origin"] == REHEARSED:
            found.update(origin=Origin.EXECUTED, rehearsed=True)
        if found["extra_usage"]:
            found["extra_usage"] = orjson.loads(found["extra_usage"])
        return found

    return fields


def _detail(fields: dict[str, Any], read: Payload) -> StepDetail:
    return StepDetail.of(
        fields,
        input=read.input,
        output=read.output,
        error=read.error,
        error_type=read.error_type,
        exception_type=read.exception_type,
        traceback=read.traceback,
        entry=read.entry,
        exit=read.exit,
        **split_extras(read.attributes),
        resource=dict(read.resource),
        events=read.events,
        links=read.links,
    )


def _parse(cursor: str) -> tuple[int, int, str]:
    start_ns, end_ns, step_id = cursors.read(cursor, cursors.number, cursors.number, str)
    return start_ns, -end_ns, step_id
