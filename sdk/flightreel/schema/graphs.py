"""The graphs that a collector knows, with their runners, live breakpoints and inputs."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from flightreel.core.spanformat import Json, Kind
from flightreel.schema import expressions
from flightreel.schema.replays import Breakpoint, Given, StoredRequest
from flightreel.schema.runs import Shape


class RunnerInfo(BaseModel):
    id: str
    name: str
    """The machine that it runs on."""
    app: str
    code_version: str | None = None
    owner: str | None = None
    """The only person whose replays it takes, unless it is shared."""
    shared: bool = False
    error: str | None = None
    """Why its code does not import just now."""
    started_at: datetime


class Graph(BaseModel):
    id: str
    name: str
    module: str
    service: str | None
    runners: int
    """How many are connected."""
    nested: bool = False
    """True if it is known only as a part of another graph."""


class GraphVersion(BaseModel):
    code_version: str
    first_seen: datetime


class GraphDetail(Graph):
    """The shape is that of today's code where a runner is connected, else the latest known."""

    shape: Shape
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    versions: list[GraphVersion] = []
    connected: list[RunnerInfo] = []
    runner_command: str
    """The command that starts a runner for it."""


class LiveBreakpointRequest(Breakpoint):
    """Stops matching steps in applications that were started with `debug=True`."""

    node: str = Field(min_length=1, max_length=500)
    graph_id: str | None = None
    """None stands for every graph."""
    gate: bool = False
    """An approval gate: a tool that nobody approves in time is rejected. A breakpoint continues."""
    condition: str | None = Field(default=None, max_length=2000)
    """JMESPath, on the step's input."""
    hit_limit: int | None = Field(default=None, ge=1, le=1_000_000)
    timeout: float = Field(default=300, gt=0, le=86_400)

    @model_validator(mode="after")
    def _gate_is_before_a_tool(self) -> Self:
        if self.gate:
            if self.when != "before" or self.kind not in (None, Kind.TOOL):
                raise ValueError("an approval gate stands before a tool")
            self.kind = Kind.TOOL
        return self

    @property
    def on_timeout(self) -> Literal["continue", "reject"]:
        return "reject" if self.gate else "continue"

    def stops(self, name: str, step_input: Json) -> bool:
        """Whether its condition stops this step. A gate also stops a call that it cannot judge."""
        if not self.condition:
            return True
        document = expressions.document(step_input)
        if not self.gate:
            return expressions.holds(self.condition, document)
        # The tools of a node each have their own arguments, so there a missing field is no surprise.
        return expressions.decides(self.condition, document, needs_fields=name == self.node) is not False


class LiveBreakpoint(LiveBreakpointRequest):
    id: str
    graph: Graph | None = None
    hits: int = 0
    created_at: datetime
    created_by: str | None = None
    warning: str | None = None
    """In the answer that sets it: why it may never stop anything."""


class TriedStep(BaseModel):
    run_id: str
    step_id: str
    name: str
    input: Json
    stops: bool


class BreakpointTrial(BaseModel):
    """What a breakpoint or a gate would have done in recent runs."""

    names: list[str]
    """Those that it could be set on."""
    steps: list[TriedStep] = []
    """The latest steps at that name, newest first."""
    mistake: str | None = None
    """Why it is refused, unless `unseen` is set."""
    warning: str | None = None


class SavedInput(StoredRequest):
    name: str = Field(min_length=1, max_length=200)
    node: list[str] = Field(default=[], max_length=32)
    """The names that lead to the node; empty for the graph's own input."""
    input: Given


class RecentInput(BaseModel):
    run_id: str
    step_id: str
    started_at: datetime
    input: Json
