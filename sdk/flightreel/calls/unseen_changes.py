"""Changes to a tool that its hash cannot show."""

import re
from collections.abc import Collection

from flightreel import fence
from flightreel.calls.call import Call
from flightreel.core.slots import Slot
from flightreel.replay.circumstances import committed_file_has_changed
from flightreel.replay.session import Session
from flightreel.values import fingerprint

REHEARSE_ALL_BUT: Slot[Collection[str]] = Slot()
"""In a session: every tool but those of these names is rehearsed, changed or not."""

_READS_FILES = re.compile(r"open|read|read_\w+|(?:safe_)?load|load_\w+|from_file|get_template")


def is_rehearsed_anyway(session: Session, tool: Call) -> bool:
    served = session.slots.get(REHEARSE_ALL_BUT)
    return served is not None and tool.name not in served and fence.kernel_in_force()


def may_read_changed_file(session: Session, tool: Call) -> bool:
    """A recording says which files the run read, but not in which step."""
    fn, instance = fingerprint.unbound(tool.code)
    if fn is None or not committed_file_has_changed(session):
        return False
    names = fingerprint.reach(fn, None if instance is None else type(instance)).names
    return any(map(_READS_FILES.fullmatch, names))
