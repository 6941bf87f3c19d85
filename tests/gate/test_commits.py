import json
import sys

import pytest

from flightreel.gate import git


def test_a_replay_runs_on_any_commit_and_leaves_the_tree_alone(repo):
    repo.edit("if paid < 0:", "if paid < -5:")
    repo.commit()
    repo.edit("import os", "import os, unfinished_work")
    before, run = repo.snapshot(), repo.runs["-1"]
    replay = ("replay", run, "--from", "quote", "--only", "--json")

    then = repo.cli(*replay, "--at", "recorded", "--expect", "reproduced")
    later = repo.cli(*replay, "--at", "main", "--expect", "reproduced")

    assert (then.returncode, json.loads(then.stdout)["status"]) == (0, "failed"), then.stderr
    assert (later.returncode, json.loads(later.stdout)["verdict"]) == (1, "fixed"), later.stderr
    assert repo.server.get(f"/runs/{json.loads(then.stdout)['run_id']}")["code_version"] == repo.first[:12]
    assert repo.snapshot() == before


@pytest.mark.slow
@pytest.mark.parametrize("how", [[], ["--no-checkout"]])
def test_git_bisect_finds_the_commit_and_skips_one_that_does_not_import(repo, how):
    repo.edit("import os", "import os  # harmless")
    repo.commit()
    repo.edit("import os", "import os, unfinished_work")
    repo.commit()
    repo.edit("import os, unfinished_work", "import os")
    repo.commit()
    repo.edit('"amount": paid,', '"amount": paid - 1,')
    guilty = repo.commit()
    repo.commit()
    command = [
        sys.executable,
        "-B",
        "-m",
        "flightreel",
        "replay",
        repo.runs["10"],
        "--from",
        "quote",
        "--app",
        "desk.py",
    ]

    repo.git("bisect", "start", *how, "main", repo.first)
    try:
        said = repo.git(
            "bisect", "run", *command, "--expect", "reproduced", *["--at", "BISECT_HEAD"] * len(how)
        )
    finally:
        log = repo.git("bisect", "log")
        repo.git("bisect", "reset")

    assert f"{guilty} is the first bad commit" in said and "git bisect skip" in log


def test_a_checkout_has_the_commits_code_and_todays_settings(repo, monkeypatch):
    (repo.root / ".gitignore").write_text(".env\ndata/\n")
    (repo.root / ".gitattributes").write_text("desk.py export-ignore\n")
    repo.commit()
    for name in (".env", "data/deep/shop.db", "notes ü.txt", "new.py"):
        (repo.root / name).parent.mkdir(parents=True, exist_ok=True)
        (repo.root / name).write_text("today")
    (repo.root / "pyproject.toml").touch()
    repo.edit("kindly", "curtly")
    monkeypatch.chdir(repo.root / "data")

    with git.checked_out("main") as checkout:
        root = checkout.root
        assert "kindly" in (root / "desk.py").read_text() and not (root / "new.py").exists()
        assert {(root / name).read_text() for name in (".env", "data/deep/shop.db", "notes ü.txt")} == {
            "today"
        }
        assert git.changed_files(checkout) == ["desk.py", "new.py"]

    assert not root.exists() and (repo.root / "data/deep/shop.db").exists()
