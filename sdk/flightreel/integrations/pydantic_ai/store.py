"""A conversation store, where the application uses one inside a run. A replay never saves to it."""

from typing import Any

from pydantic_ai.conversation_store import ConversationStore

from flightreel import calls
from flightreel.debugging.state import this_process
from flightreel.integrations.from_top import services
from flightreel.integrations.hooks import Hook


async def _call(original: Any, store: Any, *args: Any, **kwargs: Any) -> Any:
    """A read is served. Anything else is like a tool: served if it is as recorded, and otherwise held."""
    name = original.__name__
    call = services.describe(f"conversations.{name}", original, store, args, kwargs, read_only=name == "load")
    if call is None:
        return await original(store, *args, **kwargs)
    return await calls.arun(call, services.invoking(original, store, call, args, kwargs))


async def _save(original: Any, *args: Any, **kwargs: Any) -> Any:
    return [] if this_process.replay else await original(*args, **kwargs)


HOOKS = [
    Hook(ConversationStore, "save", _save),
    *(Hook(ConversationStore, name, _call) for name in ("load", "branch", "fork", "update", "delete")),
]
