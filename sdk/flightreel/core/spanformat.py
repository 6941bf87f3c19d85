"""The span format: how a step travels as an ordinary OTLP span.

Attributes marked JSON hold tagged JSON (see `flightreel.values`) as text.
"""

from enum import StrEnum
from typing import Any, TypeAlias

Json: TypeAlias = Any
"""A value that is already tagged JSON, as opposed to a live object."""

VERSION = 1
SCOPE = "flightreel"


class Kind(StrEnum):
    GRAPH = "graph"
    NODE = "node"
    MODEL = "model"
    TOOL = "tool"
    HTTP = "http"
    DATA = "data"  # a call to a database, a cache or another store
    OTHER = "other"


CALL_KINDS = frozenset({Kind.MODEL, Kind.TOOL, Kind.HTTP, Kind.DATA})


class Status(StrEnum):
    RUNNING = "running"
    OK = "ok"
    FAILED = "failed"
    PAUSED = "paused"
    CANCELLED = "cancelled"
    UNFINISHED = "unfinished"


class Origin(StrEnum):
    """Where the result of a replay's step came from."""

    RECORDED = "recorded"
    EXECUTED = "executed"
    STUBBED = "stubbed"


class Record(StrEnum):
    """Zero-length spans that are not steps. Each has a span id of its own."""

    START = "start"  # a step that is still open: STEP_ID, and all that the step knew when it began
    HEARTBEAT = "heartbeat"  # the run's process is alive, or with STATUS `unfinished`, is dead
    VALUE = "value"  # a large value: VALUE_HASH and VALUE
    SCORE = "score"  # feedback on a run, in a trace of its own: the four SCORE attributes


HEARTBEAT_SECONDS = 10
SILENT_SECONDS = 3 * HEARTBEAT_SECONDS
"""An open run that has sent nothing for this long reads `unfinished`."""

# On the resource, beside `service.name` and `deployment.environment.name`.
FORMAT = "flightreel.format"
CODE_VERSION = "service.version"

# On every step. The span's name is the node's key, or the graph's, tool's or model's name.
KIND = "flightreel.kind"
STATUS = "flightreel.status"
INPUT = "flightreel.input"  # JSON
OUTPUT = "flightreel.output"  # JSON; of a paused step, what it asks
ERROR_TYPE = "flightreel.error_type"  # the error itself is the span's `exception` event
LOGS = "flightreel.logs"  # JSON: a list of `flightreel.schema.runs.LogEntry`

# What a replay needs besides input and output: JSON objects, as the step begins and ends.
# The integration that wrote them owns their keys, except these, which everyone may read:
ENTRY = "flightreel.entry"
EXIT = "flightreel.exit"
ENTRY_STATE = "state"  # the graph's state keys that the input does not hold
ENTRY_INPUT_IS_STATE = "input_is_state"  # true if the input's keys are state keys
ENTRY_CONFIG = "config"
ENTRY_HISTORY = "history"  # of an agent run, also on exit: the conversation before it
ENTRY_WITHHELD = "withheld"  # the framework kept the input from us; on exit, the output
EXIT_STATE = "state"  # of a graph: its whole final state
EXIT_WRITTEN = "written"  # of a node: the state keys that it wrote
EXIT_EXCEPTION = "exception"  # of a failed call: the exception, so that it can be served

# Small facts that come with a step's summary, so that a replay can plan without payloads.
INTEGRATION = "flightreel.integration"  # who can replay this graph or node, such as `langgraph`
SUPERSTEP = "flightreel.superstep"  # nodes of one graph step with equal numbers ran side by side
KEY = "flightreel.key"  # tells siblings of one name apart; of a call, a hash of its request

# On a graph step.
GRAPH = "flightreel.graph"  # JSON of `flightreel.schema.runs.Shape`
GRAPH_MODULE = "flightreel.graph.module"
GRAPH_PLACES = "flightreel.graph.places"  # array: the functions that built it, innermost first, then a module

