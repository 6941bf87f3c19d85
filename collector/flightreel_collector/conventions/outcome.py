"""Whether a span failed, paused or was cancelled, and why."""

import re
from dataclasses import dataclass

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from flightreel.core.spanformat import Status
from flightreel.schema.otlp_json import encodable
from flightreel.schema.payloads import attribute_dict
from flightreel_collector.conventions.attributes import Attributes, mapping, text

_ERROR_CODE = 2
_TRACEBACK = "Traceback (most recent call last)"
_NAMED = re.compile(r"([A-Za-z_][\w.]{0,200})(: |\()")
_EXCEPTION_SUFFIXES = ("Error", "Exception", "Interrupt", "Command", "Exit", "Timeout")
_QUOTED = re.compile(r"""(['"])(.*)\1,?""", re.DOTALL)

# Frameworks steer with these exceptions, and producers report them as errors.
_NOT_FAILURES = {
    "GraphInterrupt": Status.PAUSED,
    "NodeInterrupt": Status.PAUSED,
    "ApprovalRequired": Status.PAUSED,
    "CallDeferred": Status.PAUSED,
    "ParentCommand": Status.OK,
    "CancelledError": Status.CANCELLED,
    "GeneratorExit": Status.CANCELLED,
    "KeyboardInterrupt": Status.CANCELLED,
}


@dataclass(slots=True)
class Outcome:
    status: Status
    exception: str | None = None
    message: str = ""
    traceback: str | None = None


def outcome_of(span: Span, attributes: Attributes) -> Outcome | None:
    """None for a plain success."""
    failed = (
        span.status.code == _ERROR_CODE
        or attributes.get("langfuse.observation.level") == "ERROR"
        or attributes.get("haystack.tool.error") is True
    )
    remark = attributes.get("langfuse.observation.status_message")
    if not (failed or remark or span.events):
        return None

    event = exception_event(span)
    exception = text(event.get("exception.type")) or text(attributes.get("error.type"))
    message = text(event.get("exception.message")) or span.status.message or text(remark)
    traceback = text(event.get("exception.stacktrace"))
    if not message and failed:
        message = text(mapping(attributes.get("haystack.agent.step.tool.output")).get("error"))
        message = encodable(message)
    if _TRACEBACK in message[1:]:
        # LangChain tracers append the traceback of the real exception to its repr.
        message, _, rest = message.partition(_TRACEBACK)
        traceback = _TRACEBACK + rest
    if exception in ("", "Exception"):
        exception, message = _named(message) or (exception, message)
    if message.startswith(("(Interrupt(", "[Interrupt(")) and not exception:
        exception = "GraphInterrupt"
    exception = exception.rpartition(".")[2]

    status = _NOT_FAILURES.get(exception, Status.FAILED if failed else Status.OK)
    return None if status is Status.OK else Outcome(status, exception or None, message, traceback or None)


def exception_event(span: Span) -> Attributes:
    """The last exception that the span recorded."""
    for event in reversed(span.events):
        if event.name == "exception":
            return attribute_dict(event.attributes)
    return {}


def _named(message: str) -> tuple[str, str] | None:
    """Splits `KeyError: text` or `KeyError('text')`."""
    match = _NAMED.match(message)
    if not match or not match[1].endswith(_EXCEPTION_SUFFIXES):
        return None
    rest = message[match.end() :]
    if match[2] == "(":
        rest = rest.rstrip().removesuffix(")")
        if quoted := _QUOTED.fullmatch(rest):
            rest = quoted[2]
    return match[1], rest
