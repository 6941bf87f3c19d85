import shutil
from pathlib import Path

import pytest

from tests.gate.repository import Repository, changes, verdicts
from tests.support.model_server import ModelServer, tool_call
from tests.support.processes import python

pytestmark = pytest.mark.slow
APP = "support_agents.py"


def script(request):
    role, question = (message["content"] for message in request["messages"][:2])
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    if "triage" in role:
        return tool_call("transfer_to_billing") if "refund" in question else "Hello."
    if "clerk" in role:
        return f"At most {results[-1]}." if results else tool_call("limit")
    turns = [tool_call("consult", input="How much?"), tool_call("quote", amount=100)]
    turns += (
        [tool_call("refund", amount=int(results[2]))] if len(results) > 2 and results[2].isdigit() else []
    )
    return turns[len(results) - 1] if len(results) <= len(turns) else "Done."


@pytest.fixture(scope="module")
def recorded(server, tmp_path_factory):
    with ModelServer(script) as model:
        made = Repository(server, model, tmp_path_factory.mktemp("agents"))
        shutil.copy(Path(__file__).with_name(APP), made.root)
        (made.root / "limit.txt").write_text("500")
        made.commit()
        python("-B", APP, "Hi", "A refund", cwd=made.root, env=made.env, check=True)
        yield made


@pytest.fixture
def shop(recorded):
    recorded.model.requests.clear()
    yield recorded
    recorded.git("checkout", ".")
    assert recorded.ledger.read_text() == "90\n"


def gate(shop):
    return shop.gate("--base", "main", "--app", APP)


def test_a_method_that_a_tool_reaches_through_a_lost_context_does_not_pass(shop):
    shop.edit("amount // 10", "amount // 20", APP)
    batch = gate(shop)
    assert (verdicts(batch), batch["passed"]) == ({"inconclusive": 1}, False)
    assert "replay_context" in batch["differences"][0]["difference"]["error"]


def test_a_file_that_the_tool_of_a_sub_agent_reads(shop):
    shop.edit("500", "five", "limit.txt")
    batch = gate(shop)
    assert batch["objections"] == ["1 run is newly failing."] and "limit.txt" in changes(batch, reached=True)


def test_the_instructions_of_a_sub_agent(shop):
    shop.edit("are the clerk", "are the old clerk", APP)
    batch = gate(shop)
    assert (verdicts(batch), batch["passed"], len(shop.model.requests)) == ({"changed": 1}, True, 2)


def test_a_refactored_tool_that_writes_a_file_is_no_difference(shop):
    shop.edit('"paid"', '"PAID".lower()', APP)
    batch = gate(shop)
    assert (verdicts(batch), changes(batch, reached=False)) == ({"unchanged": 1}, [])
    assert not shop.model.requests
