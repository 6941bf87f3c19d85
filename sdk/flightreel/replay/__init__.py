"""Runs a recorded step again: today's code in yesterday's world.

The recording path reads the names below at every step, so this module imports nothing heavy.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

from flightreel.replay.errors import WorkBegins

if TYPE_CHECKING:
    from flightreel.replay.session import Session

active: Session | None = None
"""The replay that this process is executing."""

standby: Collection[str] | None = None
"""While the process holds an application only to replay it: the calls that it may make between replays."""

dedicated = False
"""Whether the process does nothing else, so that its standby never ends."""


def guarded() -> bool:
    return active is not None or standby is not None


def before_graph() -> None:
    """For the seam at which a framework starts a graph. On standby, none runs but in a replay."""
    if standby is not None and active is None:
        raise WorkBegins("A graph was invoked outside any replay, so it did not run.")
