import signal
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from flightreel.cli import main
from tests.gate.repository import changes, verdicts
from tests.support.processes import Process
from tests.support.waiting import free_port

OFFER = 'return {"amount": paid, "note": "in full"}'


def line_of(repo, text):
    return next(
        n for n, line in enumerate((repo.root / "desk.py").read_text().splitlines(), 1) if text in line
    )


def test_a_change_is_judged_on_the_runs_that_reach_it(repo, tmp_path):
    repo.edit("if paid < 0:", "if paid > 9000:\n        paid = 9000\n    if paid < 0 or paid == 500:")
    repo.edit('"in full"', '"whole"')
    repo.edit("will write to", "will call")
    before = repo.snapshot()

    batch = repo.gate("--base", "main", "--report", tmp_path / "a.md", "--report", tmp_path / "new/a.xml")

    assert repo.snapshot() == before and not repo.model.requests
    assert verdicts(batch) == {"newly_failing": 1, "changed": 3, "still_failing": 1}
    assert batch["objections"] == ["1 run is newly failing."]
    crash, reworded = batch["differences"]
    assert (crash["original_ids"], crash["difference"]["title"]) == (
        [repo.runs["500"]],
        "quote raises ValueError",
    )
    assert reworded["count"] == 3
    assert reworded["difference"]["examples"] == [
        {"path": "quote: output.note", "before": '"in full"', "after": '"whole"'}
    ]
    assert changes(batch, reached=False) == [
        "escalate",
        f"desk.py:{line_of(repo, 'paid = 9000')} in quote",
        f"desk.py:{line_of(repo, 'will call')} in escalate",
    ]
    assert repo.server.get(f"/replays/{crash['replay_id']}")["verdict"] == "newly_failing"
    assert repo.server.get("/replays", run=repo.runs["-1"])["items"] == []  # it showed no difference

    assert f"{repo.server.url}/batches/{batch['id']}" in (tmp_path / "a.md").read_text()
    [suite] = ElementTree.parse(tmp_path / "new/a.xml").getroot()
    failed = [case.get("name") for case in suite if case.find("failure") is not None]
    assert (suite.get("tests"), failed) == ("6", ["gate", repo.runs["500"]])


def test_a_refactoring_passes_and_rare_paths_go_before_repeats(repo):
    repo.edit('"lawyer" in question', 'question.count("lawyer")')

    done = repo.cli("try", "--base", "main", "--last", 3, "--fail-on", "diverged,held")

    assert done.returncode == 0, done.stdout + done.stderr
    assert "3 runs: 1 still failing, 2 unchanged." in done.stdout
    assert "Chosen from 7 runs, and covering 3 paths." in done.stdout and not repo.model.requests


def test_what_the_base_does_not_reproduce_is_set_apart_and_costs_nothing(repo):
    repo.edit("kindly", "curtly")
    repo.commit()
    repo.edit("curtly", "briefly")

    batch = repo.gate("--base", "main")

    assert verdicts(batch) == {"set_apart": 2} and not repo.model.requests
    assert batch["objections"] == ["No run could be judged."]


@pytest.mark.slow
def test_a_changed_prompt_is_scored_and_priced_beside_the_original(repo, tmp_path):
    (repo.root / "evals.py").write_text(
        "import os, urllib.request\n"
        "def polite(output):\n    return 'No.' not in output['said']\n"
        "async def judged(run):\n"
        '    body = b\'{"model": "judge", "messages": [{"role": "user", "content": "kindly"}]}\'\n'
        "    urllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', body).close()\n"
        "    return len(run.original.output['said']) / len(run.output['said'])\n"
    )
    repo.commit()
    checks = ("--check", "evals:polite", "--check", "evals.py:judged", "--node", "answer")
    same = repo.gate(*checks)
    assert (verdicts(same), len(repo.model.requests)) == ({"unchanged": 2}, 2)  # the judge, once a run
    repo.edit("kindly", "curtly")

    batch = repo.gate("--base", "main", *checks, "--fail-on", "lower_score", "--report", tmp_path / "a.md")

    figures = {each["name"]: (each["before"], each["after"]) for each in batch["figures"]}
    assert verdicts(batch) == {"newly_failing": 2} and batch["tokens"] == 30
    assert (figures["polite"], figures["judged"], figures["Tokens"]) == ((1, 0), (1, 7 / 22), (15, 15))
    assert figures["Cost"][0] == figures["Cost"][1] > 0 and min(figures["Model latency"]) > 0
    assert "The score judged fell from 1 to 0.318." in batch["objections"]
    assert [(each["name"], each["count"]) for each in batch["caveats"]] == [("gpt-4o", 2)]
    both = repo.server.get(f"/batches/{same['id'][:8]}/compare/{batch['id']}")
    assert (both["shared"], len(both["runs"]), both["figures"][0]["after"]) == (2, 2, 0)
    assert (
        "2 runs in both, of which 2 came out otherwise."
        in repo.cli("batches", same["id"], batch["id"]).stdout
    )


