"""What a running call means for the calls that it makes itself."""

from enum import Enum, auto

from flightreel.recording import LiveStep


class Mode(Enum):
    NODE = auto()  # they are under the replay rules
    READ = auto()  # they are served if they can be, and otherwise live unless they are known writes
    LIVE = auto()  # they are live


def mode_within(step: LiveStep | None) -> Mode:
    """The mode of the nearest call that is running around `step`."""
    while step:
        if step.call:
            return step.call.mode
        step = step.parent
    return Mode.NODE
