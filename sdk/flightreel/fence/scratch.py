"""A folder that stands in for the files which a replay changes.

A *covered* path is whatever its stand-in is, with everything below it: one with no stand-in has been
removed. The folder above it always has one. Every path here is absolute and has no links in it.
The caller keeps the file hooks out.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress

from flightreel.fence.kernel.places import is_log, lineage, mirrored

_MOST_LINKS = 40
_LONGEST_LOG_COPIED = 2**20


def failure(number: int) -> OSError:
    return OSError(number, os.strerror(number))


class Scratch:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.covered: set[str] = set()
        self.origins: dict[str, str] = {}
        """Where renamed files were."""
        self.new_folders: set[str] = set()
        """Those made here that did not exist. Native code that may write in one makes it real."""
        self.logs: set[str] = set()
        """The files that `logging` has opened."""
        self._root = os.path.join(folder, "files")

    def stand_in(self, path: str) -> str:
        return mirrored(self.folder, path)

    def meant(self, path: str) -> str:
        """The path that a stand-in stands for. Any other path is itself."""
        if not path.startswith(self._root + os.sep):
            return path
        rest = path[len(self._root) :]
        return f"{rest[1]}:{rest[2:]}" if os.name == "nt" else rest

    def covers(self, path: str) -> bool:
        for folder in sorted(filter(os.path.isdir, self.new_folders.intersection(lineage(path)))):
            self.new_folders.discard(folder)
            with suppress(OSError):
                self.covered.update(os.path.join(folder, name) for name in os.listdir(self.stand_in(folder)))
                self.covered.discard(folder)
        return not self.covered.isdisjoint(lineage(path))

    def locate(self, path: str) -> str:
        """Where the replay finds it."""
        return self.stand_in(path) if self.covers(path) else path

    def resolve(self, path: str, *, follow: bool) -> str:
        """Like `realpath`, through the links that the replay sees."""
        drive, rest = os.path.splitdrive(path)
        done, waiting, links = drive + os.sep, _parts(rest), 0
        while waiting:
            name = waiting.pop()
            if name == os.pardir:
                if not stat.S_ISDIR(os.stat(self.locate(done)).st_mode):
                    raise failure(errno.ENOTDIR)
                done = os.path.dirname(done)
                continue
            candidate = os.path.join(done, name)
            if not ((waiting or follow) and os.path.islink(link := self.locate(candidate))):
                done = candidate
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise failure(errno.ELOOP)
            drive, rest = os.path.splitdrive(os.readlink(link))
            done = drive + os.sep if rest.startswith(os.sep) else done
            waiting += _parts(rest)
        return self.meant(done)

    def names_in(self, folder: str) -> list[str]:
        names = os.listdir(self.locate(folder))
        if self.covers(folder):
            return names
        with suppress(FileNotFoundError, NotADirectoryError):
            names += os.listdir(self.stand_in(folder))
        return [name for name in dict.fromkeys(names) if self.exists(os.path.join(folder, name))]

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.locate(path))

    def make_room(self, path: str) -> str:
        """The stand-in's path, in a folder that exists. It fails where the real change would."""
        parent = self.locate(os.path.dirname(path))
        if not stat.S_ISDIR(os.stat(parent).st_mode):
            raise failure(errno.ENOTDIR)
        if not self.exists(path) and not os.access(parent, os.W_OK):
            raise failure(errno.EACCES)
        os.makedirs(self.folder, 0o700, exist_ok=True)
        os.makedirs(os.path.dirname(stand_in := self.stand_in(path)), exist_ok=True)
        return stand_in

    def take(self, path: str, *, content: bool = True) -> str:
        """Cover a path, with a copy of what is there, so that it can be changed."""
        stand_in = self.make_room(path)
        if not self.covers(path):
            if os.path.isdir(path) and not os.path.islink(path):
                os.makedirs(stand_in, exist_ok=True)
                for name in os.listdir(path):
                    self.take(os.path.join(path, name))
            elif os.path.islink(path) or (os.path.exists(path) and content and not self._is_long_log(path)):
                shutil.copy2(path, stand_in, follow_symlinks=False)
            elif os.path.exists(path):
                os.close(os.open(stand_in, os.O_CREAT | os.O_WRONLY))
                shutil.copymode(path, stand_in)
            self.covered.add(path)
        return stand_in

    def remove(self, path: str, *, folder: bool) -> None:
        is_folder = stat.S_ISDIR(os.lstat(self.locate(path)).st_mode)
        if is_folder != folder:
            raise failure(errno.EISDIR if is_folder else errno.ENOTDIR)
        if is_folder and self.names_in(path):
            raise failure(errno.ENOTEMPTY)
        if not os.access(self.locate(os.path.dirname(path)), os.W_OK):
            raise failure(errno.EACCES)
        erase(self.make_room(path))
        self.covered.add(path)
        self.origins.pop(path, None)

    def expose(self, path: str, *, keep: bool = False) -> None:
        """Uncover a path that is about to be changed for real.

        What exists only here becomes real first. With `keep`, so does what exists in both places.
        """
        for each in reversed(list(lineage(path))):
            if each not in self.covered:
                continue
            stand_in = self.stand_in(each)
            self.covered.remove(each)
            if os.path.isdir(stand_in) and not os.path.islink(stand_in):
                os.makedirs(each, exist_ok=True)
                self.covered.update(os.path.join(each, name) for name in os.listdir(stand_in))
            elif os.path.lexists(stand_in):
                if keep or not os.path.lexists(each):
                    shutil.copy2(stand_in, each, follow_symlinks=False)
                os.remove(stand_in)
            if os.path.isdir(each):
                os.makedirs(stand_in, exist_ok=True)
                self.covered.update(os.path.join(each, name) for name in os.listdir(each))
        for below in [each for each in self.covered if keep and each.startswith(path + os.sep)]:
            self.expose(below, keep=True)

    def paths(self) -> Iterator[str]:
        """Those that are covered, and the files in the folders among them."""
        found = set(self.covered)
        for folder, _, names in os.walk(self._root):
            found.update(self.meant(os.path.join(folder, name)) for name in names)
        return iter(sorted(found))

    def copy(self) -> "Scratch":
        """As it is now, to compare with and to come back to."""
        kept = Scratch(os.path.join(self.folder, "kept"))
        kept.covered, kept.new_folders = set(self.covered), set(self.new_folders)
        erase(kept.folder)
        if os.path.isdir(self._root):
            shutil.copytree(self._root, kept._root, symlinks=True)
        return kept

    def revert(self, kept: "Scratch") -> None:
        """Files that both have are rewritten in place, because the application may hold them open."""
        self.covered, self.new_folders, self.origins = kept.covered, kept.new_folders, {}
        if not os.path.isdir(kept._root):
            erase(self.folder)
            return
        for folder, folders, files in os.walk(self._root):
            for stand_in in (os.path.join(folder, name) for name in folders + files):
                earlier = kept.stand_in(self.meant(stand_in))
                alike = os.path.lexists(earlier) and os.path.isdir(earlier) == os.path.isdir(stand_in)
                if os.path.islink(stand_in) or not alike or not os.access(stand_in, os.W_OK):
                    erase(stand_in)
        shutil.copytree(kept._root, self._root, symlinks=True, dirs_exist_ok=True)
        erase(kept.folder)

    def _is_long_log(self, path: str) -> bool:
        return (path in self.logs or is_log(path)) and os.path.getsize(path) > _LONGEST_LOG_COPIED


def erase(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path, ignore_errors=True)
    elif os.path.lexists(path):
        os.remove(path)


def _parts(path: str) -> list[str]:
    """Last first."""
    names = path.replace(os.altsep or os.sep, os.sep).split(os.sep)
    return [name for name in reversed(names) if name not in ("", os.curdir)]
