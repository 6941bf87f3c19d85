"""A graph's state around one step."""

from typing import Literal

from pydantic import BaseModel

from flightreel.core.spanformat import Json, Kind
from flightreel.schema.runs import Step
from flightreel.values import paths
from flightreel.values.diff import diff
from flightreel_collector.collector import Collector
from flightreel_collector.errors import NotFound
from flightreel_collector.runs import runs
from flightreel_collector.runs.snapshots import Snapshots, State

How = Literal["changed", "added", "removed"]


class Change(BaseModel):
    key: str
    path: str
    kind: How
    before: Json = None
    after: Json = None


class StateChange(BaseModel):
    step: Step
    """The step asked for or, for a call, the node that made it."""
    before: State
    after: State
    changes: list[Change]
    exact: bool
    """False if no later step shows the state, so that `after` is `before` with the output laid over it."""
    shared_with: list[Step]
    """Nodes that ran beside it and wrote the same keys, or may have made a change in place.
    `after` holds their changes too."""


def state_change(collector: Collector, run_id: str, step_id: str) -> StateChange:
    recording = runs.recording(collector, run_id)
    asked = recording.get(step_id.lower())
    if asked is None:
        raise NotFound(f"Run {recording.run.id} has no step {step_id!r}.")
    holders = [step for step in recording.path(asked) if step.kind in (Kind.NODE, Kind.GRAPH)]
    step = holders[-1] if holders else asked
    states = Snapshots(collector, recording)
    before, after, exact = states.around(step)
    changes = [
        Change(
            key=str(paths.split(change.path)[0]) if change.path else "",
            path=change.path,
            kind=change.kind,
            before=change.before,
            after=change.after,
        )
        for change in diff(before, after)
    ]
    return StateChange(
        step=step, before=before, after=after, changes=changes, exact=exact, shared_with=states.sharing(step)
    )
