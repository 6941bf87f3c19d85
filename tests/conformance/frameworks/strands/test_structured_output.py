import pytest
from strands.session import FileSessionManager

from tests.conformance.frameworks.strands.shop import agent, bedrock
from tests.conformance.frameworks.strands.test_agents import Receipt
from tests.conformance.shops import MODEL
from tests.plain.harness import record, replay
from tests.support.model_server import tool_call


@pytest.mark.filterwarnings("ignore:Agent.structured_output")
def test_it_is_a_run_on_its_recorded_conversation_and_saves_no_session(model, tmp_path):
    def files():
        return {file: file.read_bytes() for file in tmp_path.rglob("*.json")}

    model.script = lambda _: "Noted."
    shop = agent(model=bedrock(), session_manager=FileSessionManager("ann", str(tmp_path)))
    shop("I paid 3.")
    model.script = lambda _: tool_call("Receipt", amount=3)
    original = record(shop.structured_output, Receipt, "Receipt.")
    saved = files()
    model.requests.clear()

    result = replay(shop, original, original.root.id)
    assert (result.state, result.comparison.verdict) == (Receipt(amount=3), "reproduced")
    assert (model.requests, files()) == ([], saved)
    replay(agent(model=bedrock()), original, MODEL)
    assert "I paid 3." in str(model.requests[0])
