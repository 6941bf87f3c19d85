import json

import pytest

from flightreel.schema.replays import Caveat
from flightreel.text.verdict import caveats_text
from tests.cli.conftest import HERE
from tests.support.processes import Runner, cli
from tests.support.terminal import Terminal

APP = ("--app", "shop.py")


def test_an_unedited_replay_reproduces_and_pays_nothing(shop):
    done = shop.cli("replay", shop.record(100), "--from", "quote", *APP)

    assert done.returncode == 0, done.stderr
    assert "Reproduced" in done.stdout
    assert shop.refunded == ["100"]


def test_with_nobody_to_ask_a_changed_call_ends_the_replay_paused(shop):
    done = shop.cli("replay", shop.record(100), "--from", "quote", "--set", "paid=80", "--json", *APP)

    replay = json.loads(done.stdout)
    assert (done.returncode, replay["status"]) == (1, "paused")
    assert "--allow refund" in replay["advice"]
    assert shop.refunded == ["100"]


def test_a_stub_answers_and_allow_runs(shop):
    edited = ("replay", shop.record(100), "--from", "quote", "--set", "paid=80", *APP)

    stubbed = shop.cli(*edited, "--stub", 'refund="pretend"')
    assert (stubbed.returncode, shop.refunded) == (0, ["100"])
    assert "- 100\n    + 80" in stubbed.stdout
    assert "stubbed" in stubbed.stdout

    assert shop.cli(*edited, "--allow", "refund").returncode == 0
    assert shop.refunded == ["100", "80"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_input_file_reads_as_windows_saves_it(shop, tmp_path, encoding):
    (tmp_path / "edit.json").write_bytes('{\r\n "paid": 9007199254740993\r\n}\r\n'.encode(encoding))

    done = shop.cli(
        "replay",
        shop.record(1),
        "--from",
        "quote",
        "--only",
        "--input",
        tmp_path / "edit.json",
        "--json",
        *APP,
    )

    assert json.loads(done.stdout)["output"] == {"$type": "int", "$value": str(2**53 + 1)}


def test_a_bad_edit_is_refused_before_anything_runs(shop):
    run = shop.record(100)
    for edit, expected in [
        ("paid=eighty", "is not JSON"),
        ('paid="eighty"', "paid"),
        ("a.b=1", "no such path"),
    ]:
        done = shop.cli("replay", run, "--from", "quote", "--set", edit, *APP)
        assert (done.returncode, done.stdout) == (2, ""), done.stderr
        assert expected in done.stderr


def test_a_runner_executes_replays_and_mock_starts(shop):
    run = shop.record(-5)
    elsewhere = cli("replay", run, "--from", "quote", cwd=shop.ledger.parent, env=shop.env)
    assert "flightreel runner" in elsewhere.stderr

    with Runner(shop.server, "shop.py", cwd=HERE, env=shop.env | {"FIXED": "1"}):
        fixed = shop.cli("replay", run, "--from", "quote", "--only")
        at_quote = ("start", "refunds", "--at", "quote", "--only", "--json")
        shop.cli(*at_quote, "--set", "paid=-3", "--set", 'note="x"', "--save-as", "three")
        started = shop.cli(*at_quote, "--saved", "three")

    assert "Fixed: failed → ok" in fixed.stdout
    assert json.loads(started.stdout)["output"] == 3


def test_try_sorts_the_runs_and_fails_on_a_regression(shop):
    for paid in (-1, 7, 100):
        shop.record(paid)
    attempt = ("try", "quote", "--tag", shop.tag, *APP)

    good = shop.cli(*attempt, FIXED="1")
    bad = shop.cli(*attempt, FIXED="1", BROKEN="1")

    assert (good.returncode, bad.returncode) == (0, 1), good.stderr
    assert "3 runs: 1 fixed, 2 unchanged." in good.stdout
    assert "1 newly failing" in bad.stdout


def test_times_groups_the_outcomes(shop):
    done = shop.cli("replay", shop.record(100), "--from", "quote", "--times", 3, "--field", "output", *APP)

    assert done.returncode == 0, done.stderr
    assert "3 of 3" in done.stdout
    assert '"refunded 100"' in done.stdout


def test_a_held_call_is_edited_and_run_at_the_prompt(shop):
    terminal = Terminal(
        "replay", shop.record(100), "--from", "quote", "--set", "paid=80", *APP, cwd=HERE, env=shop.env
    )

    terminal.answer("What now?", "edit")
    assert shop.refunded == ["100"]
    terminal.answer("PATH=JSON", "amount=75")
    terminal.answer("PATH=JSON", "")

    assert terminal.end() == 0, terminal.screen
    assert '"amount": 80' in terminal.screen
    assert '"amount": 100' in terminal.screen
    assert shop.refunded == ["100", "75"]


def test_pdb_stops_in_the_chosen_node(shop):
    terminal = Terminal(
        "replay", shop.record(41), "--from", "quote", "--only", "--pdb", *APP, cwd=HERE, env=shop.env
    )

    terminal.answer("(Pdb)", "p paid + 1000")
    terminal.answer("1041", "continue")

    assert terminal.end() == 0, terminal.screen


def test_a_long_caveat_keeps_its_advice():
    caveat = Caveat(kind="miss", name="gpt-4o", detail="It differs. " * 100, advice="Pass --stub 7f3a=null.")
    text = caveats_text([caveat])
    assert text.endswith("… Pass --stub 7f3a=null.") and len(text) < 400
