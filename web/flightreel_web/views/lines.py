"""What the page of a step's lines is given."""

from collections.abc import Callable, Collection
from typing import Any

import orjson
from markupsafe import Markup

from flightreel.core.spanformat import Status
from flightreel.schema.line_reading import StepLines
from flightreel.schema.line_reading import traced_steps as _traced
from flightreel.schema.recorded_run import RecordedRun
from flightreel.schema.replays import Replay
from flightreel.schema.runs import Step


def traced_steps(recording: RecordedRun) -> list[str]:
    return [step.id for step in _traced(recording)]


def opening_step(recording: RecordedRun, replay: Replay) -> Step:
    """The innermost step with lines that failed, or else the first from the chosen one on."""
    traced = traced_steps(recording)
    cause = recording.get(recording.run.cause_step_id)
    failed = [step for step in recording.path(cause) if step.status is Status.FAILED] if cause else []
    wanted = replay.request.step_id
    chosen = next(
        (step for step in recording.steps if wanted and step.replays_step == wanted), recording.root
    )
    around = {step.id for step in recording.path(chosen)[:-1]}
    later = recording.descendants(chosen)
    if replay.request.scope != "node":
        later = [step for step in recording.steps if step.start_ns >= chosen.start_ns]
    candidates = (*reversed(failed), chosen, *later)
    return next((step for step in candidates if step.id in traced and step.id not in around), chosen)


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
