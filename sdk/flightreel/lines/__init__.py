"""Records each line of the project's code that a replay executes, with the variables that it changed."""

from flightreel.lines.tracer import recording_lines

__all__ = ["recording_lines"]
