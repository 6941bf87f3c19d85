"""A crew's or a flow's memory changes with every run, so a replay gets what was recalled at the time."""

import inspect
from collections.abc import Callable
from typing import Any

from flightreel import calls
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process

READS = ("recall", "list_scopes", "list_records", "info", "tree", "list_categories")
WRITES = ("remember", "forget", "update", "reset")


def use(original: Callable[..., Any], memory: Any, /, *args: Any, **kwargs: Any) -> Any:
    call = calls.describe(_call, original, memory, args, kwargs) if calls.is_intercepted(Kind.TOOL) else None
    if call is None:
        return original(memory, *args, **kwargs)

    def invoke(request: dict[str, Any]) -> Any:
        # A recall notes when each record was last read, unless the memory is read-only.
        quiet = this_process.replay and call.read_only
        return original(memory.model_copy(update={"read_only": True}) if quiet else memory, **request)

    return calls.run(call, invoke)


def _call(original: Callable[..., Any], memory: Any, args: Any, kwargs: dict[str, Any]) -> calls.Call:
    _, *arguments = inspect.signature(original).bind(memory, *args, **kwargs).arguments.items()
    name = original.__name__
    return calls.Call(Kind.TOOL, f"memory {name}", dict(arguments), read_only=name in READS)


def remember_many(original: Callable[..., Any], memory: Any, /, *args: Any, **kwargs: Any) -> Any:
    """What an agent learned is saved in the background, as bookkeeping."""
    with calls.unrecorded():
        return [] if this_process.guarded() else original(memory, *args, **kwargs)
