"""When the process that recorded a run imported its application."""

from flightreel.core import spanformat
from flightreel.schema.runs import StepDetail
from flightreel.values.stable import Window

_BEFORE_NS, _AFTER_NS = 5 * 10**9, 60 * 10**9


def imported_at(root: StepDetail) -> int:
    """In epoch nanoseconds. A recording that does not say is taken to have begun its process."""
    seconds = root.attributes.get(spanformat.IMPORTED_AT)
    return int(seconds * 1e9) if isinstance(seconds, float | int) and 0 < seconds < 1e10 else root.start_ns


def import_window(root: StepDetail) -> Window:
    """A time in this window, such as one in a prompt, was read from the clock as a module was imported."""
    at = imported_at(root)
    return at - _BEFORE_NS, min(at + _AFTER_NS, max(at, root.start_ns))
