"""Replays and pauses, as they pass between people, the collector and runners."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from pydantic_core import PydanticSerializationError, from_json, to_json

from flightreel.core.spanformat import Json, Kind
from flightreel.schema.runs import GraphInfo
from flightreel.values.markers import InvalidValue

Scope = Literal["node", "downstream"]
When = Literal["before", "after"]
PauseReason = Literal["breakpoint", "held", "interrupt"]
Action = Literal["continue", "step", "rehearse", "answer", "reject", "stop"]
PauseOutcome = Literal[
    "approved", "ran", "failed", "cut_off", "continued", "stepped", "answered", "rejected", "stopped",
    "rehearsed", "unfit", "timed_out", "abandoned",
]  # fmt: skip
EndStatus = Literal["ok", "failed", "paused", "cancelled", "unfinished", "refused"]
ReplayStatus = Literal["queued", "running"] | EndStatus
Verdict = Literal[
    "running", "stopped", "reproduced", "fixed", "still_failing", "newly_failing", "diverged", "inconclusive",
]  # fmt: skip
CaveatKind = Literal[
    "live_read", "live_call", "chance", "lossy", "lost", "miss", "code_changed", "answer_reused",
]  # fmt: skip
CAVEAT_LABELS: dict[CaveatKind, str] = {
    "live_read": "Read live",
    "live_call": "Ran live",
    "chance": "Left to chance",
    "lossy": "Not recorded whole",
    "lost": "Lost value",
    "miss": "Not in the recording",
    "code_changed": "Code changed",
    "answer_reused": "Answer reused",
}

POLL_SECONDS = 5
"""The longest that the collector keeps a runner's request waiting."""
LEASE_SECONDS = 3 * POLL_SECONDS
"""A runner, a replay or a pause whose process has been silent for this long is gone."""


def _require_portable(value: object, wrappings: int) -> None:
    """Refuses what would be changed or lost on its way, inside the objects that will carry it."""
    for _ in range(wrappings):
        value = [value]
    try:
        from_json(to_json(value), allow_inf_nan=False)
    except (ValueError, PydanticSerializationError):
        raise ValueError("holds NaN, an infinity or half a surrogate pair, or is nested too deeply") from None


def _given(value: Json) -> Json:
    _require_portable(value, wrappings=12)
    return value


Given = Annotated[Json, AfterValidator(_given)]
"""A value that a person supplies."""


class StoredRequest(BaseModel):
    """A request that the collector keeps as JSON."""

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        _require_portable(self, wrappings=4)
        return self


class Breakpoint(StoredRequest):
    model_config = ConfigDict(extra="forbid")

    node: str
    """The name of a node, a tool or a model."""
    when: When = "before"
    kind: Kind | None = None
    """With `model` or `tool`, `node` may also name the node whose calls of that kind stop."""
    unseen: bool = False
    """Accepts a name, or a field in a condition, that neither the graph nor its recent runs have."""


class ReplayRequest(StoredRequest):
    """Starts at a recorded step (`run_id`, `step_id`) or at any node (`graph_id`, `node`)."""

    model_config = ConfigDict(extra="forbid")

    run_id: str | None = None
    step_id: str | None = None
    graph_id: str | None = None
    node: list[str] | str | None = None
    """A node's name, or the names that lead to it through subgraphs."""
    scope: Scope = "downstream"
    input: Given = None
    """Replaces the step's input. A state key that it leaves out keeps its recorded value."""
    output: Given = None
    """Replaces a call's reply or result. The call itself does not run."""
    breakpoints: list[Breakpoint] = []
    allow: list[str] = []
    rehearse: list[str] = []
    """Tools to rehearse instead of holding them, where native code is fenced."""
    stubs: dict[str, Given] = {}
    recording_first: bool = False
    """A stub by name answers only the calls that the recording does not."""
    live_models: bool = False
    lines: bool = False
    """Record each line of the project's code that is executed, with the variables that it changes."""
    attended: bool = True
    """False where nobody can answer a pause: the replay then ends `paused`."""
    time_limit: float = Field(default=600, gt=0, le=86_400)
    """Seconds, not counting pauses."""
    runner_id: str | None = None

    @property
    def node_path(self) -> list[str]:
        return [self.node] if isinstance(self.node, str) else self.node or []


class InvalidInput(BaseModel):
    """Why a value that a person supplied cannot be used."""

    path: str = ""
    """Within that value, such as `items[0].price`. Empty for all of it."""
    reason: str
    stub: str | None = None
    """The stub that holds it. None for a request's `input` or `output`, or a decision's `value`."""

    @classmethod
    def of(cls, error: Exception, stub: str | None = None) -> Self:
        path, reason = (error.path, error.reason) if isinstance(error, InvalidValue) else ("", str(error))
        return cls(path=path, reason=reason, stub=stub)


