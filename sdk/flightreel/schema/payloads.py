"""Reads the payloads of spans that flightreel's SDK wrote, in the collector and in offline replays."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import orjson
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span
from pydantic import TypeAdapter, ValidationError

from flightreel.core import spanformat
from flightreel.core.spanformat import Json, Kind, Record, Status
from flightreel.schema.large_values import TO_REPLAY, LargeValues, among, as_object
from flightreel.schema.runs import LogEntry, Run, StepDetail

_JSON_ATTRIBUTES = (
    spanformat.INPUT,
    spanformat.OUTPUT,
    spanformat.ENTRY,
    spanformat.EXIT,
    spanformat.GRAPH,
    spanformat.METADATA,
)
_LOGS = TypeAdapter(list[LogEntry])
_WRAPPING = 12  # levels that an API response adds around a payload


def python_value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case "int_value":
            return value.int_value
        case None:
            return None
        case "array_value":
            return [python_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return attribute_dict(value.kvlist_value.values)
        case field:
            return getattr(value, field)


def attribute_dict(attributes: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: pair.value.string_value or python_value(pair.value) for pair in attributes}


@dataclass
class Payloads:
    input: Json
    output: Json
    entry: dict[str, Json]
    exit: dict[str, Json]
    attributes: dict[str, Any]
    """The others, with those that hold JSON parsed."""


def read_payloads(attributes: dict[str, Any]) -> Payloads:
    """With references in place of large values."""
    rest = dict(attributes)
    for name in _JSON_ATTRIBUTES:
        if isinstance(rest.get(name), str):
            rest[name] = _parsed(rest[name])
    return Payloads(
        input=rest.pop(spanformat.INPUT, None),
        output=rest.pop(spanformat.OUTPUT, None),
        entry=as_object(rest.pop(spanformat.ENTRY, None)),
        exit=as_object(rest.pop(spanformat.EXIT, None)),
        attributes=rest,
    )


def split_extras(attributes: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `StepDetail` that come from these attributes."""
    rest = dict(attributes)
    fields: dict[str, Any] = {"attributes": rest}
    if isinstance(trace := rest.pop(spanformat.LINES, None), str):
        count = rest.pop(spanformat.LINE_COUNT, None)
        fields.update(trace=trace, line_count=count if isinstance(count, int) else 0)
    if isinstance(logs := rest.get(spanformat.LOGS), str):
        with suppress(ValidationError):  # a pipeline on the way has cut it, and it stays an attribute
            fields["logs"] = _LOGS.validate_json(logs)
            del rest[spanformat.LOGS]
    return fields


def read_steps(spans: Sequence[Span]) -> list[StepDetail]:
    """The steps among one run's spans, in start order. A step that never ended reads `unfinished`."""
    steps, large = read_stored(spans)
    return LargeValues(among(large), TO_REPLAY).in_steps(steps)


def read_stored(spans: Sequence[Span]) -> tuple[list[StepDetail], dict[str, str]]:
    """The same steps with references in place of their large values, and the texts of those by hash."""
    read = [(span, attribute_dict(span.attributes)) for span in spans]
    large = {
        found[spanformat.VALUE_HASH]: found[spanformat.VALUE]
        for _, found in read
        if spanformat.VALUE in found
    }
    latest: dict[str, tuple[Span, dict[str, Any]]] = {}
    for span, attributes in read:
        if spanformat.RECORD not in attributes:
            latest[span.span_id.hex()] = span, attributes
        elif attributes[spanformat.RECORD] == Record.START:
            latest.setdefault(attributes[spanformat.STEP_ID], (span, attributes))
    steps = [_step(step_id, *found) for step_id, found in latest.items()]
    return sorted(steps, key=lambda step: step.start_ns), large


def run_of(steps: Sequence[StepDetail]) -> Run:
    """What some steps, in start order, add up to where no collector has said."""
    root = next((step for step in steps if step.parent_id is None), steps[0])
    ended = max(step.end_ns or step.start_ns for step in steps)
    return Run(
        id=root.run_id,
        name=root.name,
        status=root.status,
        started_at=datetime.fromtimestamp(steps[0].start_ns / 1e9, UTC),
        duration_ms=(ended - steps[0].start_ns) / 1e6,
        step_count=len(steps),
        failed_steps=sum(step.status is Status.FAILED for step in steps),
        prompt_tokens=sum(step.prompt_tokens for step in steps),
        completion_tokens=sum(step.completion_tokens for step in steps),
        thread_id=root.attributes.get(spanformat.THREAD),
        replay_of=root.attributes.get(spanformat.REPLAY_OF),
        replay_id=root.attributes.get(spanformat.REPLAY_ID),
    )


def _step(step_id: str, span: Span, attributes: dict[str, Any]) -> StepDetail:
    ended = spanformat.RECORD not in attributes
    payloads = read_payloads(attributes)
    raised = next(
        (attribute_dict(event.attributes) for event in span.events if event.name == "exception"), {}
    )
    step = {
        "id": step_id,
        "run_id": span.trace_id.hex(),
        "parent_id": span.parent_span_id.hex() or None,
        "name": span.name,
        "kind": attributes.get(spanformat.KIND, Kind.OTHER),
        "status": attributes.get(spanformat.STATUS, Status.OK) if ended else Status.UNFINISHED,
        "start_ns": span.start_time_unix_nano,
        "end_ns": span.end_time_unix_nano if ended else None,
        "origin": attributes.get(spanformat.ORIGIN),
        "edited": attributes.get(spanformat.EDITED, False),
        "rehearsed": attributes.get(spanformat.REHEARSED, False),
        "held": attributes.get(spanformat.HELD, False),
        "replays_step": attributes.get(spanformat.REPLAYS_STEP),
        "superstep": attributes.get(spanformat.SUPERSTEP),
        "key": attributes.get(spanformat.KEY),
        "model": attributes.get(spanformat.MODEL),
        "prompt_tokens": attributes.get(spanformat.PROMPT_TOKENS, 0),
        "completion_tokens": attributes.get(spanformat.COMPLETION_TOKENS, 0),
    }
    return StepDetail.of(
        step,
        input=payloads.input,
        output=payloads.output,
        error=error_text(raised.get("exception.type"), raised.get("exception.message")),
        error_type=attributes.get(spanformat.ERROR_TYPE),
        exception_type=raised.get("exception.type"),
        traceback=raised.get("exception.stacktrace"),
        entry=payloads.entry,
        exit=payloads.exit,
        **split_extras(payloads.attributes),
    )


def error_text(exception_type: str | None, message: str | None) -> str | None:
    """An error as a step shows it, such as `KeyError: 'order_id'`."""
    return ": ".join(filter(None, (exception_type, message))) or None


def _parsed(text: str) -> Json:
    try:
        nested = value = orjson.loads(text)
        for _ in range(_WRAPPING):
            nested = [nested]
        orjson.dumps(nested)  # refuses what is too deep to serve
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return {"$type": "cut", "$value": text}  # mostly, a pipeline on the way shortened it
    return value
