"""Runs a recorded step again: today's code in yesterday's world.

The recording path reads the two names below at every step, so this module imports nothing.
"""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from flightreel.replay.session import Session

active: Session | None = None
"""The replay that this process is executing."""

importing: Collection[str] | None = None
"""While the application is imported for a replay: the names of the calls that it may make."""