# On a run's root.
INIT_PLACES = "flightreel.init_places"  # array: the modules that called init(), as APP would name them
THREAD = "gen_ai.conversation.id"
USER = "user.id"
TAGS = "flightreel.tags"  # array of strings
METADATA = "flightreel.metadata"  # JSON
EXTERNAL_IDS = "flightreel.external_ids"  # array of strings; also on heartbeats, in case the root never ends
CALLER = "flightreel.caller"  # TRACE-SPAN: the ids in the `traceparent` that it was called with
RESUMES = "flightreel.resumes"  # true if this run continues its thread's latest paused run
INCOMPLETE = "flightreel.incomplete"  # true if a full spool dropped some of its steps
TIME_ZONE = "flightreel.time_zone"  # of the process, such as `Asia/Tokyo`, if it has a name
UTC_OFFSET = "flightreel.utc_offset"  # seconds by which its local time was ahead
OPTIONS = "flightreel.options"  # which of `redact`, `types`, `read_only` and `replay_context` init() had
DATA = "flightreel.data"  # what is recorded of data calls: `rows`, or only the `calls`
IMPORTED_AT = "flightreel.imported_at"  # when its process imported flightreel, in epoch seconds
TABLES = "flightreel.tables"  # JSON: what its process's imports learned of a database's tables
SET_UP = "flightreel.set_up"  # JSON: what its process's stores answered as it started
DRAWS = "flightreel.draws"  # JSON: by step and function, what `random` and `uuid4` gave
SET_ORDERS = "flightreel.set_orders"  # JSON: the order in which its sets iterated
FILES = "flightreel.files"  # JSON: by path, a checksum of each file that its steps read
REPLAY_ID = "flightreel.replay.id"
REPLAY_OF = "flightreel.replay.of"  # absent after a mock start

# On a step of a replay, or one that a person changed in a live run.
ORIGIN = "flightreel.origin"
EDITED = "flightreel.edited"
EDITED_BY = "flightreel.edited_by"
HELD = "flightreel.held"
RUNS_GRAPH = "flightreel.runs_graph"  # a tool that is a mere wrapper around a graph
REHEARSED = "flightreel.rehearsed"  # a tool whose code ran, with the calls inside it under the replay rules
LINES = "flightreel.lines"  # JSON of `flightreel.schema.lines.Trace`
LINE_COUNT = "flightreel.line_count"
REPLAYS_STEP = "flightreel.replay.step"  # the id of the original step that this one stands for

# On a call, beside the standard `gen_ai.*` and `http.*` attributes.
READ_ONLY = "flightreel.read_only"
DB_SYSTEM = "db.system.name"
ROWS_MISSING = "rows_missing"  # a key of a data call's output: why its `rows` are not all there
FIRST_CHUNK_MS = "flightreel.first_chunk_ms"
MODEL = "gen_ai.request.model"
PROMPT_TOKENS = "gen_ai.usage.input_tokens"
COMPLETION_TOKENS = "gen_ai.usage.output_tokens"
PROVIDER = "gen_ai.provider.name"
HOST = "server.address"
# Parts of those two counts that have prices of their own.
CACHE_READ_TOKENS = "gen_ai.usage.cache_read.input_tokens"
CACHE_WRITE_TOKENS = "gen_ai.usage.cache_creation.input_tokens"
CACHE_WRITE_1H_TOKENS = "gen_ai.usage.cache_creation_1h.input_tokens"  # those of the writes kept for an hour
AUDIO_PROMPT_TOKENS = "gen_ai.usage.audio.input_tokens"
AUDIO_COMPLETION_TOKENS = "gen_ai.usage.audio.output_tokens"
WEB_SEARCHES = "gen_ai.usage.web_search_requests"

# On records.
SCORE_RUN = "flightreel.score.run"  # a run's id, or an external id
SCORE_NAME = "flightreel.score.name"
SCORE_VALUE = "flightreel.score.value"
SCORE_COMMENT = "flightreel.score.comment"
RECORD = "flightreel.record"
STEP_ID = "flightreel.step_id"
VALUE_HASH = "flightreel.value.hash"  # hex; its first 16 digits are the record's span id
VALUE = "flightreel.value"  # JSON; other payloads refer to it as {"$type": "ref", "$value": hash}

# On any span: how many steps its process has had to drop since the last report.
DROPPED = "flightreel.dropped"

"""The key of a root step's entry that a graph factory receives."""
