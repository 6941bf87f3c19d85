"""For a framework that cannot be started midway: a replay runs it from the top, with earlier steps served."""

from flightreel.integrations.from_top.picture import Picture, draw
from flightreel.integrations.from_top.running import arun, astream, enclosing, nearest, run
from flightreel.integrations.from_top.step import FrameworkStep

__all__ = ["FrameworkStep", "Picture", "arun", "astream", "draw", "enclosing", "nearest", "run"]
