"""What recording reads of LangGraph's insides. A release that lacks any of it runs untouched."""

from langgraph._internal import _constants, _typing
from langgraph._internal._scratchpad import PregelScratchpad
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel._read import PregelNode
from langgraph.types import PregelExecutableTask

from flightreel.integrations.hooks import Needs

NEEDS = [
    Needs(
        PregelLoop,
        "channels checkpoint checkpoint_pending_writes checkpointer config input interrupt_after "
        "interrupt_before is_nested nodes output status step stop store tasks",
    ),
    Needs(PregelExecutableTask, "cache_key config id input name path proc triggers writers writes"),
    Needs(PregelNode, "bound channels mapper"),
    Needs(PregelScratchpad, "get_null_resume resume"),
    Needs(_constants, "CONFIG_KEY_CALL CONFIG_KEY_RESUMING CONFIG_KEY_RUNTIME CONFIG_KEY_SCRATCHPAD"),
    Needs(_typing, "MISSING"),
]
