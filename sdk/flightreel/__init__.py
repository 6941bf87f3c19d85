"""A flight recorder for LLM agents: call `init()` once, then replay any recorded step."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from flightreel.bootstrap import init
    from flightreel.integrations.as_tool import as_tool
    from flightreel.integrations.plain import graph, node, tool
    from flightreel.recording import flush
    from flightreel.recording.feedback import feedback
    from flightreel.recording.labels import annotate, run_id, run_url
    from flightreel.recording.trace_context import called_by, trace_headers
    from flightreel.values.redact_rules import EMAILS, PERSONAL_DETAILS, PHONE_NUMBERS, payload_of

__all__ = [
    "EMAILS",
    "PERSONAL_DETAILS",
    "PHONE_NUMBERS",
    "annotate",
    "as_tool",
    "called_by",
    "feedback",
    "flush",
    "graph",
    "init",
    "node",
    "payload_of",
    "run_id",
    "run_url",
    "tool",
    "trace_headers",
]

# Loaded on first use, so that the collector and the command line do not pay for the recorder.
_HOMES = {
    **dict.fromkeys(("EMAILS", "PERSONAL_DETAILS", "PHONE_NUMBERS", "payload_of"), "values.redact_rules"),
    "annotate": "recording.labels",
    "as_tool": "integrations.as_tool",
    "called_by": "recording.trace_context",
    "feedback": "recording.feedback",
    "flush": "recording",
    "graph": "integrations.plain",
    "init": "bootstrap",
    "node": "integrations.plain",
    "run_id": "recording.labels",
    "run_url": "recording.labels",
    "tool": "integrations.plain",
    "trace_headers": "recording.trace_context",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'flightreel' has no attribute {name!r}")
        found = globals()[name] = getattr(importlib.import_module(f"flightreel.{_HOMES[name]}"), name)
        return found

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
