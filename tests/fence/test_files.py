"""A replay's file functions behave as the real ones do, and change nothing real."""

import glob
import gzip
import io
import json
import logging
import os
import pickle
import posix
import random
import shutil
import tarfile
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import flightreel
from flightreel import fence
from flightreel.fence.disk import disk
from tests.fence.only_today import replay


def tree(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in sorted(Path(folder).rglob("*"))
    }


def fill(folder):
    (folder / "docs/deep").mkdir(parents=True)
    for name in ("a.txt", "b.txt", "docs/c.txt", "docs/deep/d.txt"):
        (folder / name).write_text(f"{name}\n")
    (folder / "to_docs").symlink_to("docs")
    return folder


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(fill(tmp_path / "project"))
    return tmp_path / "project"


def listed(replayed):
    assert replayed.outcome.status == "ok", replayed.outcome.error
    return [(file.path, file.change, file.origin or file.content) for file in replayed.outcome.files]


NAMES = [
    "a.txt",
    "b.txt",
    "new",
    "docs",
    "docs/c.txt",
    "docs/deep",
    "to_docs/c.txt",
    "new/x",
    "docs/deep/../e",
]


def written(mode):
    def write(path, _):
        with open(path, mode) as file:
            return file.write(mode), file.name

    return write


OPERATIONS = [
    *map(written, ["w", "a", "x", "r+"]),
    lambda path, _: Path(path).read_text(),
    lambda path, _: os.remove(path),
    lambda path, _: os.mkdir(path),
    lambda path, _: os.rmdir(path),
    lambda path, _: shutil.rmtree(path),
    lambda path, _: os.truncate(path, 2),
    lambda path, _: sorted(os.listdir(path)),
    lambda path, _: sorted((each.path, each.is_dir()) for each in os.scandir(path)),
    lambda path, _: (os.path.exists(path), os.path.isfile(path) and os.path.getsize(path)),
    lambda path, other: os.replace(path, other),
    lambda path, other: os.rename(path, other),
    lambda path, other: shutil.copy(path, other),
    lambda path, other: os.symlink(os.path.abspath(path), other),
]


@pytest.mark.parametrize("seed", range(60))
def test_any_sequence_of_operations_gives_what_it_gives_on_a_real_folder(project, tmp_path, seed):
    chance = random.Random(seed)
    script = [(chance.choice(OPERATIONS), *chance.sample(NAMES, 2)) for _ in range(30)]

    def work():
        told = []
        for operation, *paths in script:
            try:
                told.append(repr(operation(*paths)))
            except OSError:
                told.append(f"{paths} failed")
        return [*told, repr(tree("."))]

    before = tree(project)
    replayed = replay(work)
    assert tree(project) == before
    os.chdir(fill(tmp_path / "real"))

    assert replayed.state == work()


def test_the_result_lists_each_change_with_its_content(project):
    def work():
        with open("a.txt", "a") as file:
            file.write("more\n")
        Path("out").mkdir()
        Path("out/report.md").write_text("# Report")
        Path("empty").mkdir()
        Path("picture.png").write_bytes(b"\x89PNG\0")
        os.rename("b.txt", "z.txt")
        shutil.rmtree("docs/deep")
        Path("docs/c.txt").write_text("new")

    assert listed(replay(work)) == [
        ("a.txt", "appended", "more\n"),
        ("docs/c.txt", "written", "new"),
        ("docs/deep/", "removed", None),
        ("empty/", "created", None),
        ("out/report.md", "created", "# Report"),
        ("picture.png", "created", None),
        ("z.txt", "renamed", "b.txt"),
    ]


def test_content_is_masked_and_cut(project):
    key = "sk-" + "a1B2" * 12

    def work():
        Path("account.json").write_text(json.dumps({"user": "ann", "password": "hunter-two"}))
        Path("long.txt").write_text("x " * 8186 + key + " y" * 10**5)

    account, long = replay(work).outcome.files

    assert "ann" in account.content and "hunter" not in account.content
    assert (long.cut, len(long.content)) == (True, 2**14) and "a1B2" not in long.content


