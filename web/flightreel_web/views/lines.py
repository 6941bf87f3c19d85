"""What the page of a step's lines is given."""

from collections.abc import Callable, Collection
from typing import Any

import orjson
from markupsafe import Markup

from flightreel.schema.line_reading import StepLines
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.runs import Step


def for_browser(
    read: StepLines, recording: RecordedRun, address: Callable[[Step], str], traced: Collection[str]
) -> Markup:
    """As the content of a script element."""
    trace = read.trace
    called = filter(
        None, (recording.get(each) for moment in trace.moments for each in moment.get("steps", ()))
    )
    data: dict[str, Any] = {
        **vars(trace),
        "values": [None if isinstance(value, str) else value for value in trace.values],
        "previews": read.previews,
        "changes": read.changes,
        "callers": read.callers,
        "raisedAt": read.raised_at,
        "logs": [entry.model_dump(exclude={"time_ns"}) for entry in read.step.logs],
        "steps": {
            step.id: {"url": address(step), "traced": step.id in traced}
            | step.model_dump(include={"name", "kind", "status", "origin"})
            for step in called
        },
    }
    return Markup(orjson.dumps(data, option=orjson.OPT_NON_STR_KEYS).decode().replace("<", "\\u003c"))
