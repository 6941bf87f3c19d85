"""What runners and debugged applications say to the collector, under `/api/v1/runner`."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from flightreel.schema.graphs import LiveBreakpoint
from flightreel.schema.recorded_run import RecordingIndex
from flightreel.schema.replays import Decision, Job, Outcome, Question, StoredRequest
from flightreel.schema.runs import GraphInfo, StepDetail

Id = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]


class Announcement(StoredRequest):
    name: str
    app: str
    version: str | None = None
    """Of flightreel. A runner of 0.1 does not say."""
    code_version: str | None = None
    shared: bool = False
    private: bool = False
    """True if it takes only the replays that ask for it by its id."""
    graphs: list[GraphInfo] = Field(default=[], max_length=1000)
    service: str | None = None
    """Only if the application names one."""
    builds_more: bool = False
    """True if it has a factory whose graph depends on a recorded config."""
    error: str | None = None


class Poll(BaseModel):
    running: list[Id] = Field(default=[], max_length=1000)


class Work(BaseModel):
    waiting: bool = False
    """True if there is a replay to claim."""
    abandoned: list[str] = []
    """Running replays that the collector has given up on: their processes must end."""


class Heartbeat(BaseModel):
    stop: str | None = None
    """Why the replay must stop, once it is cancelled or has been given up on."""


class Original(BaseModel):
    """The recording that a replay starts from."""

    index: RecordingIndex
    details: list[StepDetail]
    """The payloads that every replay needs first. It asks for any others, and for large values."""


class Report(StoredRequest):
    outcome: Outcome
    more: bool = False
    """True to take over the next replay of the same batch."""


class Receipt(BaseModel):
    next: Job | None = None


class PauseRequest(StoredRequest):
    """A pause of a replay, or of a live run at a breakpoint."""

    question: Question
    replay_id: str | None = None
    breakpoint_id: str | None = None
    """The breakpoint whose hit this is."""
    on_timeout: Literal["continue", "reject"] | None = None
    timeout: float | None = Field(default=None, gt=0, le=86_400)


class Answer(BaseModel):
    closed: bool = False
    """True once the pause is over, with a decision or without."""
    decision: Decision | None = None


class Breakpoints(BaseModel):
    items: list[LiveBreakpoint]
    version: str
