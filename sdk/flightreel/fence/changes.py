"""What a replay did to files, for its result."""

import codecs
import json
import os
from collections.abc import Iterator
from contextlib import suppress

from flightreel import values
from flightreel.fence.disk import Disk, unhooked
from flightreel.fence.kernel.places import is_log, lineage
from flightreel.fence.scratch import Scratch
from flightreel.schema.replays import FileChange

MOST_FILES = 1000
_SHOWN_OF_EACH, _SHOWN_OF_ALL = 2**14, 2**18
_MASKED_AHEAD = 2**16
"""More is masked than is shown, so that the cut cannot split a secret."""
_BLOCK = 2**16


def changes(disk: Disk, before: Scratch) -> tuple[list[FileChange], int]:
    """The first of them, and how many more there are."""
    found: list[FileChange] = []
    room, more = _SHOWN_OF_ALL, 0
    for path in _paths(disk, before):
        with suppress(OSError):  # a stray thread is still at work on it
            change = _change(disk, path, before.locate(path), room if len(found) < MOST_FILES else 0)
            if change and len(found) < MOST_FILES:
                found.append(change)
                room -= len(change.content or "")
            elif change:
                more += 1
    return found, more


def written_files(disk: Disk) -> list[str]:
    """Those that so far are different in scratch only."""
    with unhooked(), disk.lock:
        paths = [path for path in disk.scratch.paths() if os.path.isfile(disk.scratch.stand_in(path))]
        return [
            _shown(disk, path) for path in paths if disk.scratch.covers(path) and not _is_unlisted(disk, path)
        ]


def _is_unlisted(disk: Disk, path: str) -> bool:
    return is_log(path) or path in disk.scratch.logs or disk.places.is_cache(path) or disk.is_allowed(path)


def _paths(disk: Disk, before: Scratch) -> Iterator[str]:
    scratch = disk.scratch
    moved = {origin for path, origin in scratch.origins.items() if scratch.exists(path)}
    for path in scratch.paths():
        folder = os.path.dirname(path)
        if _is_unlisted(disk, path):
            continue
        if scratch.exists(path):
            # A renamed folder's own line speaks for the files that came with it.
            top = next((each for each in lineage(folder) if each in scratch.origins), None)
            earlier = top and before.locate(scratch.origins[top] + path.removeprefix(top))
            if not (earlier and _is_untouched(scratch.locate(path), earlier)):
                yield path
        elif path not in moved and scratch.exists(folder):
            yield path


def _change(disk: Disk, path: str, old: str, room: int) -> FileChange | None:
    new, existed = disk.scratch.locate(path), os.path.lexists(old)
    name = _shown(disk, path) + os.sep * os.path.isdir(new if os.path.lexists(new) else old)
    if not os.path.lexists(new):
        return FileChange(path=name, change="removed") if existed else None
    origin = disk.scratch.origins.get(path)
    if origin and (os.path.isdir(new) or _is_untouched(new, origin)):
        return FileChange(path=name, change="renamed", origin=_shown(disk, origin))
    if os.path.islink(new) or not os.path.isfile(new):
        speaks_for_itself = existed or (os.path.isdir(new) and os.listdir(new))
        return None if speaks_for_itself else FileChange(path=name, change="created")
    if existed and _is_untouched(new, old):
        return None
    size, start = os.path.getsize(new), 0
    if existed and os.path.isfile(old) and 0 < os.path.getsize(old) < size and _begins_with(new, old):
        start = os.path.getsize(old)
    content, cut = _text(new, start, min(room, _SHOWN_OF_EACH))
    return FileChange(
        path=name,
        change="appended" if start else "written" if existed else "created",
        size=size - start,
        content=content,
        cut=cut,
    )


def _shown(disk: Disk, path: str) -> str:
    return values.mask_text(disk.places.shown(path).encode(errors="backslashreplace").decode())


def _is_untouched(new: str, old: str) -> bool:
    """A copy keeps its original's time until it is written to."""
    with suppress(OSError):
        one, other = os.lstat(new), os.lstat(old)
        return (one.st_size, one.st_mtime_ns) == (other.st_size, other.st_mtime_ns)
    return False


def _begins_with(path: str, other: str) -> bool:
    with open(path, "rb") as longer, open(other, "rb") as shorter:
        return all(longer.read(len(block)) == block for block in iter(lambda: shorter.read(_BLOCK), b""))


def _text(path: str, start: int, room: int) -> tuple[str | None, bool]:
    """The masked text, or None if it is not text; and whether some is left out."""
    if room <= 0:
        return None, True
    with open(path, "rb") as file:
        file.seek(start)
        data, more = file.read(room + _MASKED_AHEAD), bool(file.read(1))
    try:
        text = codecs.getincrementaldecoder("utf-8-sig")().decode(data, final=not more)
    except UnicodeDecodeError:
        return None, False
    if "\0" in text:
        return None, False
    whole = _masked_json(text) or "".join(_masked_json(line) or line for line in text.splitlines(True))
    masked = values.mask_text(whole)
    return masked[:room], more or len(masked) > room


def _masked_json(text: str) -> str | None:
    """Fields are masked by name, which takes their structure. None if that changes nothing."""
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            parsed = json.loads(text)
            if (masked := values.encode(parsed)) != parsed:
                indent = 2 if "\n" in text.strip() else None
                return json.dumps(values.untagged(masked), indent=indent) + "\n" * text.endswith("\n")
    return None
