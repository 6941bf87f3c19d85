"""A session is not the run's: a recording leaves out what is saved to it, and a replay saves nothing."""

import inspect
from collections.abc import Callable
from typing import Any

from flightreel.debugging.state import this_process
from flightreel.recording.context import unrecorded


def register_hooks(original: Callable[..., Any], manager: Any, registry: Any, **kwargs: Any) -> Any:
    return original(manager, registry if type(registry) is _Registry else _Registry(registry), **kwargs)


class _Registry:
    def __init__(self, registry: Any) -> None:
        self._registry = registry

    def __getattr__(self, name: str) -> Any:
        return getattr(self._registry, name)

    def add_callback(self, event_type: Any, callback: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        loads = getattr(event_type, "__name__", "").endswith("InitializedEvent")
        return self._registry.add_callback(
            event_type, callback if loads else _saving(callback), *args, **kwargs
        )


def _saving(callback: Callable[..., Any]) -> Callable[..., Any]:
    def plain(event: Any) -> Any:
        with unrecorded():
            return None if this_process.guarded() else callback(event)

    async def coroutine(event: Any) -> Any:
        with unrecorded():
            return None if this_process.guarded() else await callback(event)

    return coroutine if inspect.iscoroutinefunction(callback) else plain
