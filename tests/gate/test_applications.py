import shutil
from pathlib import Path

import pytest

from tests.access.team import Team
from tests.gate.repository import Repository, changes, verdicts
from tests.support.model_server import ModelServer
from tests.support.processes import python

pytestmark = pytest.mark.slow


@pytest.fixture
def fresh(server, tmp_path):
    with ModelServer(lambda request: "Gladly.") as model:
        yield Repository(server, model, tmp_path)


def test_unnamed_graphs_with_a_subgraph_a_renamed_tool_an_interrupt_and_a_file(fresh, tmp_path):
    shutil.copy(Path(__file__).with_name("trips.py"), fresh.root)
    (fresh.root / "fee.txt").write_text("5")
    fresh.commit()
    python("-B", "trips.py", 1, 2, cwd=fresh.root, env=fresh.env, check=True)
    gate = ("--base", "main", "--app", "trips.py")

    fresh.edit("nights * 80", "nights * 80 - 10 * (nights > 1)", "trips.py")
    batch = fresh.gate(*gate)
    assert verdicts(batch) == {"changed": 1, "unchanged": 1}
    assert batch["differences"][0]["difference"]["examples"][0]["after"] == "150"
    assert changes(batch, reached=False) == []

    fresh.git("checkout", "trips.py")
    fresh.edit("{trip['nights']} nights", "{1 // (trip['nights'] - 1)} nights", "trips.py")
    (fresh.root / "fee.txt").write_text("6")
    batch = fresh.gate(*gate)
    assert verdicts(batch) == {"newly_failing": 1, "changed": 3}
    assert "fee.txt" in changes(batch, reached=True)

    fresh.cli("export", "--service", fresh.service, "-o", tmp_path / "all.jsonl")
    assert verdicts(fresh.gate(*gate, "--suite", tmp_path / "all.jsonl")) == verdicts(batch)
    assert fresh.server.get("/runs", service=fresh.service, module="other")["items"] == []
    assert len(fresh.server.get("/runs", service=fresh.service, module="trips", node="offer")["items"]) == 2


def test_a_viewers_key_is_enough_to_judge_but_stores_nothing(tmp_path):
    with Team(f"sqlite:///{tmp_path}/db") as team, ModelServer(lambda request: "Gladly.") as model:
        repo = Repository(team, model, tmp_path)
        repo.env["FLIGHTREEL_API_KEY"] = team.key("developer")
        repo.record("10", "500")
        repo.edit("if paid < 0:", "if paid > 100:")

        done = repo.cli("try", "--base", "main", FLIGHTREEL_API_KEY=team.key("viewer"))

        assert done.returncode == 1 and "1 newly failing, 1 unchanged" in done.stdout, done.stderr
        assert "not in the dashboard" in done.stderr and team.get("/batches")["items"] == []


def test_a_tool_that_logs_the_time_to_a_file_is_no_difference(fresh):
    fresh.edit("print(amount, file=ledger)", "print(datetime.now(), amount, file=ledger)")
    fresh.edit('Path(os.environ["LEDGER"])', 'Path(__file__).with_name("paid.log")')
    fresh.edit("import sys", "import sys\nfrom datetime import datetime")
    fresh.commit()
    fresh.record("10")
    fresh.edit("if paid < 0:", "if 0 > paid:")

    batch = fresh.gate("--base", "main")

    assert verdicts(batch) == {"unchanged": 1}, batch["differences"]


def test_each_run_sees_the_time_at_which_its_process_imported_the_application(fresh):
    fresh.edit('PROMPT = "Answer kindly."', 'import time\nPROMPT = f"Up since {int(time.time())}."')
    fresh.commit()
    for question in ("Hours?", "Where?"):
        fresh.record(question)
    fresh.model.requests.clear()
    fresh.edit('["content"]', '["content"].upper()')

    batch = fresh.gate("--base", "main")

    assert verdicts(batch) == {"changed": 2} and not fresh.model.requests
