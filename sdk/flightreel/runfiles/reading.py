"""Reads a run file, or OTLP/JSON as OpenTelemetry's file exporter writes it."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic import ValidationError

from flightreel.runfiles import MARK, BadFile, check_header
from flightreel.runfiles.documents import documents
from flightreel.runfiles.entry import Entry
from flightreel.schema import otlp_json, payloads
from flightreel.schema.recorded_run import RecordedRun, WholeRecording

Part = ExportTraceServiceRequest | Entry

_SPANS = frozenset({"resourceSpans", "resource_spans"})
_OTHER_SIGNALS = frozenset({"resourceLogs", "resourceMetrics", "resource_logs", "resource_metrics"})
_LISTED = 10


def parts(path: Path) -> Iterator[Part]:
    """Raises `BadFile`, perhaps only at the end: read it all before acting on any of it."""
    entries: int | None = None  # since the header, until the count that closes it
    with_spans: set[bytes] = set()
    anything = False
    for line, document in documents(path):
        where = f"{path}, line {line}"
        keys = document.keys() if isinstance(document, dict) else set()
        if MARK in keys:
            check_header(document, "runs", path)
            if entries is not None:
                raise BadFile(f"{path} is cut short: another file begins at line {line}.")
            entries, anything = 0, True
        elif keys & _SPANS:
            request = _request(document, where)
            anything = anything or any(True for _ in spans_in(request))
            if entries is not None:
                with_spans.update(span.trace_id for span in spans_in(request))
            yield request
        elif "run" in keys and entries is not None:
            entry = _entry(document, where)
            if entry.run.id not in {run_id.hex() for run_id in with_spans}:
                raise BadFile(f"{where}: the spans of run {entry.run.id} are missing.")
            with_spans.clear()
            entries += 1
            yield entry
        elif "runs" in keys and entries is not None:
            if document["runs"] != entries:
                raise BadFile(f"{where}: it should hold {document['runs']} runs, and holds {entries}.")
            entries = None
        elif document != {} and not keys & _OTHER_SIGNALS:
            raise BadFile(f"{path} is not a recording: line {line} is neither a run nor OTLP/JSON.")
    if entries is not None:
        raise BadFile(f"{path} is cut short: it ends after {entries} runs, without its last line.")
    if not anything:
        raise BadFile(f"{path} is not a recording: it holds no spans.")


def spans_in(request: ExportTraceServiceRequest) -> Iterator[Span]:
    return (span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans)


def recording(path: Path, prefix: str | None = None) -> RecordedRun:
    """The file's only run, or the one whose id starts with `prefix`. With the runs that resume it."""
    entries: dict[str, Entry] = {}
    run_ids: dict[str, None] = {}
    for part in parts(path):
        if isinstance(part, Entry):
            entries[part.run.id] = part
        else:
            run_ids.update((span.trace_id.hex(), None) for span in spans_in(part))
    asked_for = [run_id for run_id in run_ids if run_id not in entries or not entries[run_id].companion]
    first = _only(
        path, [each for each in run_ids if each.startswith(prefix)] if prefix else asked_for, prefix
    )
    chain = _chain(first, entries)
    spans: dict[str, list[Span]] = defaultdict(list)
    for part in parts(path):
        for span in () if isinstance(part, Entry) else spans_in(part):
            if (run_id := span.trace_id.hex()) in chain:
                spans[run_id].append(span)
    return _recorded(path, chain, entries, spans)


def recordings(path: Path) -> Iterator[RecordedRun]:
    """Every run that the file was written for, but for replays."""
    entries: dict[str, Entry] = {}
    spans: dict[str, list[Span]] = defaultdict(list)
    for part in parts(path):
        if isinstance(part, Entry):
            entries[part.run.id] = part
        else:
            for span in spans_in(part):
                spans[span.trace_id.hex()].append(span)
    for run_id in list(spans):
        if run_id not in entries or not entries[run_id].companion:
            found = _recorded(path, _chain(run_id, entries), entries, spans)
            if not found.run.replay_id:
                yield found


def _chain(run_id: str, entries: dict[str, Entry]) -> list[str]:
    chain = [run_id]
    while (entry := entries.get(chain[-1])) and (later := entry.resumed_by) in entries and later not in chain:
        chain.append(later)
    return chain


def _recorded(
    path: Path, chain: list[str], entries: dict[str, Entry], spans: dict[str, list[Span]]
) -> RecordedRun:
    whole = WholeRecording(runs=[])
    try:
        for run_id in chain:
            steps, large = payloads.read_stored(spans[run_id])
            whole.runs.append((entries[run_id].run if run_id in entries else payloads.run_of(steps), steps))
            whole.values |= large
    except (ValueError, LookupError, TypeError):
        raise BadFile(f"{path}: run {chain[0]} has no readable steps. Try `flightreel import`.") from None
    return whole.recorded()


def _only(path: Path, run_ids: list[str], prefix: str | None) -> str:
    if len(run_ids) == 1:
        return run_ids[0]
    which = f" whose id starts with {prefix}" if prefix else ""
    if not run_ids:
        raise BadFile(f"{path} holds no run{which}.")
    listed = ", ".join(run_id[:12] for run_id in run_ids[:_LISTED]) + ", …" * (len(run_ids) > _LISTED)
    raise BadFile(f"{path} holds {len(run_ids)} runs{which}. Choose one with --run: {listed}.")


def _request(document: Any, where: str) -> ExportTraceServiceRequest:
    try:
        request = otlp_json.from_document(document)
    except (TypeError, ValueError) as error:
        raise BadFile(f"{where}: not OTLP/JSON ({error}).") from None
    for span in spans_in(request):
        if (len(span.trace_id), len(span.span_id)) != (16, 8) or not (
            any(span.trace_id) and any(span.span_id)
        ):
            raise BadFile(
                f"{where}: the span {span.name[:80]!r} needs a traceId of 32 hex digits and a spanId of 16."
            )
    return request


def _entry(document: Any, where: str) -> Entry:
    try:
        return Entry.model_validate(document)
    except ValidationError as error:
        raise BadFile.invalid(where, error) from None
