"""Runs, steps and graphs, as the JSON API shows them and its clients read them."""

import hashlib
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from flightreel.core.spanformat import Json, Kind, Origin, Status
from flightreel.schema.scores import ScoreValue
from flightreel.values.code_hashes import code_differs, source_part

Item = TypeVar("Item")


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = None


class Run(BaseModel):
    id: str
    name: str
    status: Status
    started_at: datetime
    duration_ms: float
    step_count: int
    failed_steps: int
    prompt_tokens: int
    completion_tokens: int
    thread_id: str | None = None
    replay_of: str | None = None
    replay_id: str | None = None
    resumes: bool = False
    service: str | None = None
    environment: str | None = None
    code_version: str | None = None
    graph_id: str | None = None
    user_id: str | None = None
    tags: list[str] = []
    input_preview: str = ""
    error_preview: str = ""
    cause_step_id: str | None = None
    """The step in which its failure began, or else in which its process died."""
    pinned: bool = False
    marked_wrong: bool = False
    external_ids: list[str] = []
    scores: list[ScoreValue] = []
    output_preview: str = ""
    """Like `cost`, it is worked out for a list of runs and for a run that is asked for by id."""
    cost: float | None = None
    """US dollars. None unless every model call has a price."""


class Step(BaseModel):
    """A step without its payloads."""

    id: str
    run_id: str
    parent_id: str | None
    name: str
    kind: Kind
    status: Status
    start_ns: int
    end_ns: int | None
    origin: Origin | None = None
    edited: bool = False
    held: bool = False
    rehearsed: bool = False
    """It is a tool whose code ran, with the calls inside it served or held."""
    replays_step: str | None = None
    superstep: int | None = None
    key: str | None = None
    model: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that the provider read from its cache."""
    extra_usage: dict[str, int] | None = None
    """Other counts that have prices of their own, such as `cache_write_tokens`."""
    provider: str | None = None
    host: str | None = None
    duplicate: bool = False
    """Another step reports the same model call, so totals leave this one out."""


class Metrics(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    invoke_time_ms: int
    completion_time_ms: int | None = None


class NodeDebugState(BaseModel):
    node_key: str
    input: Json = None
    output: Json = None
    error: str | None = None
    error_type: Literal["NodeError", "SystemError"] | None = None
    metrics: Metrics


class Event(BaseModel):
    name: str
    time_ns: int
    attributes: dict[str, Any] = {}


class LogEntry(BaseModel):
    time_ns: int
    level: str
    """Such as `warning`. Of what a replay printed, `stdout` or `stderr`."""
    logger: str = ""
    message: str
    left_out: int = 0
    """How many entries before this one were past the limit."""
    moment: int | None = None
    """Where the step's lines are recorded, the index of the one that wrote it."""


class StepDetail(Step):
    """A step with its payloads. `attributes` holds whatever the other fields do not."""

    state: NodeDebugState
    exception_type: str | None = None
    traceback: str | None = None
    entry: dict[str, Json] = {}
    exit: dict[str, Json] = {}
    attributes: dict[str, Any] = {}
    resource: dict[str, Any] = {}
    events: list[Event] = []
    links: list[dict[str, Any]] = []
    logs: list[LogEntry] = []
    line_count: int = 0
    """How many executed lines are recorded. They have an endpoint of their own."""
    trace: str | None = Field(default=None, exclude=True, repr=False)
    """Those lines, for `line_reading` to parse."""

    @classmethod
    def of(
        cls,
        step: dict[str, Any],
        *,
        input: Json,
        output: Json,
        error: str | None,
        error_type: Any,
        **rest: Any,
    ) -> "StepDetail":
        """From the fields of a `Step`, several of which `state` repeats."""
        metrics = Metrics(
            prompt_tokens=step["prompt_tokens"],
            completion_tokens=step["completion_tokens"],
            invoke_time_ms=step["start_ns"] // 10**6,
            completion_time_ms=step["end_ns"] and step["end_ns"] // 10**6,
        )
        state = NodeDebugState(
            node_key=step["name"],
            input=input,
            output=output,
            error=error,
            error_type=error_type,
            metrics=metrics,
        )
        return cls(**step, state=state, **rest)


class Edge(BaseModel):
    source: str
    target: str
    conditional: bool = False


class Node(BaseModel):
    name: str
    kind: Kind = Kind.NODE
    code: str | None = None
    """A hash of the node's code, to tell which nodes changed."""
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    subgraph: "Shape | None" = None


START, END = "__start__", "__end__"


class Shape(BaseModel):
    """A graph's structure. Edges may name START and END; only announced shapes have schemas."""

    nodes: list[Node] = []
    edges: list[Edge] = []
    code: str | None = None
    """A hash of the graph's own code, where that is a function."""

    def runs_like(self, other: "Shape") -> bool:
        """Whether it is the same version, with the same constants."""
        if self.version != other.version or code_differs(self.code, other.code):
            return False
        pairs = zip(*(sorted(each.nodes, key=lambda node: node.name) for each in (self, other)), strict=False)
        return not any(
            code_differs(a.code, b.code)
            or (a.subgraph and b.subgraph and not a.subgraph.runs_like(b.subgraph))
            for a, b in pairs
        )

    @property
    def version(self) -> str | None:
        """The code version of an application that has none: a hash of the structure and the nodes' code."""
        if not (self.code or any(node.code for node in self.nodes)):
            return None
        nodes = [
            ascii((node.name, node.code and source_part(node.code), node.subgraph and node.subgraph.version))
            for node in self.nodes
        ]
        edges = [(edge.source, edge.target, edge.conditional) for edge in self.edges]
        text = ascii((self.code and source_part(self.code), sorted(nodes), sorted(edges)))
        return f"graph-{hashlib.blake2b(text.encode(), digest_size=4).hexdigest()}"


class GraphInfo(BaseModel):
    name: str
    module: str
    service: str | None = None
    """None where the code that defines the graph names no service: it then matches any."""
    shape: Shape = Shape()
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
