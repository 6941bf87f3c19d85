"""A conversation store, where the application uses one inside a run. A replay never saves to it."""

import inspect
from typing import Any

from pydantic_ai.conversation_store import ConversationStore

from flightreel import calls
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook


async def _call(original: Any, store: Any, *args: Any, **kwargs: Any) -> Any:
    """A read is served. Anything else is like a tool: served if it is as recorded, and otherwise held."""
    if not calls.is_intercepted(Kind.TOOL):
        return await original(store, *args, **kwargs)
    _, *given = inspect.signature(original).bind(store, *args, **kwargs).arguments.items()
    name = original.__name__
    call = calls.Call(Kind.TOOL, f"conversations.{name}", dict(given), read_only=name == "load")
    return await calls.arun(call, lambda request: original(store, **request))


async def _save(original: Any, *args: Any, **kwargs: Any) -> Any:
    return [] if this_process.replay else await original(*args, **kwargs)


HOOKS = [
    Hook(ConversationStore, "save", _save),
    *(Hook(ConversationStore, name, _call) for name in ("load", "branch", "fork", "update", "delete")),
]