def test_temporary_files_caches_and_logs_are_not_listed(project):
    def work():
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
            Path(folder, "part").write_text("part")
            file.write(b"x")
            shutil.move(Path(folder, "part"), "kept.txt")
        with tempfile.NamedTemporaryFile(dir="."), tempfile.TemporaryFile(dir="."):
            pass
        os.makedirs(".cache/answers")
        Path(".cache/answers/1").write_text("cached")
        handler = logging.FileHandler("trail.txt")
        handler.emit(logging.makeLogRecord({"msg": "logged"}))
        handler.close()
        Path("app.log").write_text("logged")
        descriptor, name = tempfile.mkstemp(dir=".")
        os.write(descriptor, b"whole")
        os.close(descriptor)
        os.replace(name, "a.txt")

    before = tree(project)

    assert listed(replay(work)) == [("a.txt", "written", "whole"), ("kept.txt", "created", "part")]
    assert tree(project) == before


def test_archives_threads_and_a_new_working_folder_are_covered(project):
    def work():
        os.mkdir("out")
        with tarfile.open("out/all.tar", "w") as archive:
            archive.add("docs")
        with zipfile.ZipFile("out/all.zip", "w") as archive:
            archive.write("a.txt")
        with gzip.open("out/a.gz", "wt") as packed:
            packed.write("a")
        with ThreadPoolExecutor() as pool:
            pool.submit(os.remove, "b.txt").result()
        os.chdir("out")
        try:
            Path("../a.txt").write_text(Path.cwd().name)
            return sorted(glob.glob("../**/a*", recursive=True)), Path("../a.txt").read_text(), os.getcwd()
        finally:
            os.chdir(project)

    before = tree(project)

    found = ["../a.txt", "../out/a.gz", "../out/all.tar", "../out/all.zip"]
    assert replay(work).state == (found, "out", str(project / "out"))
    assert tree(project) == before


def test_each_replay_starts_from_the_real_files_and_leaves_no_scratch(project):
    def work():
        with open("a.txt", "a") as file:
            file.write("again\n")
        return Path("a.txt").read_text()

    assert replay(work).state == replay(work).state == "a.txt\nagain\n"
    assert not os.path.exists(disk().scratch.folder)


def test_an_allowed_tool_sees_the_replays_files_and_changes_the_real_ones(project):
    @flightreel.tool
    def publish(ledger):
        os.replace("out/draft.txt", "out/final.txt")
        os.remove("b.txt")
        ledger.write("published\n")

    def work():
        os.mkdir("out")
        Path("out/draft.txt").write_text("draft")
        Path("out/notes.txt").write_text("notes")
        with open("a.txt", "a") as ledger:
            ledger.write("drafted\n")
            publish(ledger)
        return sorted(os.listdir("out"))

    assert replay(work, allow=["publish"]).state == ["final.txt", "notes.txt"]
    assert tree(project / "out") == {"final.txt": b"draft"}
    assert (Path("b.txt").exists(), Path("a.txt").read_text()) == (False, "a.txt\npublished\n")


def test_a_read_only_tools_writes_stay_in_scratch(project):
    @flightreel.tool(read_only=True)
    def look_up():
        Path("a.txt").write_text("seen")

    assert listed(replay(look_up)) == [("a.txt", "written", "seen")]
    assert Path("a.txt").read_text() == "a.txt\n"


def test_allow_names_the_files_that_are_real(project):
    def work():
        for name in ("a.txt", "b.txt", "docs/c.txt"):
            Path(name).write_text("new")

    assert listed(replay(work, allow=["file a.txt", "file docs"])) == [("b.txt", "written", "new")]
    assert [Path(name).read_text() for name in ("a.txt", "b.txt", "docs/c.txt")] == ["new", "b.txt\n", "new"]


def test_a_folder_made_in_scratch_shows_what_a_store_then_puts_in_the_real_one(project):
    def work():
        os.mkdir("store")
        Path("store/notes.txt").write_text("notes")
        with fence.passing():
            posix.mkdir("store")  # as native code does
            posix.close(posix.open("store/data.db", os.O_CREAT))
        return sorted(os.listdir("store"))

    assert replay(work).state == ["data.db", "notes.txt"]
    assert os.listdir("store") == ["data.db"]


def test_an_error_names_the_applications_path(project):
    def work():
        os.mkdir("out")
        open("out/missing").close()

    assert (
        replay(work).outcome.error == "FileNotFoundError: [Errno 2] No such file or directory: 'out/missing'"
    )


def test_hooked_functions_still_pass_for_built_in_ones():
    class Holder:
        getcwd = os.getcwd

    assert Holder().getcwd() == os.getcwd()
    assert os.stat in os.supports_dir_fd
    assert [pickle.loads(pickle.dumps(each)) for each in (os.remove, io.open)] == [os.remove, io.open]
