"""Replays and pauses, as they pass between people, the collector and runners."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from flightreel.models import GraphInfo
from flightreel.spanformat import Json, Kind

Scope = Literal["node", "downstream"]
When = Literal["before", "after"]
PauseReason = Literal["breakpoint", "held", "interrupt"]
Action = Literal["continue", "step", "answer", "reject", "stop"]
EndStatus = Literal["ok", "failed", "paused", "cancelled", "unfinished", "refused"]
ReplayStatus = Literal["queued", "running"] | EndStatus


class Breakpoint(BaseModel):
    node: str
    """The name of a node, a tool or a model."""
    when: When = "before"
    kind: Kind | None = None
    """With `model` or `tool`, `node` may also name the node whose calls of that kind stop."""


class ReplayRequest(BaseModel):
    """Starts at a recorded step (`run_id`, `step_id`) or at any node (`graph_id`, `node`)."""

    model_config = ConfigDict(extra="forbid")

    run_id: str | None = None
    step_id: str | None = None
    graph_id: str | None = None
    node: list[str] | str | None = None
    """A node's name, or the names that lead to it through subgraphs."""
    scope: Scope = "downstream"
    input: Json = None
    """Replaces the step's input. A state key that it leaves out keeps its recorded value."""
    output: Json = None
    """Replaces a call's reply or result. The call itself does not run."""
    breakpoints: list[Breakpoint] = []
    allow: list[str] = []
    stubs: dict[str, Json] = {}
    live_models: bool = False
    attended: bool = True
    """False where nobody can answer a pause: the replay then ends `paused`."""
    time_limit: float = Field(600, gt=0, le=86_400)
    """Seconds, not counting pauses."""
    runner_id: str | None = None


class Caveat(BaseModel):
    """One way in which a replay differs from yesterday's world."""

    kind: Literal["live_read", "live_call", "lossy", "miss", "code_changed"]
    name: str
    detail: str = ""
    step_id: str | None = None


class Job(BaseModel):
    """A replay that a runner has claimed."""

    id: str
    run_id: str
    """The id that the new run must take."""
    request: ReplayRequest
    graph: GraphInfo


class Outcome(BaseModel):
    """How a replay ended, as its runner reports it."""

    status: EndStatus
    output: Json = None
    error: str | None = None
    caveats: list[Caveat] = []


class Replay(BaseModel):
    id: str
    status: ReplayStatus
    run_id: str
    """The new run."""
    request: ReplayRequest
    output: Json = None
    error: str | None = None
    caveats: list[Caveat] = []
    created_at: datetime
    created_by: str | None = None
    runner_id: str | None = None
    batch_id: str | None = None


class Question(BaseModel):
    """What a waiting run asks a person."""

    run_id: str
    step_id: str | None = None
    reason: PauseReason
    name: str
    kind: Kind
    when: When = "before"
    value: Json = None
    """The state, the prompt, the arguments or the result that waits; or an interrupt's payload."""
    recorded_input: Json = None
    recorded_output: Json = None
    """With `recorded_input`, the nearest recorded call: an answer to offer."""
    detail: str = ""
    """Why it waits, in a sentence."""


class Decision(BaseModel):
    """`continue` runs it, with `value` as an edit; `answer` gives `value` without running."""

    action: Action
    value: Json = None
    decided_by: str | None = None


class Pause(Question):
    id: str
    replay_id: str | None = None
    created_at: datetime
    expires_at: datetime | None = None
    decision: Decision | None = None
    decided_at: datetime | None = None