def test_a_tool_is_tried_by_its_name_without_acting(repo):
    repo.edit("refunded {amount}", "paid {amount}")

    batch = repo.gate("refund", "--app", "desk.py", "--check", "starts_with(output, 'refunded')")

    assert verdicts(batch) == {"newly_failing": 4}
    assert changes(batch, reached=True) == ["pay", "refund"]


@pytest.mark.slow
def test_another_amount_is_held(repo):
    repo.edit('"amount": paid,', '"amount": min(paid, 100),')

    held = repo.gate("--base", "main")

    assert (verdicts(held)["held"], held["passed"]) == (1, False)
    assert "refund is held" in held["differences"][0]["difference"]["title"]


@pytest.mark.slow
def test_a_stub_or_an_allowed_call_changes_only_the_runs_that_need_it(repo):
    repo.edit('"amount": paid,', '"amount": min(paid, 100),')

    stubbed = repo.gate("--base", "main", "--stub", 'refund="pretended"')
    allowed = repo.gate("--base", "main", "--allow", "refund")

    assert verdicts(stubbed) == verdicts(allowed) == {"changed": 1, "unchanged": 3, "still_failing": 1}
    assert repo.ledger.read_text() == repo.paid + "100\n"
    repo.ledger.write_text(repo.paid)


@pytest.mark.slow
def test_a_stub_leaves_alone_a_call_that_the_recording_answers(repo):
    repo.edit(OFFER, f"paid = min(paid, 100)\n    {OFFER}")

    for what in (("--base", "main"), ("quote", "--downstream", "--app", "desk.py")):
        batch = repo.gate(*what, "--stub", 'refund="pretended"')
        assert verdicts(batch) == {"changed": 1, "unchanged": 3, "still_failing": 1}


@pytest.mark.slow
def test_a_crash_or_a_payment_counts_though_the_base_has_moved_on(repo):
    repo.edit('"in full"', '"whole"')
    repo.commit()
    repo.edit("if paid < 0:", "paid += paid == 20\n    if paid < 0 or paid == 500:")

    batch = repo.gate("--base", "main")

    assert verdicts(batch) == {"newly_failing": 1, "held": 1, "set_apart": 2, "still_failing": 1}


@pytest.mark.slow
def test_a_change_to_a_tool_that_no_hash_shows_is_found(repo):
    repo.edit('return f"refunded {amount}"', 'return os.environ["DONE"] + f" {amount}"')
    repo.edit("PROMPT = ", 'os.environ["DONE"] = "refunded"\nPROMPT = ')
    repo.commit()
    service = repo.service
    repo.service = repo.env["SERVICE"] = f"{service}-2"
    try:
        repo.record("40")
        repo.edit('= "refunded"', '= "paid"')
        assert verdicts(repo.gate("--base", "main")) == {"changed": 1}
    finally:
        repo.service = repo.env["SERVICE"] = service
        repo.ledger.write_text(repo.paid)


@pytest.mark.slow
def test_a_change_that_no_run_reached_does_not_pass(repo):
    repo.edit("will write to", "will call")

    batch = repo.gate("--base", "main")

    assert batch["objections"] == ["No recorded run reached what has changed."]
    assert "escalate" in changes(batch, reached=False)


@pytest.mark.slow
def test_a_crash_of_the_process_or_another_file_is_a_difference(repo):
    repo.edit(
        OFFER, f'os._exit(3) if paid == 20 else paid == 10 and Path("log.txt").write_text("x")\n    {OFFER}'
    )

    batch = repo.gate("--base", "main")

    assert verdicts(batch) == {"newly_failing": 1, "changed": 1, "unchanged": 2, "still_failing": 1}
    assert not (repo.root / "log.txt").exists()


@pytest.mark.parametrize("allow", [[], ["--allow", "file old.txt"]])
@pytest.mark.slow
def test_the_same_writes_are_no_change_wherever_the_files_lie(repo, allow):
    (repo.root / ".gitignore").write_text("old.txt\nout/\n")
    (repo.root / "app").mkdir()
    repo.git("mv", "desk.py", "app")
    names = '"old.txt", "out/new.txt", "../tracked.txt", "../loose.txt"'
    writes = f"for name in ({names}):\n        Path(name).write_text(os.getcwd())\n    {OFFER}"
    repo.edit(OFFER, writes, "app/desk.py")
    (repo.root / "tracked.txt").touch()
    repo.commit()
    (repo.root / "app/out").mkdir()
    for name in ("app/old.txt", "loose.txt"):
        (repo.root / name).touch()

    def tried():
        return verdicts(repo.gate("--base", "main", "--app", "desk.py", *allow, below="app"))

    repo.edit(OFFER, f"paid += 0\n    {OFFER}", "app/desk.py")
    assert "changed" not in (same := tried()) and same["unchanged"] == 4
    repo.edit("write_text(os.getcwd())", "write_text(name)", "app/desk.py")
    assert tried()["changed"] == 4


