import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.exports.project import FIXED, command
from tests.support.processes import python
from tests.support.terminal import Terminal


@pytest.fixture(scope="module")
def exported(story):
    done = story.export(story.good)
    assert done.returncode == 0 and "It passes on this code" in done.stdout, done.stdout + done.stderr
    return story


def test_it_asserts_what_the_fix_changed_and_nothing_that_varies(exported):
    script = exported.written(".py").read_text()

    assert 'assert run.value("amount", of="quote") == 80  # was 100' in script
    assert 'assert run.calls("refund") == [{"email": "zoe@customers.example", "amount": 80}]' in script
    assert "ticket" not in script and '"at"' not in script and "find_customer" not in script
    assert len(script.splitlines()) < 35


def test_it_passes_on_the_fix_with_nothing_live_and_recorded_text_as_data(exported):
    asked = len(exported.model.requests)

    # From another folder, and through the entry point.
    plugins = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "", "PYTEST_PLUGINS": ""}
    others = ("-p", "no:schemathesis", "-p", "no:langsmith_plugin", "-p", "no:anyio")
    done = exported.pytest(*others, env=FIXED | plugins, cwd=exported.folder / "tests")

    assert "1 passed" in done.stdout, done.stdout + done.stderr
    assert "escaped" in exported.written(".py").read_text()
    assert not list(exported.folder.rglob("escaped"))
    assert len(exported.model.requests) == asked and exported.refunded == ["100"]


def test_it_fails_on_the_old_code_with_a_diff_by_path(exported):
    asked = len(exported.model.requests)

    done = exported.pytest("tests")

    assert "1 failed" in done.stdout
    assert "quote: amount\nE           - 80\nE           + 100" in done.stdout, done.stdout
    assert len(exported.model.requests) == asked and exported.refunded == ["100"]


def test_a_changed_prompt_fails_until_the_recording_is_refreshed(exported):
    folder = shutil.copytree(exported.folder / "tests", exported.folder / "refreshed")
    script = exported.written(".py", folder)
    script.write_text(
        script.read_text().partition("    assert")[0] + "    assert 'Draft' in run.value('letter')\n"
    )
    changed, asked = FIXED | {"PROMPT": "Draft"}, len(exported.model.requests)

    before = exported.pytest(folder, env=changed)
    refreshed = exported.pytest(folder, "--flightreel-refresh", env=changed)
    after = exported.pytest(folder, env=changed)

    assert before.returncode == 1 and "--flightreel-refresh" in before.stdout
    assert (refreshed.returncode, after.returncode) == (0, 0), refreshed.stdout + after.stdout
    assert len(exported.model.requests) == asked + 1 and exported.refunded == ["100"]


def test_a_connection_that_no_integration_sees_fails_the_test_unopened(exported):
    with socket.create_server(("127.0.0.1", 0)) as cache:
        done = exported.pytest("tests", env=FIXED | {"CACHE_PORT": str(cache.getsockname()[1])})
        cache.setblocking(False)
        with pytest.raises(BlockingIOError):
            cache.accept()

    assert "1 failed" in done.stdout and "nothing may go live" in done.stdout


@pytest.mark.parametrize(
    ("disabled", "why"),
    [("0", "sql CREATE is not answered by the recording"), ("1", "SQL is not in the recording")],
)
def test_a_database_opened_before_the_test_is_not_written(exported, disabled, why):
    """With recording off, it is opened before there are any hooks."""
    done = exported.pytest(
        "tests", "-p", "refunds", env=FIXED | {"AUDITED": "1", "FLIGHTREEL_DISABLED": disabled}
    )

    assert "1 failed" in done.stdout and why in done.stdout, done.stdout
    with closing(sqlite3.connect(exported.folder / "audit.db")) as audit:
        assert not audit.execute("SELECT name FROM sqlite_master").fetchall()


