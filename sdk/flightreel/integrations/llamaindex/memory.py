"""An agent's memory. What it stores is no step of a run, and a replay has a private one in its place."""

import inspect
from collections.abc import Callable
from typing import Any

from llama_index.core.memory import BaseMemory, ChatMemoryBuffer
from llama_index.core.storage.chat_store import SimpleChatStore

from flightreel import calls
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.integrations import from_top
from flightreel.integrations.hooks import Hook
from flightreel.integrations.llamaindex.steps import Step
from flightreel.recording import current_step

_PRIVATE_KEY = "flightreel"
_UNLIMITED = 2**31
_IN_USE: Slot[dict[int, Any]] = Slot()
_STAND_INS: Slot[dict[int, tuple[Any, Any]]] = Slot()


class Shared(ChatMemoryBuffer):  # type: ignore[misc]
    """Older releases copy a store's values whenever one changes. Copies of a database's memory are one."""

    def __deepcopy__(self, memo: Any = None) -> "Shared":
        return self


def private(real: Any, history: Callable[[], list[Any]]) -> Any:
    """In a replay, what stands in for a memory, or for none. `history` is what it holds at first."""
    assert this_process.replay
    if getattr(real, "chat_store_key", None) == _PRIVATE_KEY:
        return real
    known = this_process.replay.slots.setdefault(_STAND_INS, {})
    if id(real) in known:
        return known[id(real)][1]
    # The history is what the model was shown, so it has been cut already.
    in_process = real is None or isinstance(getattr(real, "chat_store", None), SimpleChatStore)
    made = (ChatMemoryBuffer if in_process else Shared).from_defaults(
        history(), chat_store_key=_PRIVATE_KEY, token_limit=_UNLIMITED, tokenizer_fn=str.split
    )
    if real is not None:
        known[id(real)] = real, made
    return made


def _hook(name: str) -> Hook:
    def redirected(original: Any, memory: Any) -> tuple[Any, bool]:
        """The method to call, and whether to leave what it does out of the recording."""
        replay, around = this_process.replay, from_top.enclosing()
        if isinstance(around, Step):
            around.has_other_effects = True
        if replay and (found := (replay.slots.get(_STAND_INS) or {}).get(id(memory))):
            return getattr(found[1], name), False
        return original.__get__(memory), not replay and is_an_agents(memory, around)

    def use(original: Any, memory: Any, /, *args: Any, **kwargs: Any) -> Any:
        method, hidden = redirected(original, memory)
        if not hidden:
            return method(*args, **kwargs)
        if inspect.iscoroutinefunction(method):
            return _unrecorded(method(*args, **kwargs))
        with calls.unrecorded():
            return method(*args, **kwargs)

    return Hook(BaseMemory, name, use, subclasses=True)


def is_an_agents(memory: Any, around: Any) -> bool:
    """From an agent's first use of it until the run ends, which is when a replay has another in its place."""
    root = current_step()
    while root and root.parent:
        root = root.parent
    if root and getattr(around, "keeps_memory", False):
        root.slots.setdefault(_IN_USE, {})[id(memory)] = memory
    return bool(root and id(memory) in (root.slots.get(_IN_USE) or ()))


async def _unrecorded(call: Any) -> Any:
    with calls.unrecorded():
        return await call


HOOKS = [
    _hook(prefix + name)
    for name in ("get", "get_all", "put", "put_messages", "set", "reset")
    for prefix in ("", "a")
]
