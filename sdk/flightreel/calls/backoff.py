"""A replay does not wait for a server that has long since recovered."""

from flightreel.calls.callers import called_from
from flightreel.core.context_variables import ContextVar
from flightreel.debugging.state import this_process
from flightreel.recording import LiveStep, current_step

# They count their attempts. Code that retries until a deadline would make more of them if it did not sleep.
_CLIENTS = ("openai._base_client.", "anthropic._base_client.", "botocore.endpoint.", "urllib3.util.retry.")

_failure: ContextVar[tuple[LiveStep, bool] | None] = ContextVar("flightreel.served_failure", default=None)


def served_failure(*, rate_limited: bool) -> None:
    if this_process.replay and (step := current_step()):
        _failure.set((step, rate_limited))


def forget() -> None:
    """Another call begins, so the next sleep is not about the last one."""
    if _failure.get():
        _failure.set(None)


def shortened(seconds: float) -> float:
    """How long to sleep instead."""
    if (failure := _failure.get()) is None or not this_process.replay or seconds <= 0:
        return seconds
    _failure.set(None)
    step, rate_limited = failure
    return 0 if step.run.active and (rate_limited or called_from(*_CLIENTS)) else seconds
