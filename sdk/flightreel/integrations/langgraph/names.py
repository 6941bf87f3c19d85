"""LangGraph's reserved names, which its checkpoints fix, and the keys of our own payloads."""

from typing import Final

from flightreel.core import graph_names
from flightreel.core.spanformat import ENTRY_WITHHELD

UNNAMED = graph_names.UNNAMED
START = "__start__"
END = "__end__"
BRANCH = "branch:to:"
JOIN = "join:"
TASKS = "__pregel_tasks"
PULL = "__pregel_pull"
PREVIOUS = "__previous__"
RETURN = "__return__"
RESUME = "__resume__"
ERROR = "__error__"
NO_WRITES = "__no_writes__"

CONF: Final = "configurable"
CALL = "__pregel_call"
CHECKPOINTER = "__pregel_checkpointer"
RESUMING = "__pregel_resuming"
RUNTIME = "__pregel_runtime"
SCRATCHPAD = "__pregel_scratchpad"

# In the entry of a graph, and of the first node of each superstep.
CHANNELS = "channels"  # what is not state: pending nodes, half-filled joins, Sends
SHARED_BY_SENDS = "shared_by_sends"  # pairs of places at which their payloads hold one and the same object
STEP = "step"
STOP = "stop"  # the superstep at which the recursion limit is reached

# In a graph's entry.
CONFIG = "config"
CONTEXT = "context"
TRAITS = "traits"  # any of `async`, `checkpointer`, `store`, `resumed`
INTERRUPTS = "interrupts"  # the nodes that the caller asked to stop `before` and `after`

# In a node's entry.
CHANNEL = "channel"  # the one channel whose value the input is
RAW = "raw"  # state values that the input's class converted
UNSET = "unset"  # fields of the input that hold a default, not state
FINISHED = "finished"  # [name, key, writes] of siblings that ended before this run resumed
CACHE_ENTRY = "cache_entry"
ANSWERS = "answers"  # what its `interrupt()` calls returned; also in the exit
WITHHELD = ENTRY_WITHHELD  # a TracePolicy changed the input; in the exit, the output

# In a node's exit.
SENT = "sent"  # writes made before it returned
ROUTED = "routed"  # its routers' writes
WRITES = "writes"  # all its writes, where it returned nothing because it never ran
RAISED = "raised"  # its output is a Command that it raised

# In a graph's exit.
NODE_COUNT = "node_count"

# Attribute of a node that LangGraph did not run: `cache` or `checkpoint`.
REUSED = "langgraph.reused"
