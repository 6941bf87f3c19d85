"""Puts the scratch folder under `open` and the file functions of `os`. All the rest is built on those."""

import builtins
import io
import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from flightreel.fence import file_reads, file_writes
from flightreel.fence.disk import disk, is_redirected, unhooked

_READS: dict[Callable[..., Any], str] = {
    file_reads.look: "stat lstat readlink statvfs listxattr getxattr chdir",
    file_reads.access: "access",
    file_reads.getcwd: "getcwd getcwdb",
    file_reads.listdir: "listdir",
    file_reads.scandir: "scandir",
}
_WRITES: dict[Callable[..., Any], str] = {
    file_writes.open_: "open",
    file_writes.mkdir: "mkdir",
    file_writes.mkfifo: "mkfifo mknod",
    file_writes.symlink: "symlink",
    file_writes.link: "link",
    file_writes.remove: "remove unlink rmdir",
    file_writes.rename: "rename replace",
    file_writes.alter: "truncate chmod lchmod chown lchown utime chflags setxattr removexattr",
}
_OPENER_POSITION = 6


def wrappers() -> list[tuple[Any, str, Callable[..., Any]]]:
    """Each function's module and name, and what goes around it."""
    found: list[tuple[Any, str, Callable[..., Any]]] = [(builtins, "open", _open), (io, "open", _open)]
    for handler, names in (_READS | _WRITES).items():
        wrapper = partial(_redirect, handler, handler in _READS)
        found += [(os, name, wrapper) for name in names.split() if hasattr(os, name)]
    return found


def _redirect(handler: Any, reads: bool, original: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not is_redirected() or (reads and not disk().scratch.covered) or (args and args[0] in ("", b"")):
        return original(*args, **kwargs)
    try:
        with unhooked():
            return handler(original, *args, **kwargs)
    except OSError as error:
        # It names what the application gave, never a stand-in.
        paths = [os.fspath(each) for each in args[:2] if isinstance(each, str | bytes | os.PathLike)]
        if paths:
            error.filename = paths[0]
        if len(paths) > 1 and handler in (file_writes.rename, file_writes.link, file_writes.symlink):
            error.filename2 = paths[1]
        raise


def _open(original: Any, /, file: Any, *args: Any, **kwargs: Any) -> Any:
    """With an opener, so that the file object keeps the name that it was given."""
    if not is_redirected() or isinstance(file, int):
        return original(file, *args, **kwargs)
    writes = not set(str(args[0] if args else kwargs.get("mode", "r"))).isdisjoint("wax+")
    if (writes or disk().scratch.covered) and len(args) <= _OPENER_POSITION and not kwargs.get("opener"):
        kwargs["opener"] = lambda path, flags: os.open(path, flags, 0o666)
    opened = original(file, *args, **kwargs)
    if writes:
        with unhooked(), suppress(OSError):
            path = disk().resolve(file)
            if os.path.samestat(os.fstat(opened.fileno()), os.stat(disk().scratch.stand_in(path))):
                disk().open_files[opened] = path
    return opened
