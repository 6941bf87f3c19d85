"""The spans of flightreel's own SDK; see `flightreel.core.spanformat`."""

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core import spanformat
from flightreel.core.spanformat import Kind, Origin, Record, Status
from flightreel.schema.payloads import error_text, read_payloads
from flightreel_collector.conventions import genai, roots
from flightreel_collector.conventions.attributes import Attributes, count, label, labels, number, parsed, text
from flightreel_collector.conventions.outcome import exception_event
from flightreel_collector.conventions.previews import preview
from flightreel_collector.conventions.shown import shown_fields
from flightreel_collector.conventions.summary import MAX_ERROR, Payload, Summary

_KINDS = {kind.value: kind for kind in Kind}
_STATUSES = {status.value: status for status in Status}
_ORIGINS = {origin.value: origin for origin in Origin}
_RECORDS = {record.value: record for record in Record}
_TEXTS = (spanformat.INPUT, spanformat.OUTPUT, spanformat.METADATA, spanformat.VALUE)


def is_native(attributes: Attributes) -> bool:
    return spanformat.KIND in attributes or spanformat.RECORD in attributes


def describe(span: Span, attributes: Attributes, summary: Summary) -> None:
    get = attributes.get
    summary.native = True
    summary.kind = kind = _KINDS.get(str(get(spanformat.KIND)), Kind.OTHER)
    summary.texts = texts = [found for key in _TEXTS if type(found := get(key)) is str]
    summary.superstep = number(get(spanformat.SUPERSTEP))
    summary.key = label(get(spanformat.KEY))
    if spanformat.RECORD in attributes:
        _describe_record(attributes, summary)
    summary.status = _STATUSES.get(str(get(spanformat.STATUS)), summary.status)
    if span.status.code == span.status.STATUS_CODE_ERROR and spanformat.STATUS not in attributes:
        summary.status = Status.FAILED
    if summary.status is Status.FAILED:
        raised = exception_event(span)
        message = text(raised.get("exception.message")) or span.status.message
        summary.error_type = label(text(raised.get("exception.type")).rpartition(".")[2])
        summary.error_message = label(message, MAX_ERROR)
        texts.append(message)

    if kind is Kind.MODEL:
        genai.read_model(attributes, summary)
        summary.response_id = None  # each call is recorded once, and a cache may answer two alike
    elif kind is Kind.TOOL:
        summary.arguments = text(get(spanformat.INPUT)) or None
    elif kind is Kind.GRAPH:
        summary.graph = text(get(spanformat.GRAPH)) or None
        summary.graph_module = label(get(spanformat.GRAPH_MODULE))
    if not span.parent_span_id:
        summary.input_preview = preview(parsed(get(spanformat.INPUT)))
        summary.tags = labels(get(spanformat.TAGS))
        roots.read_root(span, attributes, summary)
        summary.resumes = get(spanformat.RESUMES) is True
    if spanformat.REPLAY_ID in attributes or spanformat.REPLAY_OF in attributes:
        summary.replay_id = label(get(spanformat.REPLAY_ID))
        summary.replay_of = label(get(spanformat.REPLAY_OF))
    if spanformat.ORIGIN in attributes or spanformat.REPLAYS_STEP in attributes:
        summary.origin = _ORIGINS.get(str(get(spanformat.ORIGIN)))
        summary.replays_step = label(get(spanformat.REPLAYS_STEP))
    summary.edited = get(spanformat.EDITED) is True
    summary.rehearsed = get(spanformat.REHEARSED) is True and summary.origin is Origin.EXECUTED
    summary.held = get(spanformat.HELD) is True
    if spanformat.DROPPED in attributes:
        summary.dropped = count(attributes[spanformat.DROPPED])


def _describe_record(attributes: Attributes, summary: Summary) -> None:
    # A record of a type unknown here still shows that its process was alive.
    summary.record = _RECORDS.get(str(attributes[spanformat.RECORD]), Record.HEARTBEAT)
    summary.status = Status.RUNNING
    roots.read_external_ids(attributes, summary)
    summary.value_hash = label(attributes.get(spanformat.VALUE_HASH))
    summary.value = text(attributes.get(spanformat.VALUE)) or None
    try:
        summary.step_id = bytes.fromhex(text(attributes.get(spanformat.STEP_ID))) or None
    except ValueError:
        summary.step_id = None


def payload(span: Span, attributes: Attributes) -> Payload:
    """Exactly what was recorded, since a replay feeds it back: text that holds JSON stays text."""
    read = read_payloads(shown_fields(attributes, decode=False))
    raised = {} if attributes.get(spanformat.STATUS) == Status.OK else exception_event(span)
    exception = text(raised.get("exception.type")) or None
    error = error_text(exception, text(raised.get("exception.message")) or span.status.message)
    ours = attributes.get(spanformat.ERROR_TYPE) == "SystemError"
    return Payload(
        input=read.input,
        output=read.output,
        error=error,
        error_type=None if error is None else "SystemError" if ours else "NodeError",
        exception_type=exception,
        traceback=text(raised.get("exception.stacktrace")) or None,
        entry=read.entry,
        exit=read.exit,
        attributes=read.attributes,
    )
