import sysconfig
from pathlib import Path

import pytest

from tests.control.shops import Project, has_ended
from tests.support.processes import Server, cli
from tests.support.waiting import until

CHANGED = {"paid": 50, "trouble": ""}


@pytest.fixture(scope="module")
def shop(server, tmp_path_factory):
    project = Project(server, tmp_path_factory.mktemp("shop"))
    (project.run_id,) = project.record(80)
    with project.runner() as project.running:
        yield project


@pytest.fixture(autouse=True)
def as_recorded(shop):
    before = {path: path.read_text() for path in shop.folder.iterdir() if path.is_file()}
    yield
    (shop.folder / "pid.txt").unlink(missing_ok=True)
    for path, text in before.items():
        if path.read_text() != text:
            path.write_text(text)


def troubled(shop, trouble, **options):
    replay = shop.ask(shop.run_id, input={"paid": 80, "trouble": trouble}, **options)
    return replay, int(until(lambda: shop.read("pid.txt")))


def test_a_replay_ends_with_its_output_and_its_steps_stored(shop):
    replay = shop.replay(shop.run_id, input=CHANGED)
    assert (replay["status"], replay["output"]["amount"]) == ("ok", 50)
    steps = shop.server.get(f"/runs/{replay['run_id']}/steps")["items"]
    assert [(step["name"], step["status"]) for step in steps] == [("shop", "ok"), ("quote", "ok")]


def test_no_state_passes_from_one_replay_to_the_next(shop):
    assert [shop.replay(shop.run_id)["output"]["quotes"] for _ in range(3)] == [1, 1, 1]


def test_each_save_is_replayed_even_within_one_second_and_at_the_same_size(shop):
    for fee in (1, 2, 3):
        shop.save(f"FEE = {fee - 1}", f"FEE = {fee}")
        assert shop.replay(shop.run_id)["output"]["amount"] == 80 - fee


def test_a_file_that_the_import_read_counts_as_code(shop):
    shop.replay(shop.run_id)
    shop.save("hello", "howdy", "greeting.txt")
    assert shop.replay(shop.run_id)["output"]["greeting"] == "howdy"


def test_a_bad_save_refuses_replays_with_the_cause_until_it_is_mended(shop):
    shop.save("FEE = 0", "FEE = nothing")
    refused = shop.replay(shop.run_id)
    assert refused["status"] == "refused"
    assert "shop.py:13 (NameError" in refused["error"]
    assert refused["error"] in shop.running.log
    shop.save("FEE = nothing", "FEE = 5")
    assert shop.replay(shop.run_id)["output"]["amount"] == 75


def test_an_app_that_does_not_import_gives_one_sentence(shop):
    done = cli("runner", "missing_module", env=shop.env, cwd=shop.folder)
    assert done.returncode == 2
    assert "There is no module missing_module" in done.stderr
    assert len(done.stderr.splitlines()) == 1


def test_a_held_replay_blocks_no_other_and_runs_once_when_approved(shop):
    held = shop.ask(shop.run_id, scope="downstream", input=CHANGED, time_limit=30)
    pause = shop.pause(held["run_id"])
    assert (pause["reason"], pause["name"], pause["value"]) == ("held", "refund", {"amount": 50})
    assert shop.server.get(f"/replays/{held['id']}")["status"] == "paused"
    assert shop.replay(shop.run_id)["status"] == "ok"
    assert shop.read("ledger.txt") == "80\n"
    shop.decide(pause, "continue")
    assert shop.ended(held)["output"] == "paid"
    assert shop.read("ledger.txt") == "80\n50\n"


def test_cancelling_a_held_replay_runs_nothing(shop):
    held = shop.ask(shop.run_id, scope="downstream", input=CHANGED)
    shop.pause(held["run_id"])
    shop.server.post(f"/replays/{held['id']}/cancel")
    assert shop.ended(held)["status"] == "cancelled"
    assert shop.read("ledger.txt") == "80\n"


def test_cancelling_interrupts_a_sleeping_node(shop):
    replay, _ = troubled(shop, "slow")
    shop.server.post(f"/replays/{replay['id']}/cancel")
    assert shop.ended(replay)["error"] == "Cancelled by local."
    assert shop.server.get(f"/runs/{replay['run_id']}")["status"] == "cancelled"


def test_the_time_limit_ends_even_a_node_that_swallows_the_interruption(shop):
    replay, pid = troubled(shop, "stubborn", time_limit=3)
    ended = shop.ended(replay)
    assert (ended["status"], ended["error"]) == ("failed", "The replay reached its time limit of 3 s.")
    until(lambda: has_ended(pid))


def test_a_crashed_child_leaves_an_unfinished_replay_and_a_working_runner(shop):
    ended = shop.ended(troubled(shop, "crash")[0])
    assert ended["status"] == "unfinished"
    assert "status 7" in ended["error"]
    assert shop.server.get(f"/runs/{ended['run_id']}")["status"] == "unfinished"
    assert shop.replay(shop.run_id)["status"] == "ok"


@pytest.mark.slow
def test_a_hold_survives_a_collector_restart_but_not_its_runner(database_url, tmp_path):
    with Server(database_url) as first:
        shop = Project(first, tmp_path)
        (run_id,) = shop.record(80)
        with shop.runner() as runner:
            kept = shop.ask(run_id, scope="downstream", input=CHANGED)
            lost = shop.ask(run_id, scope="downstream", input={"paid": 60, "trouble": "none"})
            shop.pause(kept["run_id"])
            doomed = shop.pause(lost["run_id"])
            first.kill()
            with Server(database_url, port=first.port) as shop.server:
                shop.decide(shop.pause(kept["run_id"]), "continue")
                assert shop.ended(kept)["status"] == "ok"
                until(lambda: shop.graphs()[0]["runners"])
                assert shop.replay(run_id)["status"] == "ok"

                runner.process.kill()
                until(lambda: has_ended(int(shop.read("pid.txt"))))
                assert shop.ended(lost)["status"] == "unfinished"
                late = shop.server.client.post(f"/api/v1/pauses/{doomed['id']}", json={"action": "continue"})
                assert late.status_code == 409
    assert shop.read("ledger.txt") == "80\n50\n"


@pytest.mark.parametrize(("at_import", "preloaded"), [("pass", True), ("link = socket.socket()", False)])
def test_a_library_is_imported_ahead_only_if_that_shares_no_connection(shop, tmp_path, at_import, preloaded):
    project = Project(shop.server, tmp_path)
    base = tmp_path / "installed"
    libraries = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": base}))
    libraries.mkdir(parents=True)
    (libraries / "driver.py").write_text(f"import os, socket\npid = os.getpid()\n{at_import}\n")
    project.env |= {"PYTHONUSERBASE": str(base), "PYTHONPATH": str(libraries)}
    project.save("FEE = 0", "import driver\nFEE = 0 if driver.pid == os.getpid() else 1")
    (run_id,) = project.record(80)
    with project.runner():
        amounts = [project.replay(run_id)["output"]["amount"] for _ in range(2)]
    assert amounts == [80, 79 if preloaded else 80]
