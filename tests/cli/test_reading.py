import json

from tests.support.processes import cli
from tests.support.waiting import free_port


def test_runs_lists_what_matches_the_filters(shop):
    good, bad = shop.record(100, "宫保鸡丁"), shop.record(-1)

    listed = shop.cli("runs", "--tag", shop.tag).stdout
    failed = json.loads(
        shop.cli("runs", "--tag", shop.tag, "--status", "failed", "--since", "1h", "--json").stdout
    )

    assert listed.index(bad[:12]) < listed.index(good[:12])
    assert "宫保鸡丁" in listed
    assert [run["id"] for run in failed["items"]] == [bad]


def test_show_takes_a_prefix_or_a_url_and_names_the_cause(shop):
    run = shop.record(-1)

    tree = shop.cli("show", run[:10]).stdout
    step = shop.cli(
        "show", f"{shop.server.url}/runs/{run}?tab=state", "--step", "quote", FLIGHTREEL_ENDPOINT=""
    )

    assert "\n  quote " in tree
    assert "quote failed: ValueError: cannot refund late" in tree
    assert '"paid": -1' in step.stdout
    assert "Traceback" in step.stdout
    assert shop.cli("show", run, "--mermaid").stdout.startswith("flowchart")


def test_recorded_escapes_never_reach_the_terminal(shop):
    run = shop.record(-1, "\x1b]0;title\x07\x9b2J")

    for command in (["runs", "--tag", shop.tag], ["show", run], ["show", run, "--step", "quote"]):
        for extra in ([], ["--json"]):
            printed = shop.cli(*command, *extra).stdout
            assert "title" in printed
            assert not set(printed) & {"\x1b", "\x07", "\x9b"}


def test_mistakes_get_one_sentence_and_status_two(shop):
    run = shop.record(1)
    for arguments, expected in [
        (["show", "not a run"], "is not a run's id"),
        (["show", "f" * 32], "f" * 32),
        (["show", run, "--step", "quote#2"], "quote#1 to quote#1"),
        (["runs", "--status", "odd"], "status"),
        (["runs", "--endpoint", f"http://127.0.0.1:{free_port()}"], "flightreel serve"),
        (["runner", "missing.py"], "There is no file"),
    ]:
        done = shop.cli(*arguments)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
        assert expected in done.stderr


def test_help_lists_every_command():
    listed = cli("--help", check=True).stdout
    for command in ("serve", "demo", "runs", "show", "replay", "runner", "flush", "keys", "export", "import"):
        assert f"\n  {command} " in listed
    assert "needs" not in listed
