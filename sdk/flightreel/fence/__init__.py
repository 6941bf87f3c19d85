"""Closes a replay: what no integration knows is kept in scratch, held or stopped.

A call that `calls.run` lets go live passes by itself, and so does `calls.unrecorded()`.
"""

from flightreel.fence.gate import kernel_in_force, passing

__all__ = ["kernel_in_force", "passing"]
