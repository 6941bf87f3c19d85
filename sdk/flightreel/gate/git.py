"""Reads a commit out of the repository. Neither the working tree, the index nor any ref is written."""

import filecmp
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from flightreel import fence
from flightreel.core.errors import UserError

_SUBMODULE = "160000"


class GitError(UserError):
    pass


@dataclass(frozen=True)
class Checkout:
    """A commit's files, in a folder of their own."""

    commit: str
    repository: Path
    """The root of the working tree."""
    root: Path

    def place_of(self, path: Path) -> Path:
        """Where a path of the working tree is in this checkout."""
        return self.root / path.relative_to(self.repository) if path.is_relative_to(self.repository) else path


def _git(folder: Path, *arguments: str, **env: str) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env=os.environ | {"GIT_OPTIONAL_LOCKS": "0", **env},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise GitError("Replaying on a commit needs git, which is not installed.") from None
    if done.returncode:
        raise GitError(f"git {arguments[0]} failed in {folder}: {' '.join(os.fsdecode(done.stderr).split())}")
    return os.fsdecode(done.stdout)


def _names(folder: Path, *arguments: str) -> list[str]:
    return _git(folder, arguments[0], "-z", *arguments[1:]).split("\0")[:-1]


def recorded_commit(code_version: str | None) -> str:
    """What `--at recorded` stands for."""
    if not code_version or re.fullmatch(r"graph-[0-9a-f]+", code_version):
        raise GitError("The run names no commit. Set FLIGHTREEL_CODE_VERSION where the application runs.")
    return code_version


@contextmanager
def checked_out(ref: str) -> Iterator[Checkout]:
    repository = Path(_git(Path.cwd(), "rev-parse", "--show-toplevel").removesuffix("\n")).resolve()
    try:
        commit = _git(repository, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
    except GitError:
        raise GitError(
            f"This repository has no commit {ref!r}. In a shallow clone, fetch it first; "
            "a branch that was only fetched is named like origin/main."
        ) from None
    folder = tempfile.TemporaryDirectory(prefix="flightreel-commit-", ignore_cleanup_errors=True)
    try:
        # The same name, since a project without a pyproject.toml is known by its folder's.
        root = Path(folder.name).resolve() / "tree" / (repository.name or "root")
        _write(repository, commit, root, Path(folder.name, "index"))
        _link_untracked(repository, root)
        (root / ".git").mkdir()
        (root / ".git" / "HEAD").write_text(commit)  # what a replay's code version is read from
        yield Checkout(commit, repository, root)
    finally:
        with fence.passing():
            folder.cleanup()


def _write(repository: Path, commit: str, root: Path, index: Path) -> None:
    root.mkdir(parents=True, exist_ok=True)
    _git(repository, "read-tree", commit, GIT_INDEX_FILE=str(index))
    _git(repository, "checkout-index", "--all", f"--prefix={root}{os.sep}", GIT_INDEX_FILE=str(index))
    for entry in _names(repository, "ls-tree", "-r", "-d", commit):
        facts, _, name = entry.partition("\t")
        if facts.startswith(_SUBMODULE) and (repository / name / ".git").exists():
            _write(repository / name, facts.split()[2], root / name, index)


def _link_untracked(repository: Path, root: Path) -> None:
    """Settings, data and generated code belong to no commit. New Python files belong to today's change."""
    ignored = _names(repository, "ls-files", "--others", "--exclude-standard", "--ignored", "--directory")
    new = [name for name in _untracked(repository) if not name.endswith(".py")]
    for name in (*sorted(ignored), *new):
        link = root / name
        # Below a link, a path leads back into the working tree.
        if "__pycache__" not in link.parts and link.parent.resolve().is_relative_to(root):
            with suppress(OSError):  # the commit has it
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(repository / name)


def _untracked(repository: Path) -> list[str]:
    return _names(repository, "ls-files", "--others", "--exclude-standard")


def changed_files(base: Checkout) -> list[str]:
    """Those that differ in the working tree, from the repository's root."""
    # Unlike `diff`, this never refreshes the index. So it also lists files that were merely touched.
    suspects = _names(base.repository, "diff-index", "--name-only", base.commit, "--")
    suspects += [name for name in _untracked(base.repository) if name.endswith(".py")]
    return [name for name in dict.fromkeys(suspects) if not _alike(base.root / name, base.repository / name)]


def _alike(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
