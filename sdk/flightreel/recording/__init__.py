"""The black box: steps go to a spool on the calling thread, and from there to the collector."""

from flightreel.recording.context import current_step
from flightreel.recording.exporter import preload
from flightreel.recording.leftovers import Delivery, deliver_orphans
from flightreel.recording.recorder import enabled, flush, replaying, start_step
from flightreel.recording.step import LiveStep
from flightreel.values import Encoded

__all__ = [
    "Delivery",
    "Encoded",
    "LiveStep",
    "current_step",
    "deliver_orphans",
    "enabled",
    "flush",
    "preload",
    "replaying",
    "start_step",
]
