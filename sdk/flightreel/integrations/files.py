"""The files that a step reads. A short checksum of each is recorded, by which a replay sees a change."""

from __future__ import annotations

import builtins
import io
import os
import stat
import subprocess
import zlib
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from flightreel import values
from flightreel.core import code_origin, faults, spanformat
from flightreel.core.spanformat import Kind
from flightreel.debugging.state import this_process
from flightreel.integrations.hooks import Hook
from flightreel.recording import LiveStep, current_step
from flightreel.recording.circumstances import MOST_FILES
from flightreel.recording.context import entered, outside_run, unrecorded

if TYPE_CHECKING:
    from flightreel.replay.session import Session

_ABSENT = "absent"
_PIECE, _PIECES = 2**16, 32
"""Of a file above 2 MB, so many evenly spread pieces are read."""
_CODE = (".py", ".pyc", ".pyi", ".so")
_OF_THE_MACHINE = ("/proc/", "/sys/", "/dev/", "/etc/ssl/", "/etc/pki/", "/usr/share/", "/usr/lib/")
_OUTER_KINDS = (Kind.GRAPH, Kind.NODE, Kind.TOOL, Kind.DATA)

_checksums: dict[tuple[int, ...], str] = {}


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
        elif checksum := _ABSENT if opened is None else _checksum(opened.fileno()):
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


def _checksum(descriptor: int) -> str:
    """Sixteen bits: too few to give away a password that is all the file holds."""
    facts = os.fstat(descriptor)
    if not stat.S_ISREG(facts.st_mode):
        return ""
    size = facts.st_size
    key = facts.st_dev, facts.st_ino, size, facts.st_mtime_ns, facts.st_ctime_ns
    if key in _checksums:
        return _checksums[key]
    crc, position = zlib.crc32(b"%d" % size), os.lseek(descriptor, 0, os.SEEK_CUR)
    try:
        starts = range(0, size, max(_PIECE, size // _PIECES))
        for start in (*starts, max(size - _PIECE, 0)):
            os.lseek(descriptor, start, os.SEEK_SET)
            crc = zlib.crc32(os.read(descriptor, _PIECE), crc)
    finally:
        os.lseek(descriptor, position, os.SEEK_SET)
    checksum = f"{crc & 0xFFFF:04x}"
    if size > _PIECE:  # a small file is quick to read, and may change twice within one tick of its clock
        if len(_checksums) > 1000:
            _checksums.clear()
        _checksums[key] = checksum
    return checksum


def _compare(session: Session, step: LiveStep, name: str, now: str) -> None:
    from flightreel.replay.circumstances import recorded
    from flightreel.schema.replays import Caveat

    then = recorded(session, spanformat.FILES).get(name, now)
    if then == now:
        return
    what = "has changed since the recording"
    if _ABSENT in (then, now):
        what = "did not exist in the recorded run" if then == _ABSENT else "no longer exists"
    kind: Any = "code_changed" if now != _ABSENT and _is_in_git(name) else "live_read"
    session.note(Caveat(kind=kind, name=f"file {name}", detail=f"This file {what}.", step_id=step.id))


def _is_in_git(name: str) -> bool:
    """A prompt or a template that is committed beside the code is part of it."""
    command = ["git", "--literal-pathspecs", "ls-files", "--error-unmatch", "--", name]
    try:
        with unrecorded():
            return subprocess.run(command, capture_output=True, timeout=10).returncode == 0
    except (OSError, subprocess.TimeoutExpired):
        return False


HOOKS = [Hook(builtins, "open", _open), Hook(io, "open", _open)]
