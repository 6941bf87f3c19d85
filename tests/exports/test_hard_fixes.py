import json

import pytest

from tests.exports.project import FIXED, Project, command, echo
from tests.support.model_server import ModelServer
from tests.support.terminal import Terminal


@pytest.fixture
def project(server, tmp_path):
    with ModelServer(echo) as model:
        yield Project(server, model, tmp_path, "prices.py")


def exported(project, run):
    done = project.export(run)
    assert "It passes on this code" in done.stdout, done.stdout + done.stderr
    return done


def test_a_fix_inside_a_read_only_tool_is_judged_by_what_the_tool_returns(project):
    done = exported(project, project.replay(project.record("tool"), "work"))
    asked = len(project.model.requests)
    assert "1 passed" in project.pytest("tests", "--flightreel-refresh", env=FIXED).stdout

    old, reworded = project.pytest("tests"), project.pytest("tests", env={"REWORDED": "1"})

    assert "assert 100 == 80" in old.stdout and "1 failed" in old.stdout, old.stdout
    assert "1 passed" in reworded.stdout, reworded.stdout
    assert len(project.model.requests) == asked and "old code" not in done.stderr


def test_an_error_is_expected_up_to_its_first_fresh_id(project):
    run = project.record("error")
    failed = project.cli("replay", run, "--from=work", "--app", project.app, "--json", env=FIXED)

    exported(project, json.loads(failed.stdout)["run_id"])

    assert 'assert "ValueError: Ticket " in run.error' in project.written(".py").read_text()
    assert "1 failed" in project.pytest("tests").stdout


def test_a_held_call_that_was_edited_is_expected_as_the_code_makes_it(project):
    run = project.record("held")
    terminal = Terminal(
        "replay", run, "--from=work", "--app", project.app, cwd=project.folder, env=project.env | FIXED
    )
    terminal.answer("What now?", "edit")
    terminal.answer("PATH=JSON", "amount=75")
    terminal.answer("PATH=JSON", "")
    assert terminal.end() == 0, terminal.screen
    [replay] = project.server.get("/replays", run=run)["items"]

    exported(project, replay["run_id"])

    assert 'run.calls("refund") == [{"amount": 80}]' in project.written(".py").read_text()
    assert "1 failed" in project.pytest("tests").stdout and project.refunded == ["100", "75"]


def test_the_export_says_when_the_old_code_would_pass_too(project):
    (project.folder / "stock").write_text("none")
    run = project.record("stock")
    (project.folder / "stock").write_text("plenty")

    for step, why in ("work", "changed nothing"), ("stock", "stock gave another answer"):
        replay = project.replay(run, step)
        shown = command(project.server, "export", replay, "--pytest", "--app", project.app, "--preview")
        assert why in shown.stderr and "old code" in shown.stderr
