"""The files that a step reads. A short checksum of each is recorded, by which a replay sees a change."""

from __future__ import annotations

import builtins
import io
import os
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.core import code_origin, faults, spanformat
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook
from flightreel.recording import LiveStep, current_step
from flightreel.recording.checksums import ABSENT, checksum_of
from flightreel.recording.circumstances import MOST_FILES
from flightreel.recording.context import entered, outside_run

if TYPE_CHECKING:
    from flightreel.replay.session import Session

_CODE = (".py", ".pyc", ".pyi", ".so")
_OF_THE_MACHINE = ("/proc/", "/sys/", "/dev/", "/etc/ssl/", "/etc/pki/", "/usr/share/", "/usr/lib/")
_OUTER_KINDS = (Kind.GRAPH, Kind.NODE, Kind.TOOL, Kind.DATA)


def _open(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if entered.get() is None or not args or type(args[0]) is int:
        return original(*args, **kwargs)
    try:
        opened = original(*args, **kwargs)
    except FileNotFoundError:
        _note(args, kwargs, None)
        raise
    _note(args, kwargs, opened)
    return opened


def _note(args: tuple[Any, ...], kwargs: dict[str, Any], opened: Any) -> None:
    step = current_step()
    if step is None or step.ended or step.kind not in _OUTER_KINDS or outside_run.get():
        return
    with faults.guard("noting a file"):
        path = os.fspath(args[0]) if isinstance(args[0], str | bytes | os.PathLike) else ""
        name = path and _name(os.fsdecode(path), os.getcwd())
        known = step.run.circumstances
        if not name or name in known.files or name in known.written or len(known.files) >= MOST_FILES:
            return
        if "r" not in (args[1] if len(args) > 1 else kwargs.get("mode", "r")):
            known.written.add(name)  # what the run reads back is its own doing
        elif checksum := ABSENT if opened is None else checksum_of(opened.fileno()):
            known.files[name] = checksum
            if session := this_process.replay:
                _compare(session, step, name, checksum)


@lru_cache(maxsize=1024)
def _name(path: str, folder: str) -> str:
    """From the working folder, if it lies in that. Empty for code, and for what belongs to the machine."""
    whole = os.path.normpath(os.path.join(folder, path))
    if whole.endswith(_CODE) or code_origin.is_library(whole):
        return ""
    inside = os.path.join(folder, "")
    is_setting = whole.startswith((*_OF_THE_MACHINE, os.path.expanduser("~/.")))
    if whole.startswith(inside) and folder != os.sep:
        whole = whole.removeprefix(inside)
    elif is_setting:
        return ""
    return values.mask_text(whole.replace(os.sep, "/").encode(errors="replace").decode())


def _compare(session: Session, step: LiveStep, name: str, now: str) -> None:
    from flightreel.replay.circumstances import is_in_git, recorded
    from flightreel.schema.replays import Caveat

    then = recorded(session, spanformat.FILES).get(name, now)
    if then == now:
        return
    what = "has changed since the recording"
    if ABSENT in (then, now):
        what = "did not exist in the recorded run" if then == ABSENT else "no longer exists"
    kind: Any = "code_changed" if now != ABSENT and is_in_git(name) else "live_read"
    session.note(Caveat(kind=kind, name=f"file {name}", detail=f"This file {what}.", step_id=step.id))


HOOKS = [Hook(builtins, "open", _open), Hook(io, "open", _open)]