@pytest.mark.slow
def test_a_gate_that_spends_its_budget_does_not_pass(repo):
    repo.edit("kindly", "curtly")

    batch = repo.gate("answer", "--app", "desk.py", "--token-budget", 10, "--parallel", 1)

    assert (batch["status"], batch["passed"], len(repo.model.requests)) == ("over_budget", False, 1)


@pytest.mark.slow
def test_a_check_that_breaks_judges_nothing(repo):
    (repo.root / "evals.py").write_text("def vague(run):\n    return 'fine'\n")

    batch = repo.gate("answer", "--check", "evals:vague")
    missing = repo.cli("try", "--check", "evals:absent")

    assert (verdicts(batch), batch["passed"]) == ({"inconclusive": 2}, False)
    assert "neither a truth nor a finite number" in batch["differences"][0]["difference"]["error"]
    assert missing.returncode == 2 and "Cannot use the check evals:absent" in missing.stderr


@pytest.mark.slow
def test_the_base_is_not_imported_through_an_editable_install(repo, tmp_path):
    (repo.root / "src").mkdir()
    repo.git("mv", "desk.py", "src/desk.py")
    repo.commit()
    repo.edit("if paid < 0:", "if paid < 15:", "src/desk.py")
    finder = (
        "import sys, importlib.util\n"
        "class Finder:\n"
        "    def find_spec(name, path, target=None):\n"
        f"        file = {str(repo.root / 'src/desk.py')!r}\n"
        "        return importlib.util.spec_from_file_location(name, file) if name == 'desk' else None\n"
        "sys.meta_path.append(Finder)\n"
    )
    (tmp_path / "sitecustomize.py").write_text(finder)

    for path in (repo.root / "src", tmp_path):
        done = repo.cli("try", "--base", "main", "--app", "desk", PYTHONPATH=str(path))
        assert "1 newly failing, 3 unchanged" in done.stdout, done.stdout + done.stderr


def test_a_suite_is_tried_from_a_file_with_no_server(repo, tmp_path):
    file = tmp_path / "big.jsonl"
    added = repo.cli("suites", "add", repo.service, repo.runs["500"][:8], repo.runs["Hours?"])
    assert "has 2 runs" in added.stdout, added.stderr
    repo.cli("export", "--suite", repo.service, "-o", file)
    repo.edit("if paid < 0:", "if paid > 100:")

    done = repo.cli(
        "try", "--suite", file, "--base", "main", FLIGHTREEL_ENDPOINT=f"http://127.0.0.1:{free_port()}"
    )

    assert done.returncode == 1 and "2 runs: 1 newly failing, 1 unchanged." in done.stdout, done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--base", "no-such"], "no commit 'no-such'"),
        (["--base=--all"], "no commit '--all'"),
        (["--fail-on", "broken"], "'broken' is none of"),
        (["--report", "a.txt"], "must end in .md"),
        (["--check", "amount > `1`"], "Write output.amount"),
        (["--suite", "absent"], "no suite 'absent'"),
        (["--suite", "tests/absent.jsonl"], "no file tests/absent.jsonl"),
    ],
)
def test_a_gate_that_cannot_work_is_refused_with_the_cause(repo, monkeypatch, arguments, cause):
    monkeypatch.chdir(repo.root)
    done = CliRunner().invoke(main, ["try", *arguments], env=repo.env)
    assert done.exit_code == 2 and cause in done.output, done.output


@pytest.mark.slow
def test_ctrl_c_reports_what_is_done_and_leaves_no_checkout(repo, tmp_path):
    repo.edit(
        "if paid < 0:",
        "if paid == 20:\n        os.write(2, b'stuck'), __import__('time').sleep(99)\n    if paid < 0:",
    )
    env = repo.env | {"TMPDIR": str(tmp_path)}

    with Process("-m", "flightreel", "try", "--base", "main", cwd=repo.root, env=env) as gate:
        gate.wait_for(lambda: "stuck" in gate.log)
        gate.process.send_signal(signal.SIGINT)
        assert gate.process.wait(60) == 1

    assert "1 unchanged" in gate.log and "It was cancelled." in gate.log, gate.log
    assert not list(tmp_path.glob("flightreel-commit-*"))
