"""W3C trace context, which links a run to the run of another service that called it.

The callee is a run of its own, with its own id: the header only tells it who called.
"""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

from flightreel.core import settings
from flightreel.core.context_variables import ContextVar
from flightreel.recording.context import current_step

HEADER = "traceparent"

_TRACEPARENT = re.compile(
    r"(?!ff)[0-9a-f]{2}-((?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16})-[0-9a-f]{2}(-.*)?"
)

caller: ContextVar[str | None] = ContextVar("flightreel.caller", default=None)
"""TRACE-SPAN, while this thread or task serves a request or a job that came with a `traceparent`."""


def trace_headers() -> dict[str, str]:
    """What to send along with a job, so that the run which does it is linked to the current step.

    Empty outside a run.
    """
    step = current_step()
    return {HEADER: f"00-{step.run.id}-{step.id}-01"} if step and step.run.journal else {}


@contextmanager
def called_by(headers: Mapping[str, Any] | None) -> Iterator[None]:
    """Link the runs that start within this block to the step that made these `trace_headers()`."""
    token = caller.set(caller_in(headers) or caller.get())
    try:
        yield
    finally:
        caller.reset(token)


def caller_in(headers: object) -> str | None:
    """A header that is not well formed counts as none."""
    given = (headers.get(HEADER) or headers.get("Traceparent")) if hasattr(headers, "get") else None
    if isinstance(given, bytes):
        given = given.decode("latin-1")
    found = _TRACEPARENT.fullmatch(given.strip()) if isinstance(given, str) else None
    return found[1] if found else None


def headers_for(*names: str | None) -> dict[str, str]:
    """For a call to what goes by these names, if `propagate_to` has one of them.

    Within a span of the application's own tracing there are none: the header is then that tracing's.
    """
    patterns = settings.current().propagate_to
    is_ours = any(fnmatchcase(name.lower(), each.lower()) for each in patterns for name in names if name)
    return trace_headers() if is_ours and not host_span() else {}


def host_span() -> tuple[str, str] | None:
    find = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if find and (context := find().get_span_context()).is_valid:
        return f"{context.trace_id:032x}", f"{context.span_id:016x}"
    return None
