"""Copies the spans that the host records inside a step. The host's own tracing is only observed.

It wraps the SDK's span class, so it sees every provider, whenever that is set up.
"""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from opentelemetry.sdk.trace import Span
from opentelemetry.trace import StatusCode

from flightreel import values
from flightreel.core import faults
from flightreel.core.spanformat import Status
from flightreel.integrations.hooks import Hook
from flightreel.recording import LiveStep, clock, current_step
from flightreel.recording.frames import Event

# Tokens are counted on our own model steps, and our own attributes are ours to set.
_LEFT_OUT = ("flightreel.", "gen_ai.usage.", "llm.token_count.", "llm.usage.", "ai.usage.")
_USAGE_REPORTS = ("crewai.telemetry",)
"""The tracers with which libraries report to their makers."""


@dataclass
class _Copy:
    under: LiveStep
    id: str
    parent_id: str
    start_ns: int


_copies: WeakKeyDictionary[Span, _Copy] = WeakKeyDictionary()
_by_host_id: WeakValueDictionary[int, _Copy] = WeakValueDictionary()


@faults.guard("noting a span of the application's")
def _note(span: Span, step: LiveStep) -> None:
    outer = _by_host_id.get(span.parent.span_id) if span.parent else None
    parent_id = outer.id if outer and outer.under is step else step.id
    copy = _copies[span] = _Copy(step, clock.step_id(), parent_id, step.run.now())
    _by_host_id[span.context.span_id] = copy


@faults.guard("copying a span of the application's")
def _write(span: Span, copy: _Copy) -> None:
    # The host's clock may be a replay's recorded one, so its times count only as distances.
    shift = copy.start_ns - (span.start_time or 0)
    events: list[Event] = [
        (values.mask_text(event.name), max(event.timestamp + shift, 0), _masked(event.attributes))
        for event in span.events
    ]
    copy.under.run.write_copy(
        copy.id,
        copy.parent_id,
        values.mask_text(span.name),
        copy.start_ns,
        Status.FAILED if span.status.status_code is StatusCode.ERROR else Status.OK,
        _masked(span.attributes),
        events,
    )


def _masked(attributes: Any) -> dict[str, Any]:
    kept = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in (attributes or {}).items()
        if not key.startswith(_LEFT_OUT)
    }
    return {key: values.encode({key: value}).get(key) for key, value in kept.items()}


def _start(start: Any, span: Span, /, *args: Any, **kwargs: Any) -> None:
    start(span, *args, **kwargs)
    scope = span.instrumentation_scope
    if (step := current_step()) and not (scope and scope.name in _USAGE_REPORTS):
        _note(span, step)


def _end(end: Any, span: Span, /, *args: Any, **kwargs: Any) -> None:
    end(span, *args, **kwargs)
    if _copies and (copy := _copies.pop(span, None)):
        _write(span, copy)


HOOKS = [Hook(Span, "start", _start), Hook(Span, "end", _end)]
