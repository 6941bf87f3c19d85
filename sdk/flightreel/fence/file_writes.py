"""The functions of `os` that change files, as they act on the scratch folder instead.

Each takes the original function and its arguments, under the names that `os` gives them.
"""

import errno
import os
import shutil
import sys
from typing import Any

from flightreel.fence.disk import disk
from flightreel.fence.file_reads import found
from flightreel.fence.kernel.syscalls import WRITING
from flightreel.fence.scratch import failure

_UNNAMED = getattr(os, "O_TMPFILE", -1)
_FRAMES_TO_LOGGING = 12


def open_(original: Any, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
    here = disk()
    if not flags & WRITING or flags & _UNNAMED == _UNNAMED:
        follow = not flags & getattr(os, "O_NOFOLLOW", 0)
        path = found(path, dir_fd, follow=follow) if here.scratch.covered else path
        return original(path, flags, mode, dir_fd=dir_fd)
    target = here.resolve(path, dir_fd, follow=not flags & (os.O_EXCL | getattr(os, "O_NOFOLLOW", 0)))
    if flags & os.O_EXCL:
        here.places.note_temporary(target, mode)
    if passage := here.for_real(target):
        with here.really(passage, target):
            return original(target, flags, mode)
    seen = here.scratch.locate(target)
    if os.path.lexists(seen):
        if flags & os.O_CREAT and flags & os.O_EXCL:
            raise failure(errno.EEXIST)
        if not os.path.isfile(seen):
            return original(seen, flags, mode)  # a folder fails, and a pipe or a device has no stand-in
        if not os.access(seen, os.W_OK):
            raise failure(errno.EACCES)
    elif not flags & os.O_CREAT:
        raise failure(errno.ENOENT)
    with here.lock:
        if _is_logging():
            here.scratch.logs.add(target)
        return original(here.scratch.take(target, content=not flags & os.O_TRUNC), flags, mode)


def mkdir(original: Any, path: Any, mode: int = 0o777, *, dir_fd: int | None = None) -> Any:
    here = disk()
    target = here.resolve(path, dir_fd, follow=False)
    here.places.note_temporary(target, mode)
    _create(target, lambda where: original(where, mode))
    if not os.path.lexists(target):
        here.scratch.new_folders.add(target)


def mkfifo(original: Any, path: Any, *args: Any, dir_fd: int | None = None, **options: Any) -> Any:
    return _create(
        disk().resolve(path, dir_fd, follow=False), lambda where: original(where, *args, **options)
    )


def symlink(original: Any, src: Any, dst: Any, *args: Any, dir_fd: int | None = None, **options: Any) -> Any:
    target = disk().resolve(dst, dir_fd, follow=False)
    return _create(target, lambda where: original(src, where, *args, **options))


def link(
    original: Any, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None, **options: Any
) -> Any:
    here = disk()
    source, target = here.resolve(src, src_dir_fd), here.resolve(dst, dst_dir_fd, follow=False)
    # A link from scratch to a real file would let writes through, so that one is a copy.
    make = original if here.for_real(source) and here.for_real(target) else shutil.copy2
    _create(target, lambda where: make(here.scratch.locate(source), where, **options))


def remove(original: Any, path: Any, *, dir_fd: int | None = None) -> Any:
    here = disk()
    target = here.resolve(path, dir_fd, follow=False)
    if passage := here.for_real(target):
        with here.really(passage, target):
            return original(target)
    with here.lock:
        return here.scratch.remove(target, folder=original.__name__ == "rmdir")


def rename(original: Any, src: Any, dst: Any, *, src_dir_fd: Any = None, dst_dir_fd: Any = None) -> Any:
    here, scratch = disk(), disk().scratch
    source, target = here.resolve(src, src_dir_fd, follow=False), here.resolve(dst, dst_dir_fd, follow=False)
    os.lstat(scratch.locate(source))
    from_real, to_real = here.for_real(source), here.for_real(target)
    if from_real and to_real:
        with here.really(to_real, source, keep=True), here.really(to_real, target):
            return original(source, target)
    with here.lock:
        is_folder = os.path.isdir(scratch.locate(source)) and not os.path.islink(scratch.locate(source))
        if source != target and scratch.exists(target):
            if os.path.isdir(scratch.locate(target)) != is_folder:
                raise failure(errno.ENOTDIR if is_folder else errno.EISDIR)
            if is_folder and scratch.names_in(target):
                raise failure(errno.ENOTEMPTY)
        if to_real:
            with here.really(to_real, target):
                shutil.move(scratch.take(source), target)
        elif from_real:
            with here.really(from_real, source):
                shutil.move(source, scratch.take(target, content=False))
        else:
            origin = scratch.origins.get(source) if scratch.covers(source) else source
            original(scratch.take(source), scratch.make_room(target))
            scratch.covered.add(target)
            if source in scratch.logs:
                scratch.logs.add(target)  # it is being rotated
            scratch.origins.pop(target, None)
            if origin:
                scratch.origins[target] = origin
    return None


def alter(original: Any, path: Any, *args: Any, **options: Any) -> Any:
    """Size, mode, owner, times and attributes."""
    here = disk()
    follow = options.get("follow_symlinks", not original.__name__.startswith("l"))
    if isinstance(path, int):
        return original(path, *args, **options)
    target = here.resolve(path, options.pop("dir_fd", None), follow=follow)
    if passage := here.for_real(target):
        with here.really(passage, target):
            return original(target, *args, **options)
    os.lstat(here.scratch.locate(target))
    if os.path.isdir(target) and not here.scratch.covers(target):
        if original.__name__ == "truncate":
            raise failure(errno.EISDIR)
        return None  # not worth a copy of all that is in it
    with here.lock:
        return original(here.scratch.take(target), *args, **options)


def _create(target: str, make: Any) -> None:
    here = disk()
    if here.scratch.exists(target):
        raise failure(errno.EEXIST)
    if passage := here.for_real(target):
        with here.really(passage, target):
            make(target)
        return
    with here.lock:
        make(here.scratch.make_room(target))
        here.scratch.covered.add(target)


def _is_logging() -> bool:
    frame = sys._getframe()
    for _ in range(_FRAMES_TO_LOGGING):
        frame = frame.f_back or frame
        if str(frame.f_globals.get("__name__")).partition(".")[0] in ("logging", "loguru"):
            return True
    return False
