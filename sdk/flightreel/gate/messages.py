"""What passes between the gate and the processes that hold the application."""

from dataclasses import dataclass, field

from flightreel.gate.git import Checkout
from flightreel.gate.lines import Statement
from flightreel.schema.batches import BatchRequest, Difference, EndedReplay
from flightreel.schema.replays import FileChange
from flightreel.schema.runs import GraphInfo


@dataclass(frozen=True)
class Setup:
    app: str
    request: BatchRequest
    first: bytes | None
    """The recording whose time, and whose answers from databases, the import sees."""
    checks: list[str] = field(default_factory=list)
    checkout: Checkout | None = None
    """Set in the processes of the base."""
    watched: dict[str, list[Statement]] = field(default_factory=dict)
    """The changed statements, by file."""
    has_changes: bool = False
    """Whether anything differs from the base."""
    keeps: str = "none"
    """Whose steps are sent back: `all`, those of `different` replays, or `none`."""


@dataclass
class Inventory:
    """A process's first message: the application as it has found it."""

    error: str | None = None
    graphs: list[GraphInfo] = field(default_factory=list)
    builds_more: bool = False
    service: str | None = None
    files: set[str] = field(default_factory=set)
    """The project's files that the import read."""


@dataclass(frozen=True)
class ToolHashes:
    """Asks for the hashes of the project's functions that have these names."""

    names: frozenset[str]


@dataclass
class Fault:
    """A replay gave no result."""

    cause: str
    process_ended: bool = False


class ImportAgain:
    """The import read the clock, and this run was recorded by a process that started at another time."""


@dataclass
class Baseline:
    """How a run's replay on the base ended."""

    obstacle: Difference | None
    """None if it reproduces the run."""
    ending: str
    """Equal for two replays that depart from the recording in the same way, or not at all."""
    files: list[FileChange] = field(default_factory=list)
    worn: bool = False
    """The process must not replay again."""
    troubles: frozenset[str] | None = None
    """Its new failures and its held calls. None if it could not be judged."""


@dataclass
class CannotRehearse:
    """The base does not reproduce the run while it rehearses these tools, so they must be served."""

    tools: frozenset[str]
    worn: bool


@dataclass
class Task:
    recording: bytes
    """JSON of a `WholeRecording`."""
    baseline: Baseline | None = None
    reached: set[tuple[str, int]] = field(default_factory=set)
    """The changed statements that need no more watching."""
    served: frozenset[str] = frozenset()
    """The tools that are not rehearsed unless their hash has changed."""


@dataclass
class Result:
    replay: EndedReplay
    spans: bytes = b""
    """An OTLP request."""
    lines: set[tuple[str, int]] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    steps: set[tuple[str, str]] = field(default_factory=set)
    """The kinds and names of those that ran."""
    changes: list[tuple[str, str, str]] = field(default_factory=list)
    """Kind, name and change of the code that differs from the recording's."""
    worn: bool = False
