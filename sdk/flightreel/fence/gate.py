"""What may pass the fence at this moment."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_passing = ContextVar("flightreel.passing", default=False)


def kernel_in_force() -> bool:
    """Whether the kernel stops what native code does in this process's replays."""
    return False


@contextmanager
def passing() -> Iterator[None]:
    """For a known client's own work that is no call: its sockets and files are the real ones."""
    token = _passing.set(True)
    try:
        yield
    finally:
        _passing.reset(token)
