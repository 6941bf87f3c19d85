"""The current step. It is not in OpenTelemetry's context, where it would adopt the host's spans."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from flightreel.core.context_variables import ContextVar
from flightreel.recording import extras
from flightreel.values import secret_memory

if TYPE_CHECKING:
    from flightreel.recording.step import LiveStep

Result = TypeVar("Result")

# A chain rather than reset tokens, which fail when a generator is closed from another task.
Entered: TypeAlias = "tuple[LiveStep, Entered] | None"
entered: ContextVar[Entered] = ContextVar("flightreel.step", default=None)


def current_step() -> LiveStep | None:
    """None also in a thread or task that has outlived the run which started it."""
    top = entered.get()
    if top is None:
        return None
    step = top[0]
    return step if step.run.active or (step.open and not step.run.closed) else None


def _secrets() -> secret_memory.SecretMemory | None:
    top = entered.get()
    return top[0].run.secrets if top and not top[0].run.closed else None


secret_memory.of_current_step = _secrets


def run_under(step: LiveStep | None, function: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Result:
    token = entered.set((step, None) if step else None)
    if extras.line_watcher:
        extras.line_watcher.join()
    try:
        return function(*args, **kwargs)
    finally:
        entered.reset(token)


outside_run = ContextVar("flightreel.unrecorded", default=False)


class unrecorded:
    """Calls made within are not the run's: they are not recorded, served or held, and pass the fence."""

    def __enter__(self) -> None:
        self._token = outside_run.set(True)

    def __exit__(self, *_: object) -> None:
        outside_run.reset(self._token)
