"""Times and ids that owe nothing to the application: it may fake the clock, or seed `random`."""

import random
import sys
import time
from contextlib import suppress

from flightreel.core.context_variables import ContextVar

_random = random.Random()

backdated_ns = ContextVar("flightreel.backdated", default=0)
"""How long ago the runs that start in this context appear to have started. It is for sample data."""


def now_ns() -> int:
    """The real time, also while time-machine shows node code a recorded one."""
    hatch = getattr(sys.modules.get("time_machine"), "escape_hatch", None)
    if hatch is not None and hatch.is_travelling():
        with suppress(ValueError):  # another thread has just ended the travel
            return int(hatch.time.time_ns())
    return time.time_ns()


def step_id() -> str:
    return _random.getrandbits(64).to_bytes(8).hex()


def run_id() -> str:
    return _random.randbytes(16).hex()


def chance(share: float) -> bool:
    return share >= 1 or _random.random() < share


def jitter() -> float:
    return _random.uniform(0.75, 1.25)


def reseed() -> None:
    """A forked child would otherwise repeat its parent's ids."""
    _random.seed()