def test_the_users_other_tests_run_live_and_recorded_afterwards(exported, tmp_path):
    shutil.copytree(exported.folder / "tests", tmp_path / "tests")
    shutil.copy(exported.folder / "refunds.py", tmp_path)
    (tmp_path / "tests/test_z.py").write_text(
        "import subprocess, flightreel\n"
        "def test_live():\n"
        "    import refunds\n"
        "    assert refunds.refunds('a@b.example', 70, 'own')['letter']\n"
        "    refunds.AUDIT.execute('CREATE TABLE own AS SELECT 1')\n"
        "    assert subprocess.check_output(['echo', 'ran']) == b'ran\\n'\n"
        "    assert flightreel.flush(60)\n"
    )

    done = exported.pytest(env=FIXED | exported.server.env | {"TAG": tmp_path.name}, cwd=tmp_path)

    assert "2 passed" in done.stdout, done.stdout
    assert (tmp_path / "ledger").read_text() == "50\n"
    assert len(exported.server.get("/runs", tag=tmp_path.name, replays="include")["items"]) == 1


def test_the_plugin_imports_nothing_until_it_is_used():
    code = "import sys, pytest; had = set(sys.modules); import flightreel.testing.plugin"
    code += "; print(*set(sys.modules) - had)"

    loaded = python("-c", code, check=True).stdout.split()

    assert sorted(loaded) == ["flightreel", "flightreel.testing", "flightreel.testing.plugin"]


def test_replaced_details_are_gone_in_every_spelling_and_calls_still_match(story):
    replacements = ("--replace", "Zoë Adams=Renée Doe", "--replace", "zoe@customers.example=a@example.com")

    done = story.export(story.good, *replacements, into="anonymous")

    assert done.returncode == 0 and "customers' details" not in done.stderr, done.stderr
    both = "".join(story.written(suffix, "anonymous").read_text() for suffix in (".py", ".json"))
    assert "Adams" not in both and "zoe@" not in both and "Ren\\\\u00e9e Doe" in both
    assert "1 passed" in story.pytest("anonymous", env=FIXED).stdout


def test_replacing_text_that_the_code_holds_is_refused(story):
    done = story.export(story.good, "--replace", "Rita Returns=Someone", into="never")

    assert done.returncode == 2 and "the code itself holds that text" in done.stderr
    assert not (story.folder / "never").exists()


def test_the_recording_leaves_out_what_the_replayed_step_does_not_need(story):
    alone = story.replay(story.original, "pay", "--only", "--set", "amount=5", "--stub", 'refund="ok"')

    shown = command(story.server, "export", alone, "--pytest", "--app", "refunds.py", "--preview")

    assert '"amount": 5' in shown.stdout
    assert "Adams" not in shown.stdout and "A letter" not in shown.stdout and story.tag not in shown.stdout
    assert "'zoe@customers.example'" in shown.stderr


def test_an_answer_given_at_a_hold_is_served_and_a_crash_fails_the_old_code(story):
    crashed = story.record(-50, "odd")
    arguments = ("replay", crashed, "--from", "quote", "--app", story.app)
    terminal = Terminal(*arguments, cwd=story.folder, env=story.env | FIXED)
    terminal.answer("What now?", "answer")
    terminal.answer("The answer as JSON", '"by hand"')
    assert terminal.end() == 0, terminal.screen
    [replay] = story.server.get("/replays", run=crashed)["items"]

    done = story.export(f"{story.server.url}/replays/{replay['id']}", into="crash")
    old = story.pytest("crash")

    assert "It passes on this code" in done.stdout, done.stdout + done.stderr
    assert "by hand" in story.written(".json", "crash").read_text()
    assert "ValueError: nothing was paid" in old.stdout and "refunds.py:" in old.stdout


@pytest.mark.parametrize(
    ("which", "arguments", "cause"),
    [
        ("original", (), "is not a replay"),
        ("good", ("--replace", "Nobody=X"), "does not hold 'Nobody'"),
        ("good", ("--replace", "Adams="), "each need 1 to"),
    ],
)
def test_a_bad_export_names_its_cause(story, which, arguments, cause):
    done = command(
        story.server, "export", getattr(story, which), "--pytest", "--app=a", "--preview", *arguments
    )

    assert done.exit_code == 2 and cause in done.stderr


def test_an_adjusted_test_is_not_overwritten(exported):
    folder = shutil.copytree(exported.folder / "tests", exported.folder / "adjusted")
    exported.written(".py", folder).write_text("# mine")

    assert exported.export(exported.good, into=folder).returncode == 2
    assert exported.written(".py", folder).read_text() == "# mine"
