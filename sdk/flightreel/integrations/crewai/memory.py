"""A crew's or a flow's memory changes with every run, so a replay gets what was recalled at the time."""

from collections.abc import Callable
from typing import Any

from flightreel import calls
from flightreel.debugging.state import this_process
from flightreel.integrations.from_top import services

READS = ("recall", "list_scopes", "list_records", "info", "tree", "list_categories")
WRITES = ("remember", "forget", "update", "reset")


def use(original: Callable[..., Any], memory: Any, /, *args: Any, **kwargs: Any) -> Any:
    name = original.__name__
    call = services.describe(f"memory {name}", original, memory, args, kwargs, read_only=name in READS)
    if call is None:
        return original(memory, *args, **kwargs)
    if this_process.replay and call.read_only:
        memory = memory.model_copy(update={"read_only": True})  # or a recall notes when it read each record
    return calls.run(call, services.invoking(original, memory, call, args, kwargs))


def remember_many(original: Callable[..., Any], memory: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What an agent learned is saved in the background, as bookkeeping."""
    with calls.unrecorded():
        return [] if this_process.guarded() else original(memory, *args, **kwargs)
