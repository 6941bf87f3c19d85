"""The functions of `os` that look at files, as they answer with the scratch folder laid over the disk.

Each takes the original function and its arguments.
"""

import os
import stat
from collections.abc import Iterator
from typing import Any, Self

from flightreel.fence.disk import disk, unhooked
from flightreel.fence.gate import is_own_work
from flightreel.fence.kernel.places import is_device


def found(path: Any, folder: int | None = None, *, follow: bool = True) -> Any:
    """The stand-in, which needs no `dir_fd`, or else the path as it was given."""
    if isinstance(path, int):
        return path
    scratch, resolved = disk().scratch, disk().resolve(path, folder, follow=follow)
    if scratch.covers(resolved):
        return path if is_own_work() else _like(path, scratch.stand_in(resolved))
    # The way to a real file may lead through scratch.
    return path if is_device(resolved) or _leads_to(path, folder, resolved, follow) else _like(path, resolved)


def look(original: Any, path: Any, *args: Any, **options: Any) -> Any:
    follow = options.get("follow_symlinks", original.__name__ not in ("lstat", "readlink"))
    return original(found(path, options.get("dir_fd"), follow=follow), *args, **options)


def access(original: Any, /, *args: Any, **options: Any) -> Any:
    try:
        return look(original, *args, **options)
    except OSError:
        return False


def getcwd(original: Any) -> Any:
    folder = original()
    return _like(folder, disk().scratch.meant(os.fsdecode(folder)))


def listdir(original: Any, path: Any = None) -> Any:
    folder = _changed_folder(path)
    if folder is None:
        return original(path)
    return [_like(path, name) for name in disk().scratch.names_in(folder)]


def scandir(original: Any, path: Any = None) -> Any:
    folder = _changed_folder(path)
    if folder is None:
        return original(path)
    scratch = disk().scratch
    start = "" if isinstance(path, int) else os.curdir if path is None else os.fsdecode(path)
    return _Entries(
        _Entry(_like(path, name), _like(path, os.path.join(start, name)), os.path.join(folder, name))
        for name in scratch.names_in(folder)
    )


def _changed_folder(path: Any) -> str | None:
    scratch, folder = disk().scratch, disk().resolve(os.curdir if path is None else path)
    changed = scratch.covers(folder) or os.path.isdir(scratch.stand_in(folder))
    if not changed and isinstance(path, str | bytes | os.PathLike):
        changed = not _leads_to(path, None, folder, True)
    return folder if changed and not is_own_work() else None


def _leads_to(path: Any, folder: int | None, resolved: str, follow: bool) -> bool:
    try:
        return os.path.samestat(os.stat(path, dir_fd=folder, follow_symlinks=follow), os.lstat(resolved))
    except OSError:
        return False


def _like(given: Any, text: str) -> Any:
    is_bytes = isinstance(given, bytes | os.PathLike) and isinstance(os.fspath(given), bytes)
    return os.fsencode(text) if is_bytes else text


class _Entry:
    """An `os.DirEntry`, which cannot be made."""

    def __init__(self, name: Any, path: Any, whole: str) -> None:
        self.name, self.path, self._whole = name, path, whole

    def __fspath__(self) -> Any:
        return self.path

    def __repr__(self) -> str:
        return f"<DirEntry {self.name!r}>"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        scratch = disk().scratch
        with unhooked():
            return os.lstat(scratch.locate(scratch.resolve(self._whole, follow=follow_symlinks)))

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISDIR(self._mode(follow_symlinks))

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return stat.S_ISREG(self._mode(follow_symlinks))

    def is_symlink(self) -> bool:
        return stat.S_ISLNK(self._mode(False))

    def is_junction(self) -> bool:
        return False

    def _mode(self, follow: bool) -> int:
        try:
            return self.stat(follow_symlinks=follow).st_mode
        except FileNotFoundError:
            return 0


class _Entries:
    """What `os.scandir` returns."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._entries = iter(())
