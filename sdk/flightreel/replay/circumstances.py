"""Reads back what a recorded run met with: its draws, the order of its sets, and its files' checksums."""

from __future__ import annotations

import subprocess
from typing import TYPE_CHECKING, Any

import orjson

from flightreel.core import spanformat
from flightreel.core.slots import Slot
from flightreel.core.spanformat import Json
from flightreel.debugging.state import this_process
from flightreel.recording.checksums import ABSENT, checksum_of
from flightreel.recording.circumstances import set_digest
from flightreel.recording.context import unrecorded

if TYPE_CHECKING:
    from flightreel.replay.session import Session

_READ: Slot[dict[str, Json]] = Slot()
_FILE_CHANGED: Slot[bool] = Slot()


def recorded(session: Session, attribute: str) -> dict[str, Json]:
    """Of the run, and of those that resume it."""
    known = session.slots.setdefault(_READ, {})
    if attribute not in known:
        runs = [session.recording, *session.recording.continuations] if session.recording else []
        merged: dict[str, Json] = {}
        for run in reversed(runs):
            merged |= orjson.loads(run.detail(run.root).attributes.get(attribute) or "{}")
        known[attribute] = merged
    return known[attribute]  # type: ignore[no-any-return]


def is_in_git(name: str) -> bool:
    """A prompt or a template that is committed beside the code is part of it."""
    command = ["git", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", name]
    try:
        with unrecorded():
            return subprocess.run(command, capture_output=True, timeout=10).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


def committed_file_has_changed(session: Session) -> bool:
    """Of the files that the recorded run read, whether or not the replay has read them."""
    if _FILE_CHANGED not in session.slots:
        files = recorded(session, spanformat.FILES).items()
        session.slots[_FILE_CHANGED] = any(
            _checksum(name) != then and is_in_git(name) for name, then in files
        )
    return session.slots[_FILE_CHANGED]


def _checksum(name: str) -> str:
    try:
        with unrecorded(), open(name, "rb") as file:
            return checksum_of(file.fileno())
    except OSError:
        return ABSENT


def in_recorded_order(members: list[Any]) -> list[Any] | None:
    """The order in which the chosen step saw this set, or else the last step before it."""
    session = this_process.replay
    if not (session and session.recording and session.target):
        return None
    if not (orders := recorded(session, spanformat.SET_ORDERS)):
        return None
    digest, places = set_digest(members)
    if not (seen := orders.get(digest)):
        return None
    steps = [session.recording.get(step_id) for step_id, _ in seen]
    earlier = [at for at, step in enumerate(steps) if step and step.start_ns <= session.target.start_ns]
    own = [at for at, step in enumerate(steps) if session.is_target(step)]
    by_place = dict(zip(places, members, strict=True))
    return [by_place[place] for place in seen[(own or earlier[-1:] or [0])[0]][1]]