class Caveat(BaseModel):
    """One way in which a replay differs from yesterday's world."""

    kind: CaveatKind
    """`live_read`, `chance` and `lossy` can make a changed outcome `inconclusive`, and `lost` always does."""
    name: str
    detail: str = ""
    advice: str = ""
    """What to pass on the command line to avoid it."""
    step_id: str | None = None
    harmless: bool = False
    """Of a `lossy` one: no code names what is missing, or any use of it would have stopped the replay."""

    @property
    def label(self) -> str:
        return CAVEAT_LABELS[self.kind]


class FileChange(BaseModel):
    """What a replay did to a file. It happened in scratch, and the real file is as it was."""

    path: str
    """From the folder in which the application runs, if it is inside that. A folder's ends in a slash."""
    change: Literal["created", "written", "appended", "renamed", "removed"]
    origin: str | None = None
    """Where it was before it was renamed."""
    size: int | None = None
    """In bytes. Of an appended file, this and `content` are of the added part."""
    content: str | None = None
    """Masked. None if it is not text."""
    cut: bool = False


class Job(BaseModel):
    """A replay that a runner has claimed."""

    id: str
    run_id: str
    """The id that the new run must take."""
    request: ReplayRequest
    graph: GraphInfo
    batch_id: str | None = None


class Outcome(BaseModel):
    """How a replay ended, as its runner reports it."""

    status: EndStatus
    output: Json = None
    error: str | None = None
    advice: str | None = None
    unfit: InvalidInput | None = None
    paused_for: PauseReason | None = None
    caveats: list[Caveat] = []
    files: list[FileChange] = []
    more_files: int = 0
    unfenced: str | None = None


class Replay(BaseModel):
    id: str
    status: ReplayStatus
    run_id: str
    """The new run."""
    request: ReplayRequest
    graph_id: str
    verdict: Verdict | None = None
    """Given when one replay that has ended is read, if it has an original."""
    summary: str | None = None
    """The verdict in words. Of an `inconclusive` one, also its cause and what to do."""
    output: Json = None
    error: str | None = None
    advice: str | None = None
    """What to pass on the command line to get past `error`."""
    unfit: InvalidInput | None = None
    """Where it was refused for a value in its request."""
    paused_for: PauseReason | None = None
    """Where it ended `paused`, what nobody could answer."""
    caveats: list[Caveat] = []
    files: list[FileChange] = []
    more_files: int = 0
    """How many changed files are past the end of that list."""
    unfenced: str | None = None
    """Where the kernel could not stop native code, a sentence that says so and why."""
    created_at: datetime
    created_by: str | None = None
    runner_id: str | None = None
    batch_id: str | None = None
    ended_at: datetime | None = None
    """Tells a replay that ended `paused` from one that reads so while it waits for a decision."""

    @property
    def ended(self) -> bool:
        return self.ended_at is not None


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
    can_rehearse: bool = False
    """True of a held tool whose code can run with the calls inside it served or held."""
    fixed: bool = False
    """True of a held effect, such as a socket, that can be run or rejected but not edited or answered."""
    static: bool = False
    """True of `interrupt_before` and `interrupt_after`, which stop like a breakpoint and ask nothing."""
    unfit: InvalidInput | None = None
    """Where it is asked again because the last decision's value could not be used."""

    def again(self, error: Exception | None) -> Self:
        """As it is asked after a decision whose value raised this error, if one did."""
        if error is None:
            return self
        detail = f"That value does not fit. {error}"
        return self.model_copy(update={"detail": detail, "unfit": InvalidInput.of(error)})


class Decision(StoredRequest):
    """`continue` runs it, with `value` as an edit; `answer` gives `value` without running.

    `rehearse` runs a held tool's code, also with `value` as an edit, and serves or holds the calls inside it.
    """

    model_config = ConfigDict(extra="forbid")

    action: Action
    value: Given = None
    decided_by: str | None = None
    unfit: InvalidInput | None = None
    """Set by the collector once the run has refused `value`, and asks again."""

    @property
    def goes_on(self) -> bool:
        """The step is to run, so that `value` is an edit."""
        return self.action not in ("answer", "reject", "stop")


class Pause(Question):
    id: str
    replay_id: str | None = None
    created_at: datetime
    expires_at: datetime | None = None
    decision: Decision | None = None
    decided_at: datetime | None = None
    on_timeout: Literal["continue", "reject"] | None = None
    """In a live run, what happens at `expires_at`."""
    waiting: bool = True
    """False once it is decided, its time is up or its process is gone."""
    outcome: PauseOutcome | None = None
    """What came of it. An `approved` call reads `ran`, `failed` or `cut_off` once its step shows that."""
