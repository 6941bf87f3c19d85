"""Keeps a replay out of the application's checkpointers and caches."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from langgraph._internal import _config, _constants, _runnable
from langgraph.cache.base import BaseCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel import _algo, _io
from langgraph.pregel._loop import PregelLoop
from langgraph.store.base import BaseStore

from flightreel import calls
from flightreel.core.slots import Slot
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook, Needs
from flightreel.schema.replays import Caveat

if TYPE_CHECKING:
    from flightreel.replay.session import Session

_SAVER_WRITES = ("put", "put_writes", "delete_thread")
_SAVER_UPKEEP = ("delete_for_runs", "copy_thread", "prune")


def _both(*names: str) -> list[str]:
    return [prefix + name for name in names for prefix in ("", "a")]


class _Shelf:
    """A serialiser that keeps the objects themselves, so that whatever a state holds can be checkpointed."""

    def __init__(self) -> None:
        self._kept: dict[bytes, Any] = {}

    def dumps_typed(self, obj: Any) -> tuple[str, bytes]:
        kept = [_copied(obj)]
        self._kept[token := str(id(kept)).encode()] = kept
        return "shelved", token

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return _copied(self._kept[data[1]][0])


def _copied(obj: Any, depth: int = 4) -> Any:
    """Only containers: copying a long history at every step would be slow, and copying a client wrong."""
    if depth and type(obj) is dict:
        return {key: _copied(item, depth - 1) for key, item in obj.items()}
    return obj.copy() if type(obj) in (list, set) else obj


class PrivateSaver(InMemorySaver):
    def __init__(self) -> None:
        super().__init__()
        self.serde: Any = _Shelf()

    def with_allowlist(self, *_: Any) -> PrivateSaver:
        return self


_SAVERS: Slot[dict[int, tuple[Any, PrivateSaver]]] = Slot()


def private_saver(session: Session, real: Any) -> PrivateSaver:
    """One for each of the application's savers, since two may use the same thread id."""
    if isinstance(real, PrivateSaver):
        return real
    savers = session.slots.setdefault(_SAVERS, {})
    return savers.setdefault(id(real), (real, PrivateSaver()))[1]


def private_defaults(session: Session, graph: Any, defaults: tuple[Any, ...]) -> tuple[Any, ...]:
    """What `Pregel._defaults` chose, with a private checkpointer and no cache."""
    graph.step_timeout = None  # a person may take any time to answer
    return tuple(
        private_saver(session, chosen)
        if isinstance(chosen, BaseCheckpointSaver)
        else None
        if isinstance(chosen, BaseCache)
        else chosen
        for chosen in defaults
    )


def _guarded(owner: Any) -> bool:
    return this_process.guarded() and not isinstance(owner, PrivateSaver)


def _replaced(base: type, names: Iterable[str], instead: Callable[..., Any]) -> list[Hook]:
    """In a replay these methods give what `instead` returns, or run as ever if that is NotImplemented."""

    def method(name: str, original: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not _guarded(owner):
            return original(owner, *args, **kwargs)
        if inspect.iscoroutinefunction(original):
            return amethod(name, original, owner, *args, **kwargs)
        result = instead(name, owner, *args, **kwargs)
        with calls.unrecorded():
            return original(owner, *args, **kwargs) if result is NotImplemented else result

    async def amethod(name: str, original: Any, owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        result = instead(name, owner, *args, **kwargs)
        with calls.unrecorded():
            return await original(owner, *args, **kwargs) if result is NotImplemented else result

    return [Hook(base, name, functools.partial(method, name), subclasses=True) for name in names]


def _skipped(*_: Any, **__: Any) -> None:
    pass


def _redirected(name: str, saver: Any, *args: Any, **kwargs: Any) -> Any:
    if this_process.replay is None:
        return args[0] if name.endswith("put") else None
    private = private_saver(this_process.replay, saver)
    if name.endswith("put") and len(args) == 4:
        # The private saver has none of the channels that did not change.
        args = (*args[:3], args[1]["channel_versions"])
    return getattr(private, name.removeprefix("a"))(*args, **kwargs)


def _private_first(_name: str, saver: Any, config: Any) -> Any:
    if session := this_process.replay:
        if found := private_saver(session, saver).get_tuple(config):
            return found
        thread = config["configurable"].get("thread_id")
        detail = f"The state of thread {thread} was read as it is today."
        session.note(Caveat(kind="live_read", name="checkpointer", detail=detail))
    return NotImplemented


# For a saver or a cache that a node uses directly, as `update_state` does.
HOOKS = [
    *_replaced(BaseCheckpointSaver, _both(*_SAVER_WRITES), _redirected),
    *_replaced(BaseCheckpointSaver, _both("get_tuple"), _private_first),
    *_replaced(BaseCheckpointSaver, _both(*_SAVER_UPKEEP, "setup"), _skipped),
    *_replaced(BaseCache, _both("set", "clear"), _skipped),
    *_replaced(BaseStore, ("setup", "sweep_ttl"), _skipped),
    # What only a replay reads.
    Needs(PregelLoop, "_emit checkpoint_previous_versions checkpointer_get_next_version managed"),
    Needs(PregelLoop, "output_keys specs"),
    Needs(_algo, "LazyAtomicCounter"),
    Needs(_config, "patch_configurable"),
    Needs(_constants, "CONFIG_KEY_CHECKPOINTER"),
    Needs(_io, "map_output_values"),
    Needs(_runnable, "RunnableCallable RunnableSeq"),
]
