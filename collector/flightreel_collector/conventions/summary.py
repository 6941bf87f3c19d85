"""What a convention reads from a span: a summary at ingest, and the payload when someone looks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from flightreel.core.spanformat import Json, Kind, Origin, Record, Status
from flightreel.schema.runs import Event

REHEARSED = "rehearsed"
"""How the origin of a tool that was executed as a rehearsal is stored."""
MAX_LABEL = 256
"""Names, ids and tags are cut to this many characters. The stored span keeps them whole."""
MAX_ERROR = 500
MAX_PREVIEW = 200
MAX_COUNT = 2**31 - 1
"""A larger token count or superstep is nonsense, and reads as absent."""


@dataclass(slots=True)
class Summary:
    """Labels hold no NUL and are bounded, and numbers fit 32 bits, so any column takes them.

    `texts`, `arguments`, `graph` and `value` are as the producer sent them.
    """

    name: str
    kind: Kind = Kind.OTHER
    status: Status = Status.OK
    """The span's own. A foreign run is paused if any of its steps is, whatever its root says."""
    error_type: str | None = None
    """The exception's class, such as `KeyError`."""
    error_message: str | None = None

    # Set on model steps only, so totals that an agent repeats are never counted.
    model: str | None = None
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int = 0
    """The part of `prompt_tokens` that was read from the provider's cache."""
    extra_usage: dict[str, int] | None = None
    """The other counts that have prices of their own, under the names that `genai-prices` gives them."""
    provider: str | None = None
    host: str | None = None
    response_id: str | None = None
    """Model steps of one run that share it, or that nest, are one call."""

    arguments: str | None = None
    """Of a tool step, whose `name` is the tool's: JSON text, or plain text."""
    thread_id: str | None = None
    user_id: str | None = None
    tags: Sequence[str] = ()
    external_ids: Sequence[str] = ()
    caller: str | None = None
    """Of a root: TRACE-SPAN, the span in another trace that started it."""
    texts: Sequence[str] = ()
    """What search should find, each JSON text or plain text."""
    input_preview: str = ""
    """Of a root or a graph only."""
    superstep: int | None = None

    # The rest comes from flightreel's own spans alone; see `flightreel.core.spanformat`.
    native: bool = False
    record: Record | None = None
    step_id: bytes | None = None
    """The step that a start record announces."""
    key: str | None = None
    origin: Origin | None = None
    edited: bool = False
    held: bool = False
    rehearsed: bool = False
    replays_step: str | None = None
    replay_id: str | None = None
    replay_of: str | None = None
    resumes: bool = False
    graph: str | None = None
    """JSON text of the graph's shape."""
    graph_module: str | None = None
    value_hash: str | None = None
    value: str | None = None
    dropped: int = 0

    def add_usage(self, unit: str, amount: int) -> None:
        if amount:
            self.extra_usage = {**(self.extra_usage or {}), unit: amount}


@dataclass(slots=True)
class Payload:
    """Everything that a span says. All of it is tagged JSON, safe to serialise."""

    input: Json = None
    output: Json = None
    error: str | None = None
    error_type: str | None = None
    """`NodeError` or `SystemError`, where there is an error."""
    exception_type: str | None = None
    traceback: str | None = None
    entry: dict[str, Json] = field(default_factory=dict)
    exit: dict[str, Json] = field(default_factory=dict)
    attributes: dict[str, Any] = field(default_factory=dict)
    """Those that the fields above do not hold."""
    events: list[Event] = field(default_factory=list)
    links: list[dict[str, Any]] = field(default_factory=list)
    resource: Mapping[str, Any] = field(default_factory=dict)
